"""Finding one person in a camera roll."""

from pathlib import Path

import pytest
import torch
from PIL import Image

from myopia_core.cloak import choice
from myopia_core.imaging.tensors import to_pil
from myopia_core.photos import load_photo, save_photo
from support.commands import names_in, statuses
from support.photos import couple, portrait, stranger
from support.quick import NOISE, flags

PROTECT = ["protect", "roll", "--out", "out", "--reference", "me.png", *flags(NOISE)]


@pytest.fixture(autouse=True)
def photos(myopia):
    save_photo(portrait(1), Path("me.png"))
    save_photo(couple(), Path("roll/both.png"))
    exif = Image.Exif()
    exif[0x010E] = "52 Secret Street"
    to_pil(stranger(1)).save("roll/other.png", exif=exif)


def test_a_reference_with_several_faces_asks_which(myopia):
    faces = ["faces", "roll/both.png", "--reference", "roll/both.png"]
    assert "Reference 1 shows 2 faces. Which is the person?" in myopia.refusal(*faces)
    assert statuses(myopia(*faces, "--reference-face", 2)["photos"][0]) == ["not cloaked", "to be cloaked"]
    assert statuses(myopia(*faces, "--reference", "me.png")["photos"][0]) == ["to be cloaked", "not cloaked"]


def test_a_photo_without_the_person_shows_its_best_match_and_is_passed_through_only_on_request(myopia):
    both, other = myopia(*PROTECT, code=1)["photos"]
    assert both["best_match"] > 0.8 and other["best_match"] < choice.STRANGER
    [problem] = other["problems"]
    assert "is not in this photo" in problem["reason"] and "pass through" in problem["next_step"]
    assert names_in("out") == ["both.png"]

    assert myopia(*PROTECT, "--pass-through")["summary"].endswith("1 passed through uncloaked).")
    assert names_in("out") == ["both.png", "other.png"] and names_in("out-review") == []
    assert torch.equal(load_photo(Path("out/other.png")), stranger(1))
    assert b"Secret" in Path("roll/other.png").read_bytes() and b"Secret" not in Path("out/other.png").read_bytes()


def test_a_face_that_may_be_the_person_is_never_passed_through(myopia, monkeypatch):
    """No sample is a lookalike of another, so the band of doubt is widened to take in a stranger's real match."""
    monkeypatch.setattr(choice, "STRANGER", -1)
    both, other = myopia(*PROTECT, "--pass-through", code=1)["photos"]
    assert both["ready"] and names_in("out") == ["both.png"]
    assert [each["reason"].partition(":")[0] for each in other["problems"]] == ["Not sure whether face 1 is the person"]

    _, other = myopia(*PROTECT, "--pass-through", "--exclude", "other.png:1")["photos"]
    assert other["passed_through"]
    _, other = myopia(*PROTECT, "--pass-through", "--include", "other.png:1")["photos"]
    assert statuses(other) == ["noise only"] and not other["passed_through"]
