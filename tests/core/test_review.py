"""Only a photo that is ready reaches the folder to post."""

from pathlib import Path

import pytest
import torch
from PIL import Image

from myopia_core.photos import load_photo, save_photo
from support.commands import names_in, statuses
from support.faces import embeddings_in
from support.photos import cat, portrait, tilted
from support.quick import NOISE, READY, WEAK, flags


@pytest.fixture(autouse=True)
def photos(myopia):
    save_photo(portrait(), Path("in/me.png"))


def test_a_weak_cloak_is_for_review_and_the_good_one_then_takes_the_name(myopia):
    last = myopia.text("protect", "in", "--out", "out", *flags(WEAK), code=1).splitlines()[-1]
    assert last.startswith("0 of 1 ready to post, 1 for review. Do NOT post what is in out-review")
    assert names_in("out") == [] and names_in("out-review") == ["me.png", "me.txt"]
    note = Path("out-review/me.txt").read_text()
    assert "me.png is NOT ready to post" in note and "Face 1 is weakly cloaked" in note and "Raise the strength" in note

    [again] = myopia("protect", "in", "--out", "out", *flags(WEAK), code=1)["photos"]
    assert again["resumed"] and not again["ready"] and names_in("out") == []

    [good] = myopia("protect", "in", "--out", "out", *flags(READY))["photos"]
    assert statuses(good) == ["cloaked"]
    assert (names_in("out"), names_in("out-review"), names_in("out-proof")) == (["me.png"], [], ["me.jpg"])


def test_a_later_result_takes_the_name_and_the_earlier_one_is_kept_aside(myopia):
    myopia("protect", "in", "--out", "out", *flags(NOISE))
    earlier = Path("out/me.png").read_bytes()
    assert "moved to out-replaced" in myopia.text("protect", "in", "--out", "out", *flags(READY))
    assert names_in("out") == ["me.png"] and Path("out/me.png").read_bytes() != earlier
    assert Path("out-replaced/me.png").read_bytes() == earlier


@pytest.mark.parametrize("size", [(64, 64), (800, 800)])
def test_a_photo_with_no_face_is_for_review_and_the_others_are_posted(myopia, size):
    save_photo(torch.cat([cat(size[0], size[1] // 8)] * 8, 2), Path("in/cats.png"))
    result = myopia("protect", "in", "--out", "out", *flags(READY), code=1)
    assert result["summary"] == "1 of 2 ready to post, 1 for review."
    assert names_in("out") == ["me.png"] and names_in("out-review") == ["cats.png", "cats.txt"]
    assert "If there is a face, add it" in Path("out-review/cats.txt").read_text()


@pytest.mark.parametrize(
    "choice",
    [[*flags(READY), "--face-model", "none"], ["--preset", "paper", "--steps", 2, "--size", 64, "--class-images", 0]],
    ids=["no face model", "paper"],
)
def test_whoever_chose_the_noise_alone_gets_it_with_a_label(myopia, choice):
    result = myopia("protect", "in", "--out", "out", *choice)
    assert result["summary"] == "1 of 1 ready to post (1 with noise only)."
    assert statuses(result["photos"][0]) == ["noise only"] and names_in("out") == ["me.png"]


def test_a_lossy_file_is_judged_as_it_was_saved(myopia):
    [exact] = myopia("protect", "in", "--out", "exact", *flags(NOISE))["photos"]
    jpeg = ["--format", "jpeg", "--quality", 2]
    [lossy] = myopia("protect", "in", "--out", "lossy", *flags(NOISE), *jpeg, code=1)["photos"]
    assert lossy["faces"][0]["likeness"] < exact["faces"][0]["likeness"] - 0.1
    assert names_in("lossy") == [] and Image.open("lossy-review/me.jpg").format == "JPEG"


def test_a_face_tilted_by_135_degrees_is_not_recognised_when_it_is_turned_upright(myopia, face_model):
    save_photo(tilted(portrait(), 135), Path("tilted.png"))
    [photo] = myopia("protect", "tilted.png", "--out", "out", *flags(READY))["photos"]
    [person] = embeddings_in(face_model, portrait())
    [clean], [cloaked] = (
        embeddings_in(face_model, tilted(load_photo(Path(each)), -135)) for each in ("tilted.png", photo["output"])
    )
    assert statuses(photo) == ["cloaked"]
    assert clean @ person > 0.85 and cloaked @ person < face_model.encoder.threshold


def test_a_face_that_cannot_be_found_again_is_not_taken_for_cloaked(myopia, monkeypatch):
    monkeypatch.setattr("myopia_core.faces.detector.Detector.found_again", lambda *_: None)
    [photo] = myopia("protect", "in", "--out", "out", *flags(WEAK), code=1)["photos"]
    assert statuses(photo) == ["weakly cloaked"] and photo["faces"][0]["likeness"] > 0.5
