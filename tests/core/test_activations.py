import pytest
import torch
from diffusers.models.resnet import ResnetBlock2D
from torch import nn

from myopia_core.backbone.memory import Plan, saved_bytes
from myopia_core.backbone.shadow import shadow


class Doubled(nn.Module):
    def forward(self, features):
        return features.mul_(2)


NETWORKS = {
    "a block of diffusers": lambda: ResnetBlock2D(in_channels=32, temb_channels=None, groups=4),
    "in place, as in ComfyUI": lambda: nn.Sequential(nn.GroupNorm(4, 32), nn.SiLU(inplace=True)),
    "changed in between": lambda: nn.Sequential(nn.GroupNorm(4, 32), Doubled(), nn.SiLU()),
}


def run(network, images):
    return network(images, None) if isinstance(network, ResnetBlock2D) else network(images)


@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_twin_has_the_originals_gradient(name, recompute):
    torch.manual_seed(0)
    original, images, pull = NETWORKS[name](), torch.randn(2, 32, 8, 8, requires_grad=True), torch.randn(2, 32, 8, 8)
    with Plan(recompute=recompute).applied():
        gradients = [torch.autograd.grad(run(each, images), images, pull) for each in (original, shadow(original))]
    torch.testing.assert_close(*gradients)


def test_a_twins_block_keeps_only_the_inputs_of_its_two_normalisations():
    twin, images = shadow(NETWORKS["a block of diffusers"]()), torch.ones(1, 32, 32, 32, requires_grad=True)
    assert saved_bytes(twin, lambda: run(twin, images)) == pytest.approx(2 * images.nbytes, rel=0.01)
