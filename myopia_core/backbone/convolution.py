"""The 3 x 3 convolutions that a model spends its time and memory on.

Torch keeps a convolution's input for the backward pass even when the weight is frozen: a third of a VAE's activations.
On a CPU it also computes them directly. It ships NNPACK, whose Winograd kernels need a fifth of the multiplications,
but picks those only for large batches. On a GPU, cuDNN makes this choice itself.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional, grad

FEWEST_CHANNELS = 32
FEWEST_PIXELS = 32 * 32  # below these, Winograd's transforms cost more than they save


def _winograd_pays(images: Tensor) -> bool:
    large = images.shape[2] * images.shape[3] >= FEWEST_PIXELS
    return images.is_cpu and images.dtype == torch.float32 and large and torch._nnpack_available()


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(images if weight.requires_grad else None, weight)
        if _winograd_pays(images):
            return torch._nnpack_spatial_convolution(images.contiguous(), weight, bias, [1, 1])
        return functional.conv2d(images, weight, bias, padding=1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (images, weight), wanted, of_images = context.saved_tensors, context.needs_input_grad, None
        if wanted[0] and _winograd_pays(gradient):
            mirrored = weight.transpose(0, 1).contiguous().flatten(2).flip(2).unflatten(2, (3, 3))
            of_images = torch._nnpack_spatial_convolution(gradient.contiguous(), mirrored, None, [1, 1])
        elif wanted[0]:
            of_images = functional.conv_transpose2d(gradient, weight, padding=1)
        return (
            of_images,
            grad.conv2d_weight(images, weight.shape, gradient, padding=1) if wanted[1] else None,
            gradient.sum((0, 2, 3)) if wanted[2] else None,
        )


def lean_convolutions(twin: nn.Module) -> None:
    """Changes how the layers of `twin` compute, so it must not be the host's own module."""
    for layer in twin.modules():
        if (
            isinstance(layer, nn.Conv2d)
            and (layer.kernel_size, layer.stride, layer.padding, layer.dilation) == ((3, 3), (1, 1), (1, 1), (1, 1))
            and (layer.groups, layer.padding_mode) == (1, "zeros")
            and min(layer.in_channels, layer.out_channels) >= FEWEST_CHANNELS
        ):
            vars(layer)["_conv_forward"] = _Convolution.apply
