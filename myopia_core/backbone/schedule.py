"""A model's noise levels and what its network predicts."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import MyopiaError


@dataclass(frozen=True)
class Schedule:
    """noisy = signal[t] * clean + noise[t] * N(0, 1), for integer t from nearly clean to nearly pure noise."""

    signal: Tensor
    noise: Tensor
    prediction: str  # "epsilon", "v_prediction" or "flow"

    def __post_init__(self) -> None:
        if self.prediction not in ("epsilon", "v_prediction", "flow"):
            raise MyopiaError(f"Models that predict {self.prediction!r} are not supported.")

    @classmethod
    def variance_preserving(cls, alphas_cumprod: Tensor, prediction: str) -> "Schedule":
        return cls(alphas_cumprod.sqrt(), (1 - alphas_cumprod).sqrt(), prediction)

    @classmethod
    def flow(cls, sigmas: Tensor) -> "Schedule":
        return cls(1 - sigmas, sigmas, "flow")

    @classmethod
    def stable_diffusion(cls, device: torch.device) -> "Schedule":
        betas = torch.linspace(0.00085**0.5, 0.012**0.5, 1000).square()
        return cls.variance_preserving((1 - betas).cumprod(0).to(device), "epsilon")

    def __len__(self) -> int:
        return len(self.signal)

    def levels(self, t: Tensor) -> tuple[Tensor, Tensor]:
        """Signal and noise levels for t of shape [B], as [B, 1, 1, 1]."""
        return self.signal[t].view(-1, 1, 1, 1), self.noise[t].view(-1, 1, 1, 1)

    def add_noise(self, latents: Tensor, draw: Tensor, t: Tensor) -> Tensor:
        signal, noise = self.levels(t)
        return signal * latents + noise * draw

    def clean(self, noisy: Tensor, output: Tensor, t: Tensor) -> Tensor:
        """The clean latents that a network's raw output stands for."""
        signal, noise = self.levels(t)
        if self.prediction == "epsilon":
            return (noisy - noise * output) / signal
        return (signal * noisy if self.prediction == "v_prediction" else noisy) - noise * output

    def output_error(self, clean_error: Tensor, t: Tensor) -> Tensor:
        """The error in the network's raw output, which trainers square, from the error in the clean latents."""
        signal, noise = self.levels(t)
        return -clean_error * (signal / noise if self.prediction == "epsilon" else 1 / noise)
