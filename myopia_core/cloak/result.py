"""A cloaked photo, and what there is to say about it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..images import Size, quantise

GAIN = 6
STRETCH_LIMIT = 1.5


def amplify(cloak: Tensor) -> Tensor:
    """A picture of the cloak, on mid-grey. With the cloaked photo it gives away the original."""
    return quantise(0.5 + GAIN * cloak)


@dataclass(frozen=True)
class Report:
    """`rms` and `peak` are in grey levels, and `changed` is the share of pixels that differ."""

    width: int
    height: int
    working_width: int
    working_height: int
    steps: int
    surrogate_steps: int
    rms: float
    peak: int
    changed: float
    seconds: float
    warning: str | None

    @classmethod
    def measure(cls, cloak: Tensor, working: Size, steps: int, surrogate_steps: int, seconds: float) -> "Report":
        height, width = cloak.shape[1:]
        stretch = (height * width / (working[0] * working[1])) ** 0.5
        warning = None
        if stretch > STRETCH_LIMIT:
            warning = (
                f"The cloak is stretched {stretch:.1f} times to cover this photo, so it does not protect a face that "
                "is cropped out of it. Crop to the head first."
            )
        rms = 255 * float(cloak.square().mean().sqrt())
        peak = round(255 * float(torch.linalg.vector_norm(cloak, torch.inf)))
        changed = int(cloak.any(0).count_nonzero()) / (height * width)
        return cls(width, height, working[1], working[0], steps, surrogate_steps, rms, peak, changed, seconds, warning)

    def __str__(self) -> str:
        return (
            f"{self.width} x {self.height}, worked at {self.working_width} x {self.working_height}. "
            f"{self.steps} steps and {self.surrogate_steps} surrogate steps in {self.seconds:.0f} s. "
            f"{self.changed:.0%} of pixels changed: RMS {self.rms:.1f} grey levels, peak {self.peak}."
            + (f" WARNING: {self.warning}" if self.warning else "")
        )


@dataclass(frozen=True)
class Cloaked:
    image: Tensor  # at the photo's size, with its alpha, on exact 8-bit values
    cloak: Tensor  # what was added to the photo's RGB
    report: Report
