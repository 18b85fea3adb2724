"""Traces unmarked photos with many keys, by the whole search."""

import argparse

from methods import key_and_id

from myopia_core.imaging.tensors import shrunk_levels
from myopia_core.marks.photo.features import LONGEST_COPY
from myopia_core.marks.photo.mark import Tracer
from myopia_core.photos import load_photos


def run(args: argparse.Namespace) -> None:
    photos = (shrunk_levels(each, LONGEST_COPY) for each in load_photos(args.photos))
    chances = [
        Tracer(key_and_id(f"{index} {number}")[0])(photo).p
        for index, photo in enumerate(photos)
        for number in range(args.keys)
    ]
    print(f"{len(chances)} pairs. The smallest p is {min(chances):.2g}.")
    for level in (0.01, 0.1, 0.5):
        print(f"{sum(each <= level for each in chances)} are at or under {level}.")
