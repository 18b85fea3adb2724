import copy

import pytest
import torch
from torch import nn

from myopia_core.backbone.convolution import lean_convolutions
from myopia_core.backbone.memory import saved_bytes
from support.operations import Operations


@pytest.mark.parametrize(("size", "winograd"), [((33, 47), torch._nnpack_available()), ((9, 12), False)])
def test_values_and_gradients_are_the_direct_convolutions(size, winograd):
    torch.manual_seed(0)
    direct, images, pull = nn.Conv2d(32, 40, 3, padding=1), torch.randn(2, 32, *size), torch.randn(2, 40, *size)
    fast, results = copy.deepcopy(direct), []
    lean_convolutions(fast)
    with Operations() as operations:
        for layer in (direct, fast):
            output = layer(images.requires_grad_())
            results.append([output, *torch.autograd.grad(output, [images, layer.weight, layer.bias], pull)])
    assert operations.counts["_nnpack_spatial_convolution"] == 2 * winograd
    torch.testing.assert_close(*results, atol=2e-3, rtol=1e-3)


def test_a_frozen_convolution_keeps_no_input():
    layer, images = nn.Conv2d(32, 32, 3, padding=1).requires_grad_(False), torch.ones(1, 32, 8, 8, requires_grad=True)
    assert saved_bytes(layer, lambda: layer(images)) == images.nbytes
    lean_convolutions(layer)
    assert saved_bytes(layer, lambda: layer(images)) == 0
