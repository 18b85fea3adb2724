"""The demo, the README's commands and the manual's Python example, run as they are written on a fresh install."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from PIL import Image

from myopia_core.cli import build_parser, main
from myopia_core.cloak.settings import DEFAULT_PRESET, PRESETS
from myopia_core.imaging.tensors import to_pil
from support import ROOT
from support.commands import names_in
from support.model_zoo import fresh_install
from support.photos import portrait
from support.pipelines import tiny_backbone
from support.quick import READY, WEAK

# There are only two recognisers to serve as three packs, so the check finds none of them independent.
SHORT_ATTACK = [
    "--steps",
    "1",
    "--size",
    "64",
    "--samples",
    "1",
    "--sampler-steps",
    "1",
    "--anyway",
    "--launder",
    "none",
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def zoo(tmp_path, monkeypatch):
    """The default preset is made cheap, and the default face model comes from the test's own server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(PRESETS, DEFAULT_PRESET, PRESETS["fast"].changed(READY))
    with fresh_install(tmp_path / "home") as server:
        yield server


@pytest.fixture
def demo(monkeypatch, capsys):
    """Runs the script that `make demo` names, and returns its exit code and what it printed."""

    def run():
        script, sheet = re.search(r"^demo:.*\n\t\S+python (\S+) (\S+)", (ROOT / "Makefile").read_text(), re.M).groups()
        monkeypatch.setattr(sys, "argv", [script, sheet])
        monkeypatch.setattr(sys, "path", list(sys.path))
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(str(ROOT / script), run_name="__main__")
        assert Image.open(sheet).width > 900
        return ending.value.code, capsys.readouterr().out

    return run


@pytest.fixture
def tiny_prior(monkeypatch):
    """The real VAE takes most of the demo's time, so only one test runs it."""
    monkeypatch.setattr("myopia_core.backbone.loading.load_backbone", lambda *_: tiny_backbone())


def test_the_demo_cloaks_with_the_default_face_model(demo):
    code, printed = demo()
    assert code == 0 and "Face 1: cloaked" in printed and "'buffalo_l'" in printed and "TEST" not in printed


def test_without_the_download_the_demo_is_a_test_and_its_pack_touches_no_other_photo(demo, tiny_prior, zoo, capsys):
    zoo.state = "down"
    code, printed = demo()
    assert code == 0 and "Face 1: cloaked" in printed and "'test-faces'" in printed and "TEST" in printed
    to_pil(portrait()).save("me.jpg")
    assert main(["protect", "me.jpg", "--out", "cloaked"]) == 1
    assert "Cannot download the face model" in capsys.readouterr().err and names_in("cloaked") == []


def test_the_demo_fails_when_the_face_is_still_recognised(demo, tiny_prior, monkeypatch):
    monkeypatch.setitem(PRESETS, DEFAULT_PRESET, PRESETS["fast"].changed(WEAK))
    code, printed = demo()
    assert code == 1 and "weakly cloaked" in printed


def test_the_readmes_commands(tiny_folder, capsys):
    """The tiny model stands in for the checkpoint, and the attacker's training is cut short."""
    Path("my-photos").mkdir()
    to_pil(portrait()).save("my-photos/a.jpg")
    to_pil(portrait(2).flip(2)).resize((90, 90)).resize((256, 256)).save("my-photos/b.jpg")
    lines = [line for block in blocks("README.md", "sh") for line in block.splitlines() if line.startswith("myopia ")]
    for _, *arguments in (shlex.split(line, comments=True) for line in lines):
        arguments = [str(tiny_folder) if each.endswith(".safetensors") else each for each in arguments]
        assert main(arguments + SHORT_ATTACK * (arguments[0] == "check")) == 0, capsys.readouterr()
    assert capsys.readouterr().out.count("Face 1: cloaked") == 2
    assert names_in("cloaked") == ["a.png", "b.png"] and "report.html" in names_in("report")


def test_the_python_example(capsys):
    to_pil(portrait()).save("me.jpg")
    [example] = blocks("docs/development.md", "python")
    exec(example, {})
    assert "Face 1: cloaked" in capsys.readouterr().out and Image.open("cloaked.png").size == (256, 256)


def test_the_face_model_can_be_imported_from_where_the_first_release_had_it():
    from myopia_core.faces.model import FaceModel
    from myopia_core.score import faces

    assert faces.FaceModel is FaceModel


def test_the_manual_names_only_flags_that_exist():
    [commands] = (each.choices for each in build_parser()._actions if each.dest == "command")
    known = set(re.findall(r"--[a-z-]+", " ".join(each.format_usage() for each in commands.values())))
    for page in ("docs/cli.md", "docs/photos.md", "docs/check.md", "docs/marks.md", "CHANGELOG.md"):
        text = re.sub(r"(torchrun|accelerate) .*? -m ", "", (ROOT / page).read_text("utf-8"))
        assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text)) - {"--help"} <= known, page
