import numpy as np
import pytest
import torch
from PIL import Image, ImageCms

from myopia_core.errors import MyopiaError
from myopia_core.images import from_pil, to_pil
from myopia_core.photos import find_photos, load_photo, save_photo
from support import SHARED
from support.photos import cat, face

UNDO = {3: Image.Transpose.ROTATE_180, 6: Image.Transpose.ROTATE_90, 8: Image.Transpose.ROTATE_270}


@pytest.mark.parametrize("photo", [face(31, 47), torch.cat([face(), cat()[:1]])])
def test_save_then_load_is_exact_and_leaves_one_file(photo, tmp_path):
    save_photo(photo, tmp_path / "a.png")
    assert torch.equal(load_photo(tmp_path / "a.png"), photo)
    assert Image.open(tmp_path / "a.png").info == {}
    assert [file.name for file in tmp_path.iterdir()] == ["a.png"]


@pytest.mark.parametrize("orientation", UNDO)
def test_exif_orientation_is_applied(orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    to_pil(face(40, 30)).transpose(UNDO[orientation]).save(tmp_path / "a.png", exif=exif)
    assert torch.equal(load_photo(tmp_path / "a.png"), face(40, 30))


@pytest.mark.parametrize(("mode", "name"), [("L", "a.png"), ("P", "a.png"), ("CMYK", "a.tif"), ("RGB", "a.bmp")])
def test_other_modes_load_as_rgb(mode, name, tmp_path):
    image = to_pil(face()).convert(mode)
    image.save(tmp_path / name)
    assert torch.equal(load_photo(tmp_path / name), from_pil(image.convert("RGB")))


def test_16_bit_grey_is_scaled_and_not_clipped(tmp_path):
    grey = to_pil(face()).convert("L")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert torch.equal(load_photo(tmp_path / "a.png"), from_pil(grey.convert("RGB")))


def test_an_srgb_profile_changes_nothing(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    to_pil(face()).save(tmp_path / "a.png", icc_profile=profile)
    assert torch.equal(load_photo(tmp_path / "a.png"), face())


@pytest.mark.skipif(not SHARED.exists(), reason="the format samples are not part of the project")
def test_another_profile_is_converted_to_srgb():
    path = SHARED / "formats/icc/rgb-to-gbr-test.jpg"  # its profile rotates the channels
    stored, shown = from_pil(Image.open(path)), load_photo(path)
    assert min((stored.roll(turn, 0) - shown).abs().mean() for turn in (1, 2)) < 0.3 * (stored - shown).abs().mean()


@pytest.mark.parametrize("keep", [0, 20, 600])
def test_a_cut_file_is_named(keep, tmp_path):
    to_pil(face()).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:keep])
    with pytest.raises(MyopiaError, match=r"cut\.jpg"):
        load_photo(tmp_path / "cut.jpg")


def test_finds_each_photo_once_and_nothing_else(tmp_path):
    for name in ("B.JPG", "a 写真.png", "c.heic", "._B.JPG", ".DS_Store", "Thumbs.db", "B.txt"):
        (tmp_path / name).touch()
    assert [file.name for file in find_photos([tmp_path, tmp_path / "B.JPG"])] == ["B.JPG", "a 写真.png", "c.heic"]
