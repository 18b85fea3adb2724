"""The commands that are the check's steps, for use with other trainers."""

import json
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from myopia_core.cli import main
from myopia_core.imaging.tensors import resize
from myopia_core.photos import load_photo
from support.checks import ATTACKER, folder, with_companion
from support.commands import names_in
from support.faces import embeddings_in, faces_in
from support.photos import cat, portrait, stranger, tilted


@pytest.fixture(autouse=True)
def photos(myopia):
    folder("reference", [portrait()])
    folder("others", [stranger(index % 3) for index in range(6)] + [cat()] * 2)


def test_score(myopia):
    result = myopia("score", "others", "--reference", "reference", "--sheet", "sheet.png")
    assert result["ism"] < 0.15 and result["fdfr"] == 0.25
    assert result["ism_interval"][0] < result["ism"] < result["ism_interval"][1]
    assert result["images"][-1] == {"file": str(Path("others/7.png")), "similarity": None, "faces": 0}
    assert Image.open("sheet.png").width > 1000


def test_score_with_a_missing_model_fails_and_reports_no_score(capsys):
    assert main(["score", "others", "--reference", "reference", "--face-model", "nowhere", "--json"]) == 1
    printed = capsys.readouterr()
    assert "no face model in nowhere" in printed.err and not printed.out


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


def test_a_report_says_how_each_probe_was_made_and_refuses_unlike_ones(myopia, tiny_folder):
    myopia("launder", "others", "--out", "washed", "--preset", "none", "--jpeg", "40")
    for name, source, more in (("a", "others", []), ("b", "washed", ["--seed", 5]), ("c", "washed", ["--rank", 2])):
        myopia("probe", source, "--model", tiny_folder, "--out", name, *ATTACKER, "--samples", 1, *more)
    result = myopia("report", "a", "b", "--reference", "reference", "--out", "out")
    made = result["training"]["cloaked"]
    assert (made["model"], made["seed"], made["laundering"]) == (tiny_folder.name, 5, "jpeg 40")
    assert "a dslr portrait of sks person" in Path("out/report.html").read_text()
    assert "differ in rank" in myopia.refusal("report", "a", "c", "--reference", "reference", "--out", "other")
    Path("c/loss.json").write_text(json.dumps({"loss": [1], "training": {"settings": 3}}))
    assert "loss.json must hold" in myopia.refusal("report", "a", "c", "--reference", "reference", "--out", "other")


def test_crop_cuts_the_persons_head_upright_and_names_a_photo_without_them(myopia, face_model):
    folder("album", [with_companion(portrait(2)), tilted(portrait(3), 90), tilted(portrait(1), 180), stranger()])
    result = myopia("crop", "album", "--reference", "reference", "--out", "heads", code=1)
    assert names_in("heads") == ["0.png", "1.png", "2.png"] and "3.png was NOT cropped" in myopia.errors
    [person] = embeddings_in(face_model, portrait())
    for photo in result["photos"]:
        head = load_photo(Path(photo["output"]))
        [found] = faces_in(face_model, head)
        assert head.shape[1] == head.shape[2] and 0.45 < found.side / head.shape[1] < 0.65 and abs(found.tilt) < 20
        assert embeddings_in(face_model, head)[0] @ person > 0.8
    assert "already exists" in myopia.refusal("crop", "album", "--reference", "reference", "--out", "heads")


def test_crop_finds_a_face_that_is_no_longer_recognised_by_its_original(myopia):
    original = with_companion(portrait(2))
    changed = original.clone()
    changed[:, 90:190, 500:580] = resize(stranger()[:, 55:155, 40:120], (100, 80))
    folder("clean", [original])
    folder("changed", [changed])
    myopia("crop", "changed", "--reference", "reference", "--out", "heads", code=1)
    assert "give its original" in myopia.errors
    myopia("crop", "changed", "--reference", "reference", "--out", "heads", "--originals", "clean")
    myopia("crop", "clean", "--reference", "reference", "--out", "plain")
    first, second = (load_photo(Path(each, "0.png")) for each in ("heads", "plain"))
    assert torch.equal(first[:, :10], second[:, :10]) and not torch.equal(first, second)
