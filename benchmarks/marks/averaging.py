"""Tries to remove and forge the mark with no key, from many photos that carry one key and id.

The first half of the photos gives an estimate of the mark, and each of the others is then attacked with it.
"""

import argparse
from collections.abc import Callable, Sequence

import torch
from methods import key_and_id
from torch import Tensor, fft

from myopia_core.imaging.blur import blur
from myopia_core.imaging.tensors import resize, to_levels
from myopia_core.marks.photo.embedding import mark_for, with_change
from myopia_core.marks.photo.features import Whitener, cells_of, lightness
from myopia_core.marks.photo.mark import Marker
from myopia_core.marks.photo.pattern import TURNS, Pattern, Placement, folded, grid_of
from myopia_core.photos import load_photos

SIZE = 512, 512  # Photos of one size are the easiest to average.
LEVELS = 3.2  # RMS, which is 38 dB.
#: Takes a photo, and +1 to forge a mark in it or -1 to remove one.
Attack = Callable[[Tensor, int], Tensor]


def by_averaging(marked: Sequence[Tensor]) -> Attack:
    average = torch.stack([lightness(each) for each in marked]).mean(0)
    detail = average - blur(average, 10)
    return lambda photo, sign: with_change(photo, sign * LEVELS * detail / detail.std())


class Estimate(Pattern):
    """A pattern that was read off photos, in place of a key's."""

    def __init__(self, tile: Tensor, sign: int = 1) -> None:
        self.pilot, self._sign = tile, sign
        self._spectra = fft.rfft2(torch.stack([Placement(turn, 0, 0).of(tile) for turn in range(TURNS)])).conj()

    def message(self, id: int) -> Tensor:
        """With the pilot, it adds up to the estimate or to its negative."""
        return (2 * self._sign - 1) * self.pilot


def by_aligning(marked: Sequence[Tensor]) -> Attack:
    """This attacker uses our code to line the marks up before averaging, and to apply the result."""
    grid = grid_of(SIZE)
    total, *rest = (folded(Whitener(grid)(cells_of(lightness(each), grid))[1]) for each in marked)
    for tile in rest:
        total = total + Estimate(tile).best_placement(total)[1].of(tile)
    return lambda photo, sign: with_change(photo, mark_for(photo, Estimate(total, sign), 0))


def run(args: argparse.Namespace) -> None:
    marker = Marker(*key_and_id("averaging"))
    photos = [to_levels(resize(each[:3], SIZE)) for each in load_photos(args.photos)]
    marked, half = [marker(each) for each in photos], len(photos) // 2
    attacks = {
        f"The average of {half}": by_averaging(marked[:half]),
        f"{half}, aligned with our code": by_aligning(marked[:half]),
        "One, read with our code": by_aligning(marked[:1]),
    }
    for name, attack in attacks.items():
        removed = sum(not marker.read(attack(each, -1)).found for each in marked[half:])
        forged = sum(marker.read(attack(each, 1)).found for each in photos[half:])
        print(f"{name}: removed from {removed} and forged in {forged} of {len(photos) - half}", flush=True)
