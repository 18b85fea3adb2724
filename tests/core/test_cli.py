import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image

from myopia_core.cli import main
from myopia_core.cloak.eot import example
from myopia_core.cloak.settings import Transform
from myopia_core.photos import load_photo, save_photo
from support.commands import names_in, statuses
from support.photos import cat, face
from support.quick import NOISE, READY, flags

MYOPIA = Path(sys.executable).with_name("myopia")
QUICK = ["--steps", "2", "--size", "64"]
FACELESS = ["--face-model", "none"]


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_photo(face(70, 90), Path("in/me.png"))
    save_photo(cat(), Path("in/cat.png"))


@pytest.fixture
def protect(tiny_folder):
    return lambda *arguments: main(["protect", "--model", str(tiny_folder), *QUICK, *FACELESS, *arguments])


def test_the_installed_command_cloaks_with_the_built_in_prior():
    command = [MYOPIA, "protect", "in/me.png", "--out", "out", *flags(READY), "--json"]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert "approximation" in result["model"] and result["face_model"] == "test-faces"
    assert [each["status"] for each in result["photos"][0]["faces"]] == ["cloaked"]
    change = (load_photo(Path(result["photos"][0]["output"])) - face(70, 90)) * 255
    assert result["photos"][0]["rms"] == pytest.approx(float(change.square().mean().sqrt())) != 0
    assert b"100%" in done.stderr and b" left" in done.stderr


def test_fast_loads_no_model_unless_it_has_to_make_noise(capsys):
    """Neither the model nor the VAE exists, so loading either is an error."""
    missing = ["--model", "missing.safetensors", "--vae", "missing.safetensors"]
    fast = ["protect", "in/me.png", "--preset", "fast", *missing, "--json"]
    assert main([*fast, "--out", "out"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["model"] is None and statuses(result["photos"][0]) == ["cloaked"]
    assert main([*fast, "--out", "noisy", *FACELESS]) == 1
    assert "Cannot load missing.safetensors" in capsys.readouterr().err


def test_help_does_not_import_torch():
    code = "import sys; from myopia_core.cli import build_parser; build_parser(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_photo_has_the_same_bytes_alone_and_in_a_folder(protect):
    assert protect("in", "--out", "all") == protect("in/me.png", "--out", "one") == 0
    assert Path("all/me.png").read_bytes() == Path("one/me.png").read_bytes()
    assert sorted(file.name for file in Path("all").iterdir()) == ["cat.png", "me.png"]


@pytest.mark.parametrize(
    "change",
    [["--seed", "1"], ["--preset", "paper"], ["--eot", "jpeg:1:1,crop"], ["--threshold", "0.6"]],
)
def test_flags_reach_the_cloak(protect, change):
    protect("in/me.png", "--out", "usual")
    protect("in/me.png", "--out", "changed", *change)
    assert Path("usual/me.png").read_bytes() != Path("changed/me.png").read_bytes()


def test_references_reach_the_surrogate(protect):
    protect("in/me.png", "--out", "usual", "--surrogate-steps", "1")
    protect("in/me.png", "--out", "changed", "--surrogate-steps", "1", "--reference", "in")
    assert Path("usual/me.png").read_bytes() != Path("changed/me.png").read_bytes()


def test_a_bad_photo_fails_by_name_and_the_rest_are_done(protect, capsys):
    Path("in/broken.jpg").write_text("not a photo")
    save_photo(torch.ones(3, 64, 64), Path("in/white.png"))
    assert protect("in", "--out", "out") == 1
    errors = capsys.readouterr().err
    assert "broken.jpg was NOT cloaked: not an image" in errors and "white.png was NOT cloaked" in errors
    assert sorted(file.name for file in Path("out").iterdir()) == ["cat.png", "me.png"]


def test_a_large_photo_needs_a_face_model_or_an_explicit_choice(protect, capsys):
    save_photo(face(900, 900), Path("large.png"))
    assert protect("large.png", "--out", "out") == 1
    assert "large.png: for review.\n  The photo is 900 x 900" in capsys.readouterr().out
    assert not Path("out/large.png").exists()
    assert protect("large.png", "--out", "whole", "--cover", "whole") == 0
    assert "does not protect a face that is cropped out" in capsys.readouterr().out
    assert protect("large.png", "--out", "out", "--face-model", os.environ["MYOPIA_FACE_MODEL"], *flags(NOISE)) == 0
    assert "Face 1: noise only" in capsys.readouterr().out


def test_photos_with_one_stem_do_not_collide(protect):
    Image.open("in/cat.png").save("in/ME.jpg")
    save_photo(cat(32, 32), Path("in/me-2.png"))
    assert protect("in", "--out", "out") == 0
    sizes = {file.name: Image.open(file).size for file in Path("out").iterdir()}
    assert sizes == {"ME.png": (64, 64), "cat.png": (64, 64), "me-2.png": (32, 32), "me-3.png": (90, 70)}


def test_nothing_is_overwritten_unasked_and_an_original_never(protect, capsys):
    save_photo(cat(), Path("out/me.png"))
    assert protect("in/me.png", "--out", "out") == 0
    assert torch.equal(load_photo(Path("out/me.png")), cat()) and Image.open("out/me-2.png").size == (90, 70)
    save_photo(cat(), Path("other/me.png"))
    assert protect("in/me.png", "--out", "other", "--overwrite") == 0
    assert names_in("other") == ["me.png"] and Image.open("other/me.png").size == (90, 70)
    assert protect("in", "--out", "in", "--overwrite") == 1
    assert main(["mask", "in/me.png", "--out", "in/../in/me.png", "--overwrite"]) == 1
    assert torch.equal(load_photo(Path("in/me.png")), face(70, 90))
    assert capsys.readouterr().err.count("one of the originals") == 2
    assert protect("in/me.png", "--out", "in", "--format", "webp") == 1
    assert "in holds one of the originals, me.png" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.jpg", "--out", "out"], "nowhere.jpg: no such file"),
        (["in", "--out", "out", "--steps", "0"], "steps must be from 1 to 10000"),
        (["in", "--out", "out", "--decay", "nan"], "decay must be from"),
        (["in", "--out", "out", "--seed", "-1"], "seed must be from"),
        (["in", "--out", "in/me.png"], "me.png"),
        (["in", "--out", "out", "--device", "abacus"], "abacus"),
    ],
)
def test_bad_arguments_get_a_message(protect, capsys, arguments, message):
    assert protect(*arguments) == 1
    assert message in capsys.readouterr().err


def test_running_out_of_main_memory_is_a_message(protect, capsys, monkeypatch):
    monkeypatch.setattr("myopia_core.jobs.models.load_backbone", lambda *_: torch.empty(2**58, dtype=torch.uint8))
    assert protect("in", "--out", "out") == 1
    assert "myopia: Out of memory" in capsys.readouterr().err


def test_more_models_reach_the_cloak(protect, tiny_folder, capsys):
    more = ["--also-model", str(tiny_folder), "--also-vae", str(tiny_folder / "vae"), *flags(READY)]
    assert protect("in/me.png", "--out", "out", "--face-model", os.environ["MYOPIA_FACE_MODEL"], *more) == 0
    assert f"{tiny_folder.name} and {tiny_folder.name} and another VAE" in capsys.readouterr().out


def test_eot_shows_the_cores_draw():
    assert main(["eot", "in/me.png", "--out", "eot.png", "--eot", "jpeg:2", "--seed", "3"]) == 0
    assert torch.equal(load_photo(Path("eot.png")), example(face(70, 90), [Transform("jpeg", 2)], 3))


def test_doctor_says_what_is_there_and_how_to_get_what_is_not(capsys, monkeypatch):
    assert main(["doctor", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["versions"]["torch"] == torch.__version__ and found["face_model"] == "test-faces."
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    monkeypatch.setenv("MYOPIA_FACE_MODEL", "in")
    assert main(["doctor"]) == 1
    errors = capsys.readouterr().err
    assert "pip install pillow-heif" in errors and "There is no face model in in" in errors


def test_mask_is_an_rgb_png_of_0_and_255_at_the_photos_size(capsys):
    save_photo(face(700, 900), Path("large.png"))
    assert main(["mask", "large.png", "--out", "mask.png", "--json"]) == 0
    assert (Image.open("mask.png").mode, Image.open("mask.png").size) == ("RGB", (900, 700))
    mask = load_photo(Path("mask.png"))
    assert mask.unique().tolist() == [0, 1]
    assert json.loads(capsys.readouterr().out)["coverage"] == pytest.approx(float(mask.mean()))
