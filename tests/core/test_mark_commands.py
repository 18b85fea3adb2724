"""`myopia key`, `mark` and `trace`, and `protect` with a key."""

import os
import re
from pathlib import Path

import pytest
from PIL import Image

from myopia_core.imaging.tensors import to_pil
from myopia_core.jobs.receipts import Receipts
from myopia_core.jobs.records import cloaked_against
from myopia_core.marks.keys import load_key
from myopia_core.photos import load_photo, save_photo
from support.commands import names_in, statuses
from support.photos import cat, portrait, scene
from support.quick import NOISE, READY, flags

KEY = "--key", "me.key"


@pytest.fixture(autouse=True)
def folder(myopia):
    save_photo(portrait(), Path("photos/me.png"))
    Path("me.key").write_bytes(Path(__file__).with_name("marked").joinpath("1.key").read_bytes())


def ids(myopia, *arguments):
    return {Path(each["path"]).name: each["id"] for each in myopia("trace", *arguments, *KEY)["files"]}


def test_key_makes_a_file_once_and_prints_nothing_of_it(myopia):
    printed = myopia.text("key", "new.key")
    key = load_key(Path("new.key"))
    assert "Back it up" in printed and key.secret.hex() not in printed
    assert "never overwritten" in myopia.refusal("key", "new.key", "--json") and load_key(Path("new.key")) == key


def test_an_album_is_marked_under_its_own_names_resumed_and_traced(myopia):
    Path("photos/trip").mkdir()
    to_pil(cat(200, 300)).save("photos/trip/pet.jpg", comment="my address")
    Path("photos/cut.png").write_bytes(Path("photos/me.png").read_bytes()[:999])
    result = myopia("mark", "photos", *KEY, "--id", 7, "--out", "out", code=1)
    assert "cut.png was NOT marked" in myopia.errors and "no cloak added" in result["summary"]
    assert names_in("out") == ["me.png", "trip/pet.png"] and Image.open("out/trip/pet.png").info == {}
    assert [(each["ready"], each["mark"]) for each in result["photos"]] == [(True, 7)] * 2
    assert cloaked_against(load_photo(Path("out/me.png")), Receipts()) is None  # Or any recogniser could vouch for it.
    assert all(each["resumed"] for each in myopia("mark", "photos", *KEY, "--id", 7, "--out", "out", code=1)["photos"])

    traced = myopia("trace", "out", "photos/me.png", "photos/cut.png", *KEY, code=1)
    assert [(each["found"], each["id"]) for each in traced["files"]] == [(True, 7), (True, 7), (False, None)]
    assert traced["files"][0]["p"] < 1e-6 < traced["files"][2]["p"] and "cut.png was NOT traced" in myopia.errors

    myopia("mark", "photos/me.png", *KEY, "--id", 8, "--out", "out")
    assert ids(myopia, "out/me.png", "--original", "photos/me.png") == {"me.png": 8}
    assert ids(myopia, "out-replaced") == {"me.png": 7}

    secret = load_key(Path("me.key")).secret
    written = [*Path().glob("out*/**/*.*"), *Path(os.environ["TORCH_HOME"]).glob("myopia-receipts/*")]
    assert not any(form in file.read_bytes() for file in written for form in (secret, secret.hex().encode()))


def test_a_file_that_loses_its_mark_is_for_review(myopia):
    [photo] = myopia("mark", "photos", *KEY, "--out", "out", "--format", "jpeg", "--quality", 1, code=1)["photos"]
    assert not photo["ready"] and photo["mark"] is None and names_in("out") == []
    assert "too faint" in Path("out-review/me.txt").read_text()


def test_protect_with_a_key_gives_a_ready_cloak_and_a_readable_id(myopia):
    [photo] = myopia("protect", "photos", "--out", "out", *flags(READY), *KEY, "--id", 9, "--format", "jpeg")["photos"]
    assert statuses(photo) == ["cloaked"] and photo["mark"] == 9 and ids(myopia, "out") == {"me.jpg": 9}
    for arguments in (["mark", "photos", *KEY, "--out", "out"], ["mark", "photos", *KEY, "--out", "out/inside"]):
        assert "holds cloaked photos" in myopia.refusal(*arguments)
    assert "a key is secret" in myopia.refusal("key", "out/new.key") and names_in("out") == ["me.jpg"]


def test_the_mark_does_not_count_as_cloak_that_a_jpeg_kept(myopia):
    save_photo(scene((400, 900), (cat(400, 900), (0, 0)), (portrait(), (70, 20))), Path("wide.png"))
    arguments = "wide.png", "--out", "out", *flags(NOISE | {"size": 256}), "--format", "jpeg", "--quality", 40
    results = [myopia("protect", *arguments, *key, code=1)["photos"][0] for key in ((), KEY)]
    alone, marked = (int(re.search(r"(\d+)% of the cloak", each["problems"][0]["reason"])[1]) for each in results)
    assert results[1]["mark"] == 0 and abs(marked - alone) < 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mark", "photos", *KEY, "--id", 2**32, "--out", "out"], "id must be from 0 to 4294967295"),
        (["mark", "photos", *KEY, "--out", "photos"], "holds one of the originals"),
        (["mark", "photos", "--key", "photos/me.png", "--out", "out"], "is not a MYOPIA key"),
        (["trace", "photos", "--key", "none.key"], "none.key cannot be read"),
        (["trace", "photos", *KEY, "--original", "none.png"], "none.png: cannot be read"),
        (["protect", "photos", "--out", "out", "--id", 3], "there is no key"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(myopia, arguments, message):
    assert message in myopia.refusal(*arguments) and names_in(".") == ["me.key", "photos/me.png"]
