"""Albums as people have them: nested, mixed with other files, and with a bad photo among the good."""

import struct
from pathlib import Path

import pytest
import torch
from PIL import Image, PngImagePlugin

from myopia_core.imaging.decoding import decode
from myopia_core.imaging.tensors import to_pil
from myopia_core.photos import save_photo
from support.commands import names_in
from support.photos import face
from support.quick import NOISE, flags

NOISE_ALONE = [*flags(NOISE), "--face-model", "none"]
PROTECT = ["protect", "in", "--out", "out", *NOISE_ALONE]


@pytest.fixture(autouse=True)
def photos(myopia):
    save_photo(face(), Path("in/good.png"))


def test_folders_are_mirrored_photos_are_known_by_content_and_the_rest_is_named(myopia):
    Path("in/2024/June").mkdir(parents=True)
    for name in ("2024/June/good.jpg", "no_extension", "post.jpg_large"):
        to_pil(face()).save(Path("in", name), "JPEG")
    Path("in/2024/clip.MOV").write_bytes(b"\0\0\0\x14ftypqt  \0\0\0\0qt  ")
    Path("in/good.png.json").write_text("{}")
    printed = myopia.text(*PROTECT)
    assert names_in("out") == ["2024/June/good.png", "good.png", "no_extension.png", "post.png"]
    assert "2024/clip.MOV was left: it is a video, and the faces in it stay uncloaked." in printed
    assert "good.png.json was left: it is not a photo." in printed


def test_results_inside_the_album_are_not_taken_for_photos(myopia):
    for _ in range(2):
        result = myopia("protect", "in", "--out", "in/cloaked", *NOISE_ALONE)
        assert [Path(each["source"]).name for each in result["photos"]] == ["good.png"]
    assert names_in("in/cloaked") == ["good.png"]


def test_broken_metadata_never_costs_an_intact_picture(myopia):
    picture = to_pil(face(64, 80))
    turned = struct.pack("<HHI4s", 274, 3, 1, b"\6\0\0\0")
    resolution_as_text = struct.pack("<HHI4s", 282, 2, 3, b"72\0\0")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + turned + resolution_as_text + b"\0" * 4
    picture.rotate(90, expand=True).save("in/mistyped.jpg", exif=exif)
    text = PngImagePlugin.PngInfo()
    text.add_text("workflow", "x" * 2_000_000, zip=True)
    picture.save("in/long_text.png", pnginfo=text)
    picture.save("in/nonsense.webp", exif=b"Exif\0\0nonsense!")
    picture.save("in/profile.jpg", icc_profile=b"junk" * 40)
    myopia(*PROTECT, "--keep-credits")
    for name in ("mistyped", "long_text", "nonsense", "profile"):
        assert (decode(Path(f"out/{name}.png")).pixels - face(64, 80)).abs().mean() < 0.05


def test_names_that_are_too_long_are_shortened_and_kept_apart(myopia):
    for suffix, side in ((".jpg", 70), (".bmp", 80)):
        to_pil(face(side, side)).save(Path("in", "é" * 125 + suffix))
    myopia(*PROTECT)
    assert sorted(Image.open(each).width for each in Path("out").iterdir()) == [64, 70, 80]


def test_a_photo_that_runs_out_of_memory_costs_only_itself(myopia, monkeypatch):
    def greedy(file):
        return torch.empty(2**58, dtype=torch.uint8) if file.name == "big.png" else decode(file)

    save_photo(face(), Path("in/big.png"))
    monkeypatch.setattr("myopia_core.jobs.sources.decode", greedy)
    assert myopia(*PROTECT, code=1)["summary"].endswith("1 failed.")
    assert "big.png was NOT cloaked: Out of memory" in myopia.errors and names_in("out") == ["good.png"]
