"""The mark in photos: what it survives, how little it shows, and what it does not claim."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from skimage import data

from myopia_core.errors import MyopiaError
from myopia_core.imaging.blur import blur
from myopia_core.imaging.tensors import from_pil, levels_of, resize, size_of, to_floats, to_levels, to_pil
from myopia_core.imaging.upload import through_codec
from myopia_core.marks.keys import Key, load_key
from myopia_core.marks.photo.features import Whitener, cells_of, lightness
from myopia_core.marks.photo.mark import Marker, Tracer
from myopia_core.marks.photo.pattern import Pattern, grid_of
from myopia_core.marks.photo.search import match
from myopia_core.photos import load_photo
from support.photos import cat, face, group, portrait

KEY, OTHER_KEY, ID = Key(bytes(32)), Key(bytes([1] * 32)), 0xDEADBEEF
MARKER = Marker(KEY, ID)
ORIGINAL = to_levels(from_pil(Image.fromarray(data.coffee())))
STORED = sorted(Path(__file__).with_name("marked").glob("*.key"))  # Never edit these: add to them.
EDITS = {
    "jpeg": lambda image: through_codec(image, "JPEG", 30),
    "half": lambda image: image.reduce(2),
    "mirrored crop": lambda image: ImageOps.mirror(image.crop((83, 41, 563, 341))),
    "turned": lambda image: image.rotate(90, expand=True),
    "squashed": lambda image: image.resize((512, 512)),
    "framed": lambda image: ImageOps.expand(image, 30, "white"),
    "tone": lambda image: ImageOps.equalize(image.convert("L")),
    "repainted": lambda image: Image.composite(image, to_pil(cat(400, 600)), _left_half()),
}


def _left_half():
    return Image.fromarray(np.tile(np.arange(600) < 300, (400, 1)))


def psnr(before, after):
    return -10 * float((to_floats(after) - to_floats(before)).square().mean().log10())


def crops(count, side=256):
    """Different parts of several photos, each turned its own way."""
    photos = [group(), portrait(), to_floats(ORIGINAL), cat(300, 451), from_pil(Image.fromarray(data.rocket()))]
    draw = np.random.default_rng(0)
    for photo in itertools.islice(itertools.cycle(photos), count):
        length = int(min(size_of(photo)) * draw.uniform(0.5, 0.9))
        top, left = (draw.integers(each - length) for each in size_of(photo))
        part = photo[:, top : top + length, left : left + length].rot90(draw.integers(4), (1, 2))
        yield to_levels(resize(part, (side, side)))


@pytest.fixture(scope="module")
def marked():
    return MARKER(ORIGINAL)


@pytest.mark.parametrize("edit", EDITS)
def test_the_id_is_read_from_the_key_alone_after(marked, edit):
    finding = Tracer(KEY)(levels_of(EDITS[edit](to_pil(marked))))
    assert finding.found and finding.id == ID


def test_a_small_part_that_was_not_repainted_is_enough():
    marked = MARKER(group())
    edited = to_levels(cat(*size_of(marked)))
    edited[:, :, :380] = marked[:, :, :380]
    assert Tracer(KEY)(edited).p < MARKER.read(edited).p and Tracer(KEY)(edited).found


def test_the_mark_is_found_after_the_real_vae(prior):
    """At this size, which is quick, the id is often lost. The benchmark reads it at 512 px."""
    with torch.no_grad():
        after = prior.vae.round_trip(to_floats(MARKER(cat(256, 320)))[None])[0]
    finding = Tracer(KEY)(after)
    assert finding.found and finding.id in (ID, None)


def test_nothing_is_found_without_the_mark_or_with_another_key(marked):
    assert not Tracer(KEY)(ORIGINAL).found and not Tracer(OTHER_KEY)(marked).found
    beside = Tracer(KEY, ORIGINAL)
    assert not any(beside(each).found for each in (ORIGINAL, cat(200, 300), torch.zeros(3, 90, 90)))


def test_with_the_original_a_rotated_piece_is_read(marked):
    piece = levels_of(ImageOps.mirror(to_pil(marked).rotate(12, Image.Resampling.BICUBIC).crop((150, 80, 450, 320))))
    assert not Tracer(KEY)(piece).found and Tracer(KEY, ORIGINAL)(piece).id == ID
    with pytest.raises(MyopiaError, match="before marking"):
        Tracer(KEY, marked)


@pytest.mark.parametrize("key", STORED, ids=lambda each: each.stem)
def test_a_file_that_an_earlier_release_marked_is_read(key):
    assert Tracer(load_key(key))(load_photo(key.with_suffix(".jpg"))).id == 2027010800


def test_ten_thousand_unmarked_pairs_give_no_alarm_and_no_p_value_that_is_too_small():
    """This is the whole-picture test, whose bound is the tightest. The search for crops counts far more tries."""
    pictures = [*crops(18), torch.eye(256).expand(3, -1, -1), (torch.arange(256) // 4 % 2.0).expand(3, 256, -1)]
    grid = grid_of((256, 256))
    features = [Whitener(grid)(cells_of(lightness(each), grid)) for each in pictures]
    patterns = (Pattern(Key(number.to_bytes(32, "big"))) for number in range(500))
    chances = np.array([match(each, pattern).p for pattern in patterns for each in features])
    assert len(chances) == 10_000 and chances.min() > 1e-6
    assert all((chances <= level).mean() <= level for level in (0.001, 0.01, 0.1, 0.5))
    assert (chances <= 0.5).mean() > 0.02  # Nor is the bound so loose that it says nothing.


def test_the_average_of_many_marks_neither_removes_nor_forges_one():
    """The attacker is given each photo's exact mark, which is more than an average of marked photos holds."""
    *photos, victim, stranger = crops(34)
    average = torch.stack([to_floats(MARKER(each)) - to_floats(each) for each in photos]).mean(0)
    pattern = average / average.std() * 3 / 255
    assert not any(MARKER.read(to_floats(stranger) + sign * pattern).found for sign in (1, -1))
    assert MARKER.read(to_floats(MARKER(victim)) - pattern).id == ID


def test_the_mark_keeps_38_db():
    assert all(38 <= psnr(each, MARKER(each)) < 48 for each in (ORIGINAL, portrait(), group()))


def test_a_clear_sky_and_a_soft_horizon_change_by_a_fraction_of_a_level():
    rows = torch.linspace(0, 1, 400)[:, None].expand(3, -1, 600)
    photo = to_levels(0.8 - 0.1 * rows - 0.4 * ((rows - 0.6) * 50).sigmoid())
    change = blur(MARKER(photo).float() - photo, 1.5)
    assert change.square().mean((0, 2)).sqrt().max() < 0.5 and change.std() < 0.25


def test_skin_changes_less_than_other_things_with_the_same_texture():
    texture = 0.3 * cat(256, 256).mean(0) + 0.1 * torch.rand(256, 256, generator=torch.Generator().manual_seed(0))
    skin, leaves = (
        to_levels(texture + torch.tensor(each).view(3, 1, 1)) for each in ([0.5, 0.35, 0.25], [0.2, 0.5, 0.2])
    )
    assert psnr(skin, MARKER(skin)) > 41.5 > psnr(leaves, MARKER(leaves))


def test_grey_stays_grey_and_alpha_and_the_callers_photo_stay_as_they_are():
    grey = to_levels(cat(150, 200)[1:2])
    assert MARKER(grey).shape == grey.shape and MARKER.read(MARKER(grey)).id == ID
    photo = torch.cat([grey, grey, grey, torch.full_like(grey, 255).triu(-60)])
    before, after = photo.clone(), MARKER(photo)
    assert torch.equal(photo, before) and torch.equal(after[3], photo[3]) and torch.equal(after[0], after[2])
    assert MARKER.read(after).id == ID


@pytest.mark.parametrize("level", [0, 0.5, 1])
def test_a_blank_picture_is_marked_without_a_visible_change(level):
    blank = to_levels(torch.full((3, 200, 200), float(level)))
    assert 0 < (MARKER(blank).float() - blank).abs().max() <= 2


def test_a_panorama_is_marked():
    assert MARKER.read(MARKER(cat(100, 1000))).id == ID


@pytest.mark.parametrize(("photo", "message"), [(face(63, 200), "64 pixels"), (face(64, 641), "10 times")])
def test_what_cannot_hold_a_mark_is_refused(photo, message):
    for work in (MARKER, Tracer(KEY)):
        with pytest.raises(MyopiaError, match=message):
            work(photo)


def test_a_photo_is_not_given_a_second_id(marked):
    with pytest.raises(MyopiaError, match=f"already, with id {ID}"):
        Marker(KEY, 1)(marked)
    assert Marker(OTHER_KEY, 1).read(twice := Marker(OTHER_KEY, 1)(marked)).id == 1 and MARKER.read(twice).id == ID
