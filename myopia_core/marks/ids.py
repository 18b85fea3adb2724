"""A 32-bit id as the signs of a keyed random linear code, and back.

The code is random, so the codeword of any id but the true one is independent of the marked content. The detector
therefore bounds the chance of a wrong id as it does that of a false alarm, with every possible id counted as a try.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..options import MARK_ID
from .detector import FALSE_ALARM, chance
from .keys import Key, signs_of

BITS = 32
LENGTH = 512
HALF = BITS // 2
#: The decoder pairs this many of the likeliest errors in each half of its 32 surest signs: first few, then many.
GUESSES = 256, 4096


def bits_of(numbers: int | NDArray, count: int = BITS) -> NDArray[np.uint8]:
    """Returns the bits along a new last axis, the lowest first."""
    return (np.asarray(numbers, np.int64)[..., None] >> np.arange(count) & 1).astype(np.uint8)


@cache
def _all_errors() -> NDArray[np.uint8]:
    return bits_of(np.arange(2**HALF), HALF)


class IdCode:
    def __init__(self, key: Key, purpose: str) -> None:
        self._generator = key.bits(f"{purpose}, generator", BITS, LENGTH)
        self._mask = key.signs(f"{purpose}, mask", LENGTH)

    def signs(self, id: int) -> NDArray[np.float32]:
        MARK_ID.check("id", id)
        return self._mask * signs_of(bits_of(id) @ self._generator % 2)

    def read(self, evidence: NDArray, tries: float = 1) -> int | None:
        """Returns the id, unless it might be wrong. `evidence` has a value for each sign, of any scale."""
        for guesses in GUESSES:
            id = self.likeliest(evidence, guesses)
            score = self.signs(id) @ evidence / (np.linalg.norm(evidence) or 1)
            if chance(float(score), tries * 2**BITS) <= FALSE_ALARM:
                return id
        return None

    def likeliest(self, evidence: NDArray, guesses: int) -> int:
        """Decodes by ordered statistics: it takes the surest signs as they are, and then tries their likely errors."""
        values = (evidence * self._mask).astype(np.float32)
        rows, surest = self._systematic(np.argsort(-np.abs(values)))
        start = (values[surest] < 0).astype(np.uint8) @ rows % 2
        sureness = np.abs(values[surest])
        first, second = (_corrections(rows[half::2], sureness[half::2], guesses) for half in (0, 1))
        scores = (signs_of((first ^ start)[:, :LENGTH]) * values) @ signs_of(second[:, :LENGTH]).T
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        return int((start ^ first[row] ^ second[column])[LENGTH:] @ 2 ** np.arange(BITS, dtype=np.int64))

    def _systematic(self, order: NDArray) -> tuple[NDArray[np.uint8], NDArray]:
        """Returns the first 32 independent places in this order, and for each the codeword that flips it alone.

        Each codeword is followed by the bits of its id.
        """
        rows = np.hstack([self._generator, np.eye(BITS, dtype=np.uint8)])
        places: list[int] = []
        for place in order:
            done = len(places)
            if rows[done:, place].any():
                pivot = done + int(rows[done:, place].argmax())
                rows[[done, pivot]] = rows[[pivot, done]]
                rows[(rows[:, place] == 1) & (np.arange(BITS) != done)] ^= rows[done]
                places.append(place)
        return rows, np.array(places)


def _corrections(rows: NDArray[np.uint8], sureness: NDArray, count: int) -> NDArray[np.uint8]:
    """Returns the sums of rows that flip the least sure places."""
    likeliest = np.argpartition(_all_errors() @ sureness, count)[:count]
    return (_all_errors()[likeliest].astype(np.float32) @ rows).astype(np.uint8) & np.uint8(1)
