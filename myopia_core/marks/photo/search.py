"""Looking for a mark in a picture that may have been repainted, cropped, resized, stretched, mirrored or turned."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from torch import Tensor, fft

from ...imaging.tensors import Size, pixels_in, resize, size_of
from ..detector import FALSE_ALARM, Finding, chance
from .features import Whitener, cells_of
from .pattern import PLACEMENTS, TILE, Pattern, Placement, folded, grid_of

ZOOMS = 0.5, 1.25  # The picture's side over the marked photo's: from a quarter of its area, to all of it in a frame.
STRETCH = 1.8  # As from 16:9 to a square.
PARTS = (0, 0, 0.5, 1), (0, 0, 1, 0.5), (0.15, 0.15, 0.85, 0.85)  # The left, upper and inner half.
GRID_STEP = 1.5  # cells, along the longer side
RUN = 16  # This many neighbouring grids share one whitening.
NUDGES = list(product((-1, 0, 1), repeat=2))  # Of the best grid, in cells, and of the best place, in thirds of a cell.


@dataclass(frozen=True)
class Match:
    """The best place of the pilot in some features."""

    score: float
    placement: Placement
    tiles: Tensor  # The features, as [view, TILE, TILE].
    tries: float  # How many scores it is the best of.

    @property
    def p(self) -> float:
        return chance(self.score, self.tries)

    def one_of(self, count: float) -> "Match":
        return replace(self, tries=self.tries * count)

    def finding(self, pattern: Pattern) -> Finding:
        if self.p > FALSE_ALARM:
            return Finding(self.p)
        ids = (
            pattern.code.read(pattern.evidence(each, self.placement), len(self.tiles)) for each in self.tiles.flip(0)
        )
        return Finding(self.p, next((id for id in ids if id is not None), None))


def match(features: Tensor, pattern: Pattern) -> Match:
    """Tries every placement on each view of [view, H, W] features."""
    tiles = folded(features)
    score, placement = max(map(pattern.best_placement, tiles), key=lambda each: each[0])
    return Match(score, placement, tiles, len(tiles) * PLACEMENTS)


def whole_features(light: Tensor, picture: Size) -> Tensor:
    grid = grid_of(picture)
    return Whitener(grid)(cells_of(light, grid))


def as_whole(light: Tensor, pattern: Pattern, picture: Size) -> Match:
    """Takes the picture for the whole marked photo, at any size."""
    return match(whole_features(light, picture), pattern)


def as_repainted(features: Tensor, pattern: Pattern) -> Match:
    """Takes `whole_features` for those of the marked photo with a part painted over, which is left out."""
    matches = []
    for part in PARTS:
        inside = torch.zeros(size_of(features))
        inside[pixels_in(part, size_of(features))] = 1
        matches += [match(features * inside, pattern), match(features * (1 - inside), pattern)]
    return max(matches, key=lambda each: each.score).one_of(len(matches))


def as_reframed(light: Tensor, pattern: Pattern) -> Match:
    """Takes the picture for a crop of the marked photo, or a stretched copy.

    Only the best grid is looked at closely, but the tries are counted as if all had been.
    """
    families = _families(grid_of(size_of(light)))
    scored = (each for grids in families for each in _scored(light, grids, pattern))
    _, (rows, columns) = max(scored)
    grids = ((rows + down, columns + right) for down, right in NUDGES)
    tiles = (folded(Whitener(grid)(cells_of(light, grid))) for grid in grids)
    best = max((match(each, pattern) for tile in tiles for each in _shifted(tile)), key=lambda each: each.score)
    return best.one_of(sum(map(len, families)) * len(NUDGES) ** 2)


def _families(whole: Size) -> list[list[Size]]:
    """Returns how many rows and columns of cells the picture may span: if it was cropped, and if it was stretched."""
    rows, columns = whole
    zooms = np.arange(*ZOOMS, GRID_STEP / max(whole))
    reach = math.log(STRETCH) / 2
    stretches = np.exp(np.arange(-reach, reach, GRID_STEP / max(whole)))
    return [
        [(round(rows * each), round(columns * each)) for each in zooms],
        [(round(rows * each), round(columns / each)) for each in stretches],
    ]


def _scored(light: Tensor, grids: Sequence[Size], pattern: Pattern) -> Iterator[tuple[float, Size]]:
    for first in range(0, len(grids), RUN):
        run = grids[first : first + RUN]
        middle = run[len(run) // 2]
        features = Whitener(middle)(cells_of(light, middle))
        yield from ((match(resize(features, grid), pattern).score, grid) for grid in run)


def _shifted(tiles: Tensor) -> Iterable[Tensor]:
    spectra = fft.rfft2(tiles)
    rows, columns = fft.fftfreq(TILE)[:, None], fft.rfftfreq(TILE)
    return (
        fft.irfft2(spectra * torch.exp(1j * math.tau * (rows * down + columns * right) / 3)) for down, right in NUDGES
    )
