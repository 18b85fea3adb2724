"""Gradients that are either usable or known not to be, with no wait for the device."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..errors import MyopiaError

SCALE = 2.0**14  # lifts the gradient of a mean over some ten thousand latents clear of fp16's underflow
PATIENCE = 12  # failures that are always allowed; that many in a row take the scale far below 1


class GradientGuard:
    """Loss scaling kept on the device. A gradient that is not finite, or is zero throughout, counts as a failure."""

    def __init__(self, device: torch.device) -> None:
        self._scale = torch.full((), SCALE, device=device)
        self._failures = torch.zeros((), dtype=torch.long, device=device)
        self._attempts = 0

    def scaled(self, loss: Tensor) -> Tensor:
        return loss * self._scale

    def unscale(self, gradients: Sequence[Tensor]) -> Tensor:
        """Changes the fp32 gradients of a scaled loss in place, to zero after a failure. Says if they are usable."""
        norm = torch.stack([torch.linalg.vector_norm(each).to(self._scale.device) for each in gradients]).norm()
        usable = norm.isfinite() & (norm > 0)
        factor = usable / self._scale
        self._scale = torch.where(usable, (self._scale * 1.02).clamp(max=SCALE), self._scale / 4)
        self._failures += ~usable
        self._attempts += 1
        for gradient in gradients:
            gradient.nan_to_num_(0, 0, 0).mul_(factor.to(gradient.device))
        return usable

    def successes(self) -> int:
        """How many gradients were usable. Waits for the device, and raises if too many were not."""
        failures = int(self._failures)
        if failures > PATIENCE + self._attempts // 4:
            raise MyopiaError(
                f"The model gave no usable gradient in {failures} of {self._attempts} steps (NaN, infinite or zero). "
                "The checkpoint or VAE is damaged, or overflows in this precision: try it in fp32."
            )
        return self._attempts - failures
