"""Format 1 of the photo mark: a key's signs on a square tile, and the ways to lay that tile on a picture.

The signs and their places may not change within a format. How they are written and read may.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, fft
from torch.nn import functional

from ...imaging.blur import blur
from ...imaging.tensors import Size, size_of
from ..ids import LENGTH, IdCode
from ..keys import Key

VERSION = 1
TILE = 128  # cells
TURNS = 8  # The four quarter turns, and their mirror images.
TRUSTED_OVER = 10.0  # cells
PLACEMENTS = TURNS * TILE**2


def grid_of(picture: Size) -> Size:
    """Returns the rows and columns of cells that a whole photo has: about as many cells as the tile."""
    scale = TILE / math.sqrt(picture[0] * picture[1])
    return max(1, round(scale * picture[0])), max(1, round(scale * picture[1]))


@dataclass(frozen=True)
class Placement:
    """The tile is turned, then rolled down and right, and then repeated from the picture's top left corner."""

    turn: int
    down: int
    right: int

    def of(self, tile: Tensor) -> Tensor:
        return _turned(tile, self.turn).roll((self.down, self.right), (-2, -1))


def _turned(tile: Tensor, turn: int) -> Tensor:
    return (tile.flip(-1) if turn >= 4 else tile).rot90(turn, (-2, -1))


def folded(features: Tensor) -> Tensor:
    """Adds up the cells that lie under the same cell of the tile, so that each sign is used once."""
    height, width = size_of(features)
    padded = functional.pad(features, (0, -width % TILE, 0, -height % TILE))
    return padded.unflatten(-1, (-1, TILE)).sum(-2).unflatten(-2, (-1, TILE)).sum(-3)


class Pattern:
    """The pilot says that there is a mark, and where. The carrier lies on top of it, and holds the id."""

    def __init__(self, key: Key) -> None:
        purpose, shape = f"photo mark {VERSION}", (TILE, TILE)
        self.code = IdCode(key, purpose)
        self.pilot = torch.from_numpy(key.signs(f"{purpose}, pilot", *shape))
        self._carrier = torch.from_numpy(key.signs(f"{purpose}, carrier", *shape))
        draws = np.frombuffer(key.stream(f"{purpose}, places", 2 * math.prod(shape)), "<u2")
        self._places = torch.from_numpy(draws.astype(np.int64) % LENGTH).view(shape)  # Each cell's in the codeword.
        self._spectra = (
            fft.rfft2(torch.stack([_turned(self.pilot, turn) for turn in range(TURNS)])).conj().resolve_conj()
        )

    def message(self, id: int) -> Tensor:
        return self._carrier * torch.from_numpy(self.code.signs(id))[self._places]

    def best_placement(self, tile: Tensor) -> tuple[float, Placement]:
        """Returns the pilot's best score on folded features, of all the placements."""
        scores = fft.irfft2(fft.rfft2(tile / tile.norm().clamp(min=1e-6)) * self._spectra).numpy()
        best = np.unravel_index(scores.argmax(), scores.shape)
        return float(scores[best]), Placement(*map(int, best))

    def evidence(self, tile: Tensor, placement: Placement) -> np.ndarray:
        """Returns what the features say of each sign of the codeword.

        Each part counts by how much of the pilot it holds, so that one which was repainted adds little noise.
        """
        trust = blur(tile * placement.of(self.pilot), TRUSTED_OVER).clamp(min=0)
        votes = trust * tile * placement.of(self._carrier)
        return np.bincount(placement.of(self._places).flatten().numpy(), votes.flatten().numpy(), LENGTH)
