"""The one detector: how likely it is that content agrees with a key's signs as well as it does, by chance alone.

For features r that do not depend on random signs s, the score s.r / |r| has nearly a normal tail, whatever r is. So the
chance holds for every picture, with no calibration on any data.
"""

import math
import sys
from dataclasses import dataclass
from typing import Any

FALSE_ALARM = 1e-6
SMALLEST_SAID = 1e-30
#: No weighted sum of random signs has a tail of more than this many times the normal (Bentkus and Dzindzalieta 2015).
TAIL_FACTOR = 3.18


def chance(score: float, tries: float = 1) -> float:
    """Bounds the probability that the best of so many tries scores this high with no mark."""
    if score <= 0:
        return 1.0
    tail = math.erfc(score / math.sqrt(2)) / 2
    return min(1.0, max(sys.float_info.min, tries * TAIL_FACTOR * tail))


@dataclass(frozen=True)
class Finding:
    p: float  # The chance of a false alarm, with the whole search counted.
    id: int | None = None

    @property
    def found(self) -> bool:
        return self.p <= FALSE_ALARM

    def as_json(self) -> dict[str, Any]:
        return {"found": self.found, "p": self.p, "id": self.id}

    def __str__(self) -> str:
        if not self.found:
            return "not found."
        id = "but too faint to read the id" if self.id is None else f"id {self.id}"
        return f"found, {id}. {self.odds}"

    @property
    def odds(self) -> str:
        return (
            f"The chance of a false alarm is at most {10.0 ** math.ceil(math.log10(max(self.p, SMALLEST_SAID))):.0e}."
        )
