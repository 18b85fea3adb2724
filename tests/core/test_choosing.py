"""Seeing the faces in a photo, and choosing among them by number, place and mask."""

from pathlib import Path

import pytest
import torch
from PIL import Image, ImageColor

from myopia_core.faces.detector import Detector
from myopia_core.photos import load_photo, save_photo
from myopia_core.report.proof import COLOURS
from support.commands import names_in, statuses
from support.photos import NOSES, couple, portrait
from support.quick import NOISE, flags

PROTECT = ["protect", "two.png", "--out", "out", *flags(NOISE)]
STRANGER = ",".join(map(str, NOSES[1]))


@pytest.fixture(autouse=True)
def photos(myopia):
    save_photo(couple(), Path("two.png"))
    save_photo(portrait(1), Path("me.png"))
    for name, columns in (("left", slice(40, 220)), ("right", slice(300, 460))):
        mask = torch.zeros_like(couple())
        mask[:, 30:220, columns] = 1
        save_photo(mask, Path(f"{name}.png"))


@pytest.fixture
def stranger_is_missed(monkeypatch):
    """The sweep overlooks the right half of the photo. The close look at a place is still the real one."""
    sweep = Detector.all_faces
    monkeypatch.setattr(Detector, "all_faces", lambda *args: [each for each in sweep(*args) if each.box[0] < 0.5])


def changed(file="out/two.png"):
    """Says for the astronaut and for the stranger whether any pixel of theirs differs."""
    difference = load_photo(Path(file)) != couple()
    return [bool(difference[..., :256].any()), bool(difference[..., 300:].any())]


def shows(file, status):
    pixels = load_photo(Path(file))
    colour = torch.tensor(ImageColor.getrgb(COLOURS[status])).view(3, 1, 1) / 255
    return int(((pixels - colour).abs().amax(0) < 0.03).sum()) > 300


def test_faces_numbers_and_colours_them_and_cloaks_nothing(myopia):
    [photo] = myopia("faces", "two.png", "--out", "seen", "--exclude", 2)["photos"]
    assert [each["number"] for each in photo["faces"]] == [1, 2]
    assert statuses(photo) == ["to be cloaked", "not cloaked"]
    for face, (x, y) in zip(photo["faces"], NOSES, strict=True):
        left, top, right, bottom = face["box"]
        assert left < x < right and top < y < bottom
    assert names_in("seen") == ["two.jpg"] and shows("seen/two.jpg", "to be cloaked")
    assert not shows("two.png", "to be cloaked")
    assert "two.png: 2 faces.\n  Face 1: to be cloaked.\n  Face 2: to be cloaked." in myopia.text("faces", "two.png")


@pytest.mark.parametrize(
    ("choice", "cloaked"),
    [
        (["--exclude", "1"], [False, True]),
        (["--mask", "left.png"], [True, False]),
        (["--mask", "left.png", "--include", "two.png:2"], [True, True]),
        (["--mask", "left.png", "--add", STRANGER], [True, True]),
        (["--reference", "me.png"], [True, False]),
        (["--reference", "me.png", "--include", "2"], [True, True]),
        (["--reference", "me.png", "--add", STRANGER], [True, True]),
        (["--add", STRANGER, "--exclude", "2"], [True, False]),
    ],
    ids=lambda value: " ".join(map(str, value)),
)
def test_the_chosen_faces_change_and_no_other(myopia, choice, cloaked):
    [photo] = myopia(*PROTECT, *choice)["photos"]
    assert [each != "not cloaked" for each in statuses(photo)] == changed() == cloaked


@pytest.mark.parametrize("choice", [["--add", STRANGER], ["--mask", "right.png"]], ids=["add", "mask"])
def test_adding_a_missed_face_leaves_the_others_cloaked(myopia, stranger_is_missed, choice):
    assert len(myopia("faces", "two.png")["photos"][0]["faces"]) == 1
    [photo] = myopia(*PROTECT, *choice)["photos"]
    assert [each["kind"] for each in photo["faces"]] == ["face", "face"] and changed() == [True, True]


@pytest.mark.parametrize(
    ("choice", "reason"),
    [(["--add", "470,245"], "No face could be located at 470, 245"), (["--exclude", "1,2"], "each was left out")],
)
def test_a_choice_that_leaves_a_face_uncloaked_is_for_review(myopia, choice, reason):
    myopia(*PROTECT, *choice, code=1)
    assert names_in("out") == [] and reason in Path("out-review/two.txt").read_text()


def test_a_choice_and_a_mask_reach_only_the_photo_that_they_name(myopia):
    for name in "abc":
        save_photo(couple(), Path(f"in/{name}.png"))
    Path("masks").mkdir()
    Path("left.png").rename("masks/b.png")
    myopia("protect", "in", "--out", "out", *flags(NOISE), "--exclude", "a.png:1", "--mask", "masks")
    assert [changed(f"out/{name}.png") for name in "abc"] == [[False, True], [True, False], [True, True]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--include", "3"], "There is no face 3"),
        (["--include", "first"], "chosen by their numbers"),
        (["--add", "5"], "by its x and y"),
        (["--add", "900,10"], "outside this photo"),
        (["--exclude", "other.png:1"], "must name one of the photos"),
        (["me.png", "--exclude", "1"], "Say which photo"),
    ],
)
def test_a_mistaken_choice_gets_a_message(myopia, arguments, message):
    myopia.text("faces", "two.png", *arguments, code=1)
    assert message in myopia.errors


def test_the_proof_sheet_is_outside_the_folder_to_post(myopia):
    [photo] = myopia(*PROTECT)["photos"]
    assert names_in("out") == ["two.png"] and Path(photo["proof"]) == Path("out-proof/two.jpg")
    assert shows(photo["proof"], "noise only") and Image.open(photo["proof"]).height > 256 + 300
