"""Other ways to retouch a face that work as well, for its owner to choose from."""

from dataclasses import dataclass

from torch import Tensor

from .result import Reading

SIDE = 320  # Of a candidate's picture, at most.


@dataclass(frozen=True)
class Candidate:
    """A head with one face layer, and without the noise. Number 0 is the head as it was."""

    face: int
    number: int
    levels: Tensor
    readings: list[Reading]
    chosen: bool = False

    @property
    def caption(self) -> str:
        if not self.number:
            return f"Face {self.face}, original"
        notes = ["in use"] * self.chosen + ["too weak"] * (not all(each.fooled for each in self.readings))
        return ", ".join([f"Candidate {self.number}", *notes])
