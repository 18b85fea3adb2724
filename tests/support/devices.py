"""The devices to run a test on, each of which is skipped where there is none."""

import pytest
import torch

_PRESENT = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
DEVICES = [
    pytest.param(name, marks=pytest.mark.skipif(not present, reason=f"There is no {name} device."))
    for name, present in _PRESENT.items()
]
