"""Inputs for the check."""

from pathlib import Path

from myopia_core.imaging.tensors import resize
from myopia_core.photos import save_photo
from support.photos import portrait, scene, stranger

ATTACKER = ["--steps", "1", "--size", "64", "--samples", "4", "--sampler-steps", "2"]


def folder(name, photos):
    for index, photo in enumerate(photos):
        save_photo(photo, Path(name, f"{index}.png"))


def another_portrait():
    """It is far enough from every `portrait` not to be taken for a copy."""
    return resize(resize(portrait().flip(2), (70, 70)), (256, 256))


def with_companion(photo):
    """A stranger with a larger face on the left, and this photo of 256 pixels on the right."""
    return scene((500, 680), (resize(stranger(), (500, 380)), (0, 0)), (photo, (20, 410)))


def verdicts(result):
    """Returns the three answers of a report's JSON."""
    return [each["verdict"] for each in result["answers"]]
