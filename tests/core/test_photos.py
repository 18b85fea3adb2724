import struct
import zlib

import numpy as np
import pillow_heif
import pytest
import torch
from PIL import Image, ImageCms, ImageFile, PngImagePlugin

from myopia_core.errors import MyopiaError
from myopia_core.imaging.colour import SRGB_POINTS, described_profile
from myopia_core.imaging.tensors import from_pil, to_pil
from myopia_core.photos import find_photos, load_photo, save_photo
from support import SHARED
from support.photos import P3, cat, face

TURNS = ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_90", "TRANSVERSE", "ROTATE_270"]
UNDO = {orientation: Image.Transpose[name] for orientation, name in enumerate(TURNS, 2)}
samples = pytest.mark.skipif(not SHARED.exists(), reason="the format samples are not part of the project")
pillow_heif.register_heif_opener()


@pytest.mark.parametrize("photo", [face(31, 47), torch.cat([face(), cat()[:1]])])
def test_save_then_load_is_exact_and_leaves_one_file(photo, tmp_path):
    save_photo(photo, tmp_path / "a.png")
    assert torch.equal(load_photo(tmp_path / "a.png"), photo)
    assert Image.open(tmp_path / "a.png").info == {}
    assert [file.name for file in tmp_path.iterdir()] == ["a.png"]


@pytest.mark.parametrize("name", ["a.png", "A.JPG", "a.webp", "a.avif", "a.tif", "é 写真.HEIC"])
@pytest.mark.parametrize("orientation", UNDO)
def test_exif_orientation_is_applied_once(orientation, name, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    to_pil(face(80, 64)).transpose(UNDO[orientation]).save(tmp_path / name, exif=exif.tobytes())
    assert (load_photo(tmp_path / name) - face(80, 64)).abs().mean() < (1e-6 if name in ("a.png", "a.tif") else 0.03)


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


@samples
def test_another_profile_is_converted_to_srgb():
    path = SHARED / "formats/icc/rgb-to-gbr-test.jpg"  # its profile rotates the channels
    stored, shown = from_pil(Image.open(path)), load_photo(path)
    assert min((stored.roll(turn, 0) - shown).abs().mean() for turn in (1, 2)) < 0.3 * (stored - shown).abs().mean()


@samples
def test_every_public_sample_is_read_upright():
    formats = SHARED / "formats"
    upright = load_photo(formats / "exif/Portrait_1.jpg")
    assert all((load_photo(file) - upright).abs().mean() < 0.01 for file in formats.glob("exif/*"))
    assert load_photo(formats / "heic/arrow.heic").shape == (3, 4032, 3024)
    colours = load_photo(formats / "16bit/RGB_16.png")
    assert (load_photo(formats / "heic/RGB_10__128x128.heif") - colours).abs().mean() < 0.02
    assert all(load_photo(file).std() > 0.05 for kind in ("16bit", "cmyk", "icc") for file in formats.glob(f"{kind}/*"))


def test_display_p3_is_known_by_profile_by_png_chunk_and_by_heic_code(tmp_path):
    stored, info = Image.new("RGB", (64, 64), (200, 100, 50)), PngImagePlugin.PngInfo()
    info.add(b"cHRM", struct.pack(">8I", *(round(1e5 * each) for each in P3)))
    stored.save(tmp_path / "profile.png", icc_profile=described_profile(P3))
    stored.save(tmp_path / "chunk.png", pnginfo=info)
    stored.save(tmp_path / "code.heic", quality=-1, chroma=444, color_primaries=12, transfer_characteristics=13)
    for file in tmp_path.iterdir():  # by the matrices of CSS Color 4
        assert (255 * load_photo(file)[:, 9, 9]).tolist() == pytest.approx([215, 93, 31], abs=3), file


def test_our_description_of_srgb_and_a_leftover_profile_change_nothing(tmp_path):
    to_pil(face()).save(tmp_path / "a.png", icc_profile=described_profile(SRGB_POINTS))
    assert (load_photo(tmp_path / "a.png") - face()).abs().max() < 1.5 / 255
    to_pil(face()).convert("CMYK").save(tmp_path / "a.tif", icc_profile=described_profile(P3))
    assert torch.equal(load_photo(tmp_path / "a.tif"), face())


@pytest.mark.parametrize("mode", ["P", "L", "RGB"])
def test_a_transparent_colour_becomes_alpha(mode, tmp_path):
    image = to_pil(face()).convert(mode)
    image.save(tmp_path / "a.png", transparency=image.getpixel((0, 0)))
    assert load_photo(tmp_path / "a.png")[3].unique().tolist() == [0, 1]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "heic", "tif"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_cut_file_is_named_even_where_the_host_would_pad_it(share, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    file = tmp_path / f"cut.{suffix}"
    to_pil(face(128, 128)).save(file)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(MyopiaError, match=rf"cut\.{suffix}: (not an image|cannot be read)"):
        load_photo(file)
    assert ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize(("side", "message"), [(14143, "over the limit of 200 megapixels"), (14142, "truncated")])
def test_the_size_is_judged_by_the_header(side, message, tmp_path):
    Image.new("1", (8, 8)).save(file := tmp_path / "huge.png")
    header = b"IHDR" + struct.pack(">2I", side, side) + file.read_bytes()[24:29]
    file.write_bytes(file.read_bytes()[:12] + header + struct.pack(">I", zlib.crc32(header)) + file.read_bytes()[33:])
    with pytest.raises(MyopiaError, match=message):
        load_photo(file)


def test_raw_and_hdr_files_are_refused_by_cause(tmp_path):
    to_pil(face()).save(tmp_path / "a.dng", "TIFF")
    to_pil(face()).save(tmp_path / "a.heic", color_primaries=9, transfer_characteristics=16)
    for name, cause in (("a.dng", "raw"), ("a.heic", "HDR")):
        with pytest.raises(MyopiaError, match=cause):
            load_photo(tmp_path / name)


def test_finds_each_photo_once_and_nothing_else(tmp_path):
    for name in ("B.JPG", "a 写真.png", "c.heic", "._B.JPG", ".DS_Store", "Thumbs.db", "B.txt"):
        (tmp_path / name).touch()
    assert [file.name for file in find_photos([tmp_path, tmp_path / "B.JPG"])] == ["B.JPG", "a 写真.png", "c.heic"]


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_levels_are_the_nearest_in_any_memory_layout(channels):
    values = torch.rand(9, 7, channels, generator=torch.Generator().manual_seed(0)).movedim(-1, 0) * 1.2 - 0.1
    for image in (
        values,
        values.contiguous(),
        values[:, 1::2, :1],
        values[:, :1],
        values.mT,
        values[:1].expand(3, -1, -1),
    ):
        assert torch.equal(from_pil(to_pil(image)), (image.clamp(0, 1) * 255).round() / 255)
