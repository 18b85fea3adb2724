"""The checker's commands, with the real face models."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from myopia_core.cli import main
from myopia_core.errors import MyopiaError
from myopia_core.faces.model import FaceModel
from myopia_core.imaging.tensors import quantise
from myopia_core.jobs.evidence import split_photos
from myopia_core.photos import load_photo, save_photo
from myopia_core.probe.probe import probe
from myopia_core.report.findings import Evidence, Run, assess
from myopia_core.report.page import page
from myopia_core.score.identity import Person
from support.photos import cat, face, portrait, stranger
from support.weights import another_pack

ATTACKER = ["--steps", "1", "--size", "64", "--samples", "4", "--sampler-steps", "2"]


def cloaked(photo):
    return quantise(photo + torch.randn(photo.shape, generator=torch.Generator().manual_seed(0)) * 8 / 255)


def folder(name, photos):
    for index, photo in enumerate(photos):
        save_photo(photo, Path(name, f"{index}.png"))


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder("reference", [portrait()])
    folder("her", [portrait(variant) for variant in range(-4, 4)])
    folder("others", [stranger(index % 3) for index in range(6)] + [cat()] * 2)


@pytest.fixture
def myopia(capsys):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return run


def test_photos_are_paired_by_content_and_references_are_kept_from_training():
    clean = [portrait(), stranger(0), stranger(1), cat()]
    split = split_photos(clean, [cloaked(each) for each in reversed(clean)])
    assert [*split.clean, *split.references] == clean and len(split.references) == 1
    assert all(torch.equal(cloaked(a), b) for a, b in zip(split.clean, split.cloaked, strict=True))
    assert list(split_photos(clean, clean[1:3]).references) == [clean[0], clean[3]]
    assert list(split_photos(clean, clean, [face()]).clean) == clean
    with pytest.raises(MyopiaError, match="Cloaked photo 2 has no original"):
        split_photos(clean[:3], [clean[0], cat()])
    with pytest.raises(MyopiaError, match="One photo cannot"):
        split_photos(clean[:1], clean[:1])


def test_score(myopia):
    result = myopia("score", "others", "--reference", "reference", "--sheet", "sheet.png")
    assert result["ism"] < 0.15 and result["fdfr"] == 0.25
    assert result["ism_interval"][0] < result["ism"] < result["ism_interval"][1]
    assert result["images"][-1] == {"file": str(Path("others/7.png")), "similarity": None, "faces": 0}
    assert Image.open("sheet.png").width > 1000


def test_score_with_a_missing_model_fails_and_reports_no_score(capsys):
    assert main(["score", "her", "--reference", "reference", "--face-model", "nowhere", "--json"]) == 1
    printed = capsys.readouterr()
    assert "no face model in nowhere" in printed.err and not printed.out


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        (["her", "her"], "not protected"),
        (["her", "others", "--untrained", "others", "--optimised-against", "another"], "protected"),
        (["her", "others"], "inconclusive"),  # by default, the one face model is also the one that protect used
        (["her", "others", "--laundered", "her"], "not protected"),
        (["others", "others"], "inconclusive"),
    ],
)
def test_report_on_samples_from_elsewhere(myopia, arguments, verdict):
    another_pack(Path("another"))
    assert myopia("report", *arguments, "--reference", "reference", "--out", "out")["verdict"] == verdict
    assert json.loads(Path("out/report.json").read_text())["verdict"] == verdict
    assert f">{verdict}</h1>" in Path("out/report.html").read_text()
    assert Image.open("out/report.png").info == {}


def test_an_open_question_between_weakened_and_not_protected_still_gets_plain_advice(myopia):
    folder("mostly her", [portrait(variant) for variant in range(-4, 3)] + [stranger()])
    result = myopia("report", "her", "mostly her", "--reference", "reference", "--out", "out")
    assert result["verdict"] == "inconclusive" and "at best weakens" in result["advice"]


def test_a_recogniser_that_protect_used_is_known_under_any_name_and_cannot_alone_protect(myopia):
    shutil.copytree(os.environ["MYOPIA_FACE_MODEL"], "renamed")
    result = myopia(
        "report", "her", "others", "--reference", "reference", "--out", "out", "--optimised-against", "renamed"
    )
    [recogniser] = result["recognisers"]
    assert (recogniser["judgements"]["cloaked"]["verdict"], recogniser["independent"]) == ("protected", False)
    assert result["verdict"] == "inconclusive" and "not independent" in Path("out/report.html").read_text()


@pytest.mark.parametrize(("photo", "independent"), [(cloaked(portrait()), True), (stranger(), False)])
def test_unless_told_the_first_recogniser_is_independent_only_if_the_photos_do_not_fool_it(
    face_model, photo, independent
):
    people = [Person(each, [portrait(1)]) for each in (face_model, FaceModel(another_pack(Path("another"))))]
    report = assess(Evidence({}, {"clean": [portrait()], "cloaked": [photo]}), people)
    assert [each.independent for each in report.findings] == [independent, True]


def test_the_page_is_self_contained_and_keeps_text_as_text(face_model):
    runs = {"clean": Run([portrait()], [1.0, 0.5]), "cloaked": Run([cat()], [0.3])}
    html = page(assess(Evidence(runs, conditions=['<script src="x">']), [Person(face_model, [portrait()])]))
    assert "&lt;script src=&#34;x&#34;&gt;" in html and "<script" not in html
    assert re.findall(r'(?:src|href)="(.{11})', html) == ["data:image/"] * 4


def test_probe_writes_samples_loss_and_lora_and_leaves_no_stale_sample(myopia, tiny_folder):
    command = ["probe", "reference", "--model", tiny_folder, "--out", "out", *ATTACKER]
    result = myopia(*command)
    assert [load_photo(Path(each)).shape for each in result["samples"]] == [(3, 64, 64)] * 8
    assert any(key.startswith("lora_te_") for key in load_file(result["lora"]))
    assert main([*map(str, command)]) == 1
    myopia(*command, "--overwrite", "--method", "textual_inversion", "--prompts", "sks")
    assert sorted(each.name for each in Path("out").iterdir()) == ["loss.json", *(f"sample_000{n}.png" for n in "1234")]


def test_launder_exports_a_training_folder(myopia, tiny_folder):
    caption = "写真 of <sks> & $(you)"
    myopia("launder", "reference", "--out", "out", "--caption", caption, "--crop", "0")
    assert Path("out/0.txt").read_text("utf-8") == caption + "\n" and Image.open("out/0.png").size == (230, 230)
    assert main(["launder", "reference", "--out", "hard", "--preset", "determined"]) == 1
    assert myopia("launder", "reference", "--out", "hard", "--preset", "determined", "--model", tiny_folder)["photos"]


def test_a_one_step_check_is_inconclusive_and_its_runs_share_their_seeds(myopia, tiny_folder):
    folder("clean", [stranger(), portrait()])
    folder("copy", [stranger()])
    result = myopia("check", "clean", "copy", "--model", tiny_folder, "--out", "out", *ATTACKER)
    [recogniser] = result["recognisers"]
    assert result["verdict"] == "inconclusive" and "did not learn" in recogniser["judgements"]["cloaked"]["reason"]
    assert list(recogniser["runs"]) == ["untrained", "clean", "cloaked", "laundered"]
    assert result["visibility"] == {"ssim": 1} and len(result["not_tested"]) > 3
    clean, copy, laundered = (
        Path(f"out/{n}-samples/sample_0008.png").read_bytes() for n in list(recogniser["runs"])[1:]
    )
    assert clean == copy != laundered
    again = myopia("report", "out/clean-samples", "out/cloaked-samples", "--reference", "reference", "--out", "again")
    assert again["recognisers"][0]["runs"]["clean"] == recogniser["runs"]["clean"]


def test_a_second_check_trains_only_on_what_changed(myopia, tiny_folder, monkeypatch):
    trained = []
    monkeypatch.setattr(
        "myopia_core.jobs.evidence.probe", lambda *args, **more: trained.append(1) or probe(*args, **more)
    )
    folder("clean", [stranger(), portrait()])

    def check(out, photo, *flags):
        folder("cloaked", [photo])
        trained.clear()
        result = myopia("check", "clean", "cloaked", "--model", tiny_folder, "--out", out, *ATTACKER, *flags)
        return len(trained), result["recognisers"][0]["runs"]["clean"], Path(out, "clean-samples/loss.json").read_text()

    first = check("first", cloaked(stranger()), "--seed", 77)
    assert check("second", cloaked(cloaked(stranger())), "--seed", 77) == (2, *first[1:]) and first[0] == 3
    save_photo(cat(), Path("second/clean-samples/sample_0001.png"))
    assert check("second", cloaked(cloaked(stranger())), "--seed", 77, "--overwrite") == (1, *first[1:])
    assert check("third", cloaked(stranger()), "--seed", 78, "--launder", "none")[0] == 2


def test_no_report_goes_into_the_folder_of_cloaked_photos(capsys):
    assert main(["check", "reference", "her", "--quick", "--out", "her"]) == 1
    assert main(["report", "her", "her", "--reference", "her", "--photos", "reference", "her", "--out", "her"]) == 1
    assert capsys.readouterr().err.count("holds cloaked photos") == 2


def test_check_refuses_training_photos_as_references_before_it_loads_a_model(capsys):
    assert main(["check", "reference", "reference", "--reference", "her", "--model", "unused", "--out", "out"]) == 1
    assert "a training photo" in capsys.readouterr().err


def test_the_quick_check_sees_the_face_through_the_real_vae_and_claims_no_protection(myopia, monkeypatch):
    monkeypatch.setattr("myopia_core.backbone.prior.PriorBackbone.native_size", 256)
    folder("cloaked", [cloaked(portrait())])
    result = myopia("check", "reference", "cloaked", "--quick", "--out", "out")
    likeness = {name: each["ism"] for name, each in result["recognisers"][0]["photos"].items()}
    assert likeness["clean"] > likeness["cloaked"] > likeness["cloaked_round_trip"] > 0.5
    assert result["verdict"] == "inconclusive" and "No attacker was trained" in result["advice"]
