"""The discrete cosine transform, as a matrix so that it runs and differentiates on every device."""

import math

import torch
from torch import Tensor


def dct_matrix(n: int, device: torch.device | None = None) -> Tensor:
    """The orthonormal DCT-II. Row k has the frequency k / n, as a share of the Nyquist limit."""
    index = torch.arange(n, device=device)
    basis = torch.cos(math.pi / n * index[:, None] * (index + 0.5))
    return basis / basis.norm(dim=1, keepdim=True)
