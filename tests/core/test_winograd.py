import copy

import pytest
import torch
from torch import nn

from myopia_core.backbone.winograd import use_winograd
from support.operations import Operations


@pytest.mark.skipif(not torch._nnpack_available(), reason="this build of torch has no NNPACK")
def test_values_and_gradients_are_the_direct_convolutions():
    torch.manual_seed(0)
    direct, images, pull = nn.Conv2d(32, 40, 3, padding=1), torch.randn(2, 32, 33, 47), torch.randn(2, 40, 33, 47)
    fast, results = copy.deepcopy(direct), []
    use_winograd(fast)
    with Operations() as operations:
        for layer in (direct, fast):
            output = layer(images.requires_grad_())
            results.append([output, *torch.autograd.grad(output, [images, layer.weight, layer.bias], pull)])
    assert operations.counts["_nnpack_spatial_convolution"] == 2
    torch.testing.assert_close(*results, atol=2e-3, rtol=1e-3)
