"""The adapter on a card, in each of ComfyUI's ways of managing VRAM. The host settles on one when it is imported."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no cuda device.")
@pytest.mark.parametrize("flags", ["--enable-dynamic-vram", "--disable-dynamic-vram", "--novram"])
def test_the_adapter_on_cuda(flags):
    checks = Path(__file__).with_name("on_device.py")
    command = [sys.executable, "-m", "pytest", "--noconftest", "-q", "--tb=short", "-p", "no:cacheprovider", checks]
    assert subprocess.call(command, env=os.environ | {"COMFYUI_FLAGS": flags}) == 0
