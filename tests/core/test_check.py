"""Whom the check scores and what it answers, with real face models and real cloaks."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image

from myopia_core.cli import main
from myopia_core.imaging.tensors import resize
from myopia_core.photos import load_photo, save_photo
from myopia_core.probe.launder import launder
from myopia_core.probe.settings import LaunderSettings
from support.checks import another_portrait, folder, verdicts, with_companion
from support.photos import cat, portrait, stranger, tilted
from support.pipelines import tiny_backbone
from support.quick import READY, flags
from support.weights import face_pack, second_pack

BOTH = ["--face-model", face_pack(), "--face-model", second_pack()]


@pytest.fixture(scope="module")
def made(tmp_path_factory, tiny_folder):
    """Her photos under `clean`, and as Protect wrote them against each set of recognisers."""
    root = tmp_path_factory.mktemp("cloaks")
    folder(root / "clean", [portrait(2), portrait(-3)])
    folder(root / "party", [with_companion(portrait(2))])
    runs = {
        "cloaked": ["clean", "--face-model", face_pack(), "--strength", 3, "--identity-ratio", 30],
        "fooling both": ["clean", "--face-model", f"{face_pack()}+{second_pack()}", "--identity-ratio", 24],
        "companion": ["party", "--exclude", 2],
        "her alone": ["party", "--exclude", 1],
    }
    for name, (source, *more) in runs.items():
        arguments = ["protect", root / source, "--out", root / name, "--model", tiny_folder, *flags(READY), *more]
        assert main([*map(str, arguments)]) == 0
    return root


@pytest.fixture(autouse=True)
def photos(myopia, made, monkeypatch):
    """The copies are not where Protect put them. The quick check's VAE is a tiny one."""
    shutil.copytree(made, ".", dirs_exist_ok=True)
    folder("reference", [another_portrait()])
    monkeypatch.setattr("myopia_core.jobs.check_files.load_model", lambda _: tiny_backbone())


def quick(myopia, clean, cloaked, *more):
    return myopia("check", clean, cloaked, "--quick", "--out", "out", "--overwrite", *more)


def memorised(name, source):
    """The samples of a model that has learned its photos by heart, as the lab model does."""
    photos = [load_photo(each) for each in sorted(Path(source).iterdir())]
    changes = [LaunderSettings(resize=scale, jpeg=90, crop=0.05) for scale in (0.8, 0.85, 0.9, 0.95)]
    folder(name, [launder(photo, each) for photo in photos for each in changes])
    return name


def test_the_quick_check_tells_a_good_cloak_from_none_and_says_so_first(myopia):
    for cloaked, verdict in (("fooling both", "protected"), ("clean", "not protected")):
        result = quick(myopia, "clean", cloaked, *BOTH, "--reference", "reference")
        assert verdicts(result) == [verdict, "not tested", "not tested"] and result["verdict"] == verdict
        assert [(each["name"], each["verdict"]) for each in result["photos"]] == [
            ("0.png", verdict),
            ("1.png", verdict),
        ]
    text = myopia.text("check", "clean", "clean", "--quick", "--out", "words")
    assert text.startswith("Tools that need one photo: not protected.") and "0.png: RECOGNISED" in text


def test_one_recognisable_photo_fails_the_album_and_is_named(myopia):
    shutil.copy("clean/1.png", "fooling both/1.png")
    [answer, *_] = quick(myopia, "clean", "fooling both")["answers"]
    assert answer["verdict"] == "not protected" and "1 of the 2 photos" in answer["headline"]
    assert [each.split(":")[0] for each in answer["reasons"][1:]] == ["1.png"]


@pytest.mark.parametrize("degrees", [0, 90, 180])
def test_it_scores_the_person_and_not_a_larger_companion_at_any_turn(myopia, degrees):
    for name in ("party", "companion", "her alone"):
        save_photo(tilted(load_photo(Path(name, "0.png")), degrees), Path(f"{name}.png"))
    results = [quick(myopia, "party.png", f"{each}.png", "--reference", "reference") for each in ("party", "companion")]
    assert results[0]["photos"][0]["likeness"] == pytest.approx(results[1]["photos"][0]["likeness"], abs=0.01)
    assert results[1]["verdict"] == "not protected"
    assert quick(myopia, "party.png", "her alone.png", "--reference", "reference")["verdict"] == "protected"


def test_without_references_every_face_counts(myopia):
    for cloaked in ("companion", "her alone"):
        [answer, *_] = quick(myopia, "party", cloaked)["answers"]
        assert answer["verdict"] == "not protected" and "give references" in answer["next_step"]


def test_references_of_someone_else_give_no_report(myopia):
    folder("someone", [stranger(1)])
    message = myopia.refusal("check", "clean", "cloaked", "--quick", "--out", "out", "--reference", "someone")
    assert "is in none of the clean photos" in message and not Path("out/report.json").exists()


def test_a_photo_without_the_person_is_named_and_not_counted_as_protected(myopia):
    for name in ("clean", "fooling both"):
        save_photo(stranger(1), Path(name, "him.png"))
    result = quick(myopia, "clean", "fooling both", "--reference", "reference")
    assert [each["verdict"] for each in result["photos"]] == ["protected", "protected", "not tested"]
    assert "any of the 2 photos" in result["advice"]


def test_photos_are_paired_by_content_at_any_size_and_a_shifted_copy_is_refused(myopia):
    small = [resize(load_photo(Path(f"clean/{index}.png")), (200, 200)) for index in (1, 0)]
    folder("renamed", small)
    pairs = [(each["original"], each["name"]) for each in quick(myopia, "clean", "renamed")["photos"]]
    assert pairs == [("0.png", "1.png"), ("1.png", "0.png")]
    folder("stray", [portrait(2), cat()])
    assert "no original among the clean photos for 1.png" in myopia.refusal(
        "check", "clean", "stray", "--quick", "--out", "a"
    )
    wide = torch.full((3, 256, 1600), 0.5)
    wide[:, 64:192, 100:228] = resize(portrait(), (128, 128))
    folder("wide", [wide])
    folder("shifted", [wide.roll(40, 2)])
    assert "is not where it is in" in myopia.refusal("check", "wide", "shifted", "--quick", "--out", "b")


def test_a_model_that_recognisers_do_not_take_for_her_is_not_allowed_to_hide_that_it_draws_the_post(myopia):
    samples = memorised("of clean", "clean"), memorised("of cloaked", "cloaked")
    result = myopia(
        "report", *samples, "--photos", "clean", "cloaked", "--reference", "reference", "--out", "out", *BOTH
    )
    used, unseen = result["recognisers"]
    assert (used["independent"], unseen["independent"]) == (False, True)
    assert used["judgements"]["cloaked"]["ratio"] < unseen["judgements"]["cloaked"]["ratio"]
    assert verdicts(result)[1:] == ["protected", "not protected"], unseen["judgements"]
    page = Path("out/report.html").read_text()
    assert page.index("People who know you will know it") < page.index("<img") < page.index("ISM")
    assert "People who know you will know it" in result["advice"]
    assert json.loads(Path("out/report.json").read_text()).keys() >= {
        *("format", "verdict", "advice", "bands", "recognisers", "visibility", "conditions", "not_tested", "losses")
    }
    assert Image.open("out/report.png").info == {}


def test_recognisers_that_the_cloak_used_cannot_alone_protect(myopia):
    samples = memorised("of clean", "clean"), memorised("of cloaked", "fooling both")
    photos = ["--photos", "clean", "fooling both"]
    result = myopia("report", *samples, *photos, "--reference", "reference", "--out", "out", *BOTH)
    assert [each["judgements"]["cloaked"]["verdict"] for each in result["recognisers"]] == ["protected"] * 2
    assert result["verdict"] == "inconclusive" and "that Protect did not use" in result["answers"][1]["next_step"]


def test_clean_against_clean_is_not_protected_and_no_photos_leave_two_questions_open(myopia):
    samples = memorised("of clean", "clean")
    result = myopia("report", samples, samples, "--reference", "reference", "--out", "out")
    assert verdicts(result) == ["not tested", "not protected", "not tested"]


def test_an_open_question_that_is_surely_no_protection_says_so(myopia):
    samples = memorised("of clean", "clean"), memorised("mostly her", "clean")
    save_photo(stranger(), Path("mostly her/0.png"))
    result = myopia("report", *samples, "--reference", "reference", "--out", "out")
    assert result["verdict"] == "inconclusive" and result["answers"][1]["outcome"] == "at best weakened"


def test_laundering_is_not_credited_to_the_cloak(myopia):
    """This laundering destroys the face, cloaked or not."""
    samples = memorised("of clean", "clean"), memorised("of cloaked", "cloaked")
    folder("wrecked", [launder(portrait(index), LaunderSettings(blur=12)) for index in range(4)] * 2)
    for baseline, reason in (([], "laundering alone"), (["--clean-laundered", "wrecked"], "did not learn")):
        more = ["--laundered", "wrecked", *baseline, "--out", "out", "--overwrite"]
        result = myopia("report", *samples, "--reference", "reference", *more)
        judgement = result["recognisers"][0]["judgements"]["laundered"]
        assert judgement["verdict"] == "inconclusive" and reason in judgement["reason"]


def test_the_pages_stand_alone_and_the_clients_has_hashes_and_no_face(myopia):
    Path("cloaked/0.png").rename(name := "cloaked/<script>.png")
    Path("clean/0.png").rename("clean/private name.png")
    quick(myopia, "clean", "cloaked")
    private, client = (Path("out", each).read_text() for each in ("report.html", "client.html"))
    for page in (private, client):
        assert "&lt;script&gt;.png" in page and "<script" not in page
    assert set(re.findall(r'(?:src|href)="(.{11})', private)) == {"data:image/"} and "private name" in private
    assert hashlib.sha256(Path(name).read_bytes()).hexdigest() in client and "not recognised" in client
    assert "<img" not in client and "base64" not in client and "private name" not in client


def test_no_report_goes_into_the_folder_of_cloaked_photos(myopia):
    assert "holds cloaked photos" in myopia.refusal("check", "clean", "cloaked", "--quick", "--out", "cloaked")
    samples = "clean", "clean", "--reference", "reference"
    assert "holds cloaked photos" in myopia.refusal(
        "report", *samples, "--photos", "clean", "cloaked", "--out", "cloaked"
    )


def test_the_quick_check_sees_the_face_through_the_real_vae(myopia, monkeypatch, prior):
    monkeypatch.setattr("myopia_core.jobs.check_files.load_model", lambda _: prior)
    photos = quick(myopia, "clean/0.png", "cloaked/0.png")["recognisers"][0]["photos"]
    assert photos["clean_round_trip"]["ism"] > 0.7 and photos["cloaked_round_trip"]["ism"] < 0.5
