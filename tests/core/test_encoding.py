"""What is in the files that get posted, and what is not."""

import io
import random
from dataclasses import replace

import numpy as np
import pillow_heif
import pytest
import torch
from PIL import Image

from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.errors import MyopiaError
from myopia_core.imaging.colour import described_profile
from myopia_core.imaging.decoding import Photo, decode
from myopia_core.imaging.encoding import LEAST_KEPT, encode, kept_share
from myopia_core.imaging.formats import Format
from myopia_core.imaging.tensors import as_rgb, from_pil, quantise, to_levels, to_pil
from myopia_core.jobs.album import protect_album
from myopia_core.jobs.destination import Destination
from myopia_core.jobs.receipts import Receipts
from myopia_core.jobs.settings import AlbumSettings
from myopia_core.jobs.sources import Album, Source
from myopia_core.photos import load_photo
from support.photos import P3, cat, face, portrait
from support.pipelines import tiny_backbone

QUICK = replace(PRESETS["balanced"], steps=2, size=64, surrogate_steps=0)
SECRET = b"52 Secret Street"


@pytest.fixture(scope="module")
def backbone():
    return tiny_backbone()


@pytest.fixture
def protect(backbone):
    return Protector(backbone, QUICK)


@pytest.fixture
def saved(protect, tmp_path):
    """Takes one file through the album job, and returns its result."""

    def save(file, format=None, mask=None):
        destination = Destination(tmp_path / "out", format or Format(), Receipts(tmp_path / "receipts"))
        album = protect_album(protect, Album([Source(file, file.name, mask=mask)]), destination, AlbumSettings())
        assert not album.failures
        return album.photos[0]

    return save


def vivid():
    """Its corner is a green that sRGB lacks."""
    image = to_pil(face(256, 256))
    image.paste((0, 255, 0), (0, 0, 32, 32))
    return image


@pytest.mark.parametrize("kind", ["MPO", "HEIF", "TIFF"])
@pytest.mark.parametrize("name", ["png", "jpeg", "webp"])
def test_nothing_of_the_source_but_one_frames_pixels_is_written(saved, tmp_path, kind, name):
    pillow_heif.register_heif_opener()
    exif, profile = Image.Exif(), described_profile(P3)
    exif[0x013B] = SECRET.decode()
    profile = profile[:100] + SECRET + profile[116:]
    extras = {"exif": exif.tobytes(), "xmp": SECRET, "comment": SECRET, "icc_profile": profile, "thumbnails": [64]}
    vivid().save(source := tmp_path / "source", kind, save_all=True, append_images=[vivid()], **extras)
    assert source.read_bytes().count(SECRET) >= 2 and Image.open(source).n_frames == 2
    target = saved(source, Format(name)).output
    written = Image.open(target)
    assert (written.format, getattr(written, "n_frames", 1)) == (name.upper(), 1)
    assert SECRET not in target.read_bytes() + written.info["icc_profile"] and not written.getexif()
    assert {key for key in written.info if not key.startswith("jfif")} <= {"icc_profile", "loop", "background"}


def test_colours_beyond_srgb_are_kept_and_the_cloak_is_the_one_that_was_made(protect, saved, tmp_path):
    vivid().save(source := tmp_path / "a.png", icc_profile=described_profile(P3))
    region = torch.zeros(256, 256)
    region[64:] = 1
    target = saved(source, mask=region).output
    assert np.array_equal(np.asarray(Image.open(target))[:64], np.asarray(vivid())[:64])
    assert torch.equal(load_photo(target)[:, :64], load_photo(source)[:, :64])
    made = protect(load_photo(source), region).image
    assert kept_share(load_photo(source), made, load_photo(target)) == pytest.approx(1, abs=0.05)


def test_a_wide_gamut_photo_is_the_same_in_strips_as_whole(monkeypatch):
    vivid().save(file := io.BytesIO(), "png", icc_profile=described_profile(P3))
    changed = Photo(decode(file).pixels * 0.9, decode(file).wide)
    whole = encode(changed, Format())
    monkeypatch.setattr("myopia_core.imaging.colour.STRIP", 100)
    assert changed.wide and encode(changed, Format()) == whole


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_levels_get_the_cloak_that_floats_get_and_the_report_measures_it(protect, channels):
    photo = quantise(torch.cat([face(), face()[:1] > 0.2])[:channels])
    levels = to_levels(photo)
    cloaked = protect(levels)
    assert torch.equal(cloaked.image, protect(photo).image) and torch.equal(levels, to_levels(photo))
    change, report = (255 * cloaked.cloak).round(), cloaked.report
    expected = change.square().mean().sqrt(), change.abs().max(), change.any(0).float().mean()
    assert (report.rms, report.peak, report.changed) == pytest.approx([*map(float, expected)], rel=1e-4)


def test_a_profile_that_is_not_needed_is_not_written(saved, tmp_path):
    to_pil(face() / 2 + 0.25).save(tmp_path / "a.png", icc_profile=described_profile(P3))
    assert Image.open(saved(tmp_path / "a.png").output).info == {}


@pytest.mark.parametrize("name", ["png", "webp"])
def test_alpha_is_kept_and_nothing_stays_under_it(protect, saved, tmp_path, name):
    photo = torch.cat([torch.cat([face(128, 128)] * 2, 2), torch.ones(1, 128, 256)])
    photo[3, :, 128:], photo[3, :8] = 0, 100 / 255
    to_pil(photo).save(tmp_path / "a.png")
    written = from_pil(Image.open(saved(tmp_path / "a.png", Format(name, 100)).output))
    assert torch.equal(written[3], photo[3])
    assert (
        torch.corrcoef(torch.stack([written[0, 16:, 144:].flatten(), photo[0, 16:, 144:].flatten()]))[0, 1]
        .nan_to_num()
        .abs()
        < 0.3
    )
    assert not protect(photo).image[:, 8:, 128:].any()
    with pytest.raises(MyopiaError, match="JPEG cannot keep"):
        encode(Photo(photo), Format("jpeg"))


def test_an_alpha_channel_that_shows_the_face_is_refused(backbone, face_model):
    photo = portrait()
    with pytest.raises(MyopiaError, match="alpha channel shows the face"):
        Protector(backbone, QUICK, face_model=face_model)(torch.cat([photo, photo.mean(0, keepdim=True)]))


def test_a_faint_cloak_is_not_kept_by_a_codec_whose_own_damage_resembles_it():
    original = cat(128, 256)
    wrecked = decode(io.BytesIO(encode(Photo(original), Format("jpeg", 5)))).pixels
    cloaked = quantise(original.lerp(wrecked, 0.05))
    assert kept_share(original, cloaked, cloaked) == pytest.approx(1)
    assert kept_share(original, cloaked, wrecked) < LEAST_KEPT


def test_what_a_lossy_file_keeps_is_that_of_the_head_that_lost_most():
    def kept(cloaked):
        return kept_share(original, cloaked, decode(io.BytesIO(encode(Photo(cloaked), Format("jpeg", 30)))).pixels)

    original = quantise(cat(128, 256) / 2 + 0.25)
    cloaked = original.clone()
    cloaked[:, 16:112, 16:112] += 8 / 255  # This survives anything.
    assert kept(cloaked) > LEAST_KEPT
    cloaked[:, 32:80, 176:224] += torch.randn(3, 48, 48, generator=torch.Generator().manual_seed(0)).sign() * 6 / 255
    assert 0 < kept(cloaked) < LEAST_KEPT
    assert kept(original) == 0


@pytest.mark.parametrize(("quality", "next_step"), [(5, "Raise the quality, or use png."), (100, "Use png.")])
def test_a_lossy_file_that_lost_its_cloak_is_for_review(saved, tmp_path, quality, next_step):
    to_pil(face()).save(source := tmp_path / "a.png")
    result = saved(source, Format("webp", quality))
    assert result.output == tmp_path / "out-review/a.webp" and not (tmp_path / "out/a.webp").exists()
    [problem] = result.report.problems
    assert f"webp at quality {quality} keeps only" in problem.reason and problem.next_step == next_step


@pytest.mark.parametrize("seed", range(12))
def test_any_tensor_keeps_its_size_budget_and_mask_and_is_saved_exactly(backbone, seed):
    draw = random.Random(seed)
    height, width, budget = draw.randint(24, 200), draw.randint(24, 200), draw.randint(2, 20)
    photo = torch.cat([face(height, width), cat(height, width)[:1] / 2 + 0.5])[: draw.choice([1, 3, 4])]
    photo = (photo * 1.04 - 0.02).to(draw.choice([torch.float16, torch.bfloat16, torch.float32, torch.float64]))
    region = torch.zeros(2 * draw.randint(4, 150), draw.randint(8, 300))
    region[len(region) // 2 :] = 1
    image = Protector(backbone, replace(QUICK, budget=float(budget)), seed=seed)(photo, region).image
    change = 255 * (image[:3] - as_rgb(photo))
    assert image.shape == (max(3, len(photo)), height, width) and image.isfinite().all()
    assert 0 < change.abs().max().round() <= budget and not change[:, : height // 2].any()
    assert torch.equal(decode(io.BytesIO(encode(Photo(image), Format()))).pixels, image)
