"""A recogniser in InsightFace's ONNX format as a torch network, for the cloak to descend on."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..errors import MyopiaError

SHARPNESS = 4.0


class _RoundedPReLU(torch.autograd.Function):
    """PReLU, with the gradient that it would have if its corner were round."""

    @staticmethod
    def forward(context: Any, features: Tensor, slope: Tensor) -> Tensor:
        context.save_for_backward(features, slope)
        return functional.prelu(features, slope.flatten())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        features, slope = context.saved_tensors
        others = [axis for axis in range(features.ndim) if axis != 1]
        spread = features.square().mean(others, keepdim=True).sqrt() + 1e-6
        slope = slope.view(-1, *[1] * (features.ndim - 2))
        return torch.addcmul(slope, (features * (SHARPNESS / spread)).sigmoid_(), 1 - slope).mul_(gradient), None


class _Activation(nn.Module):
    """The smoother gradient leans less on one network's quirks, so the cloak carries over to others."""

    def forward(self, features: Tensor, slope: Tensor) -> Tensor:
        return _RoundedPReLU.apply(features, slope)


class TorchArcFace:
    def __init__(self, name: str, session: Any, device: torch.device) -> None:
        import onnx
        from onnx2torch import convert
        from onnx2torch.node_converters.activations import OnnxPReLU

        self._source = session
        try:
            network = convert(onnx.load(self._source.model_file))  # Given a path, it would write beside the file.
        except NotImplementedError as error:
            raise MyopiaError(f"Cannot optimise against the face model {name}: {error}") from error
        for layer_name, layer in list(network.named_children()):
            if isinstance(layer, OnnxPReLU):
                setattr(network, layer_name, _Activation())
        self._network = network.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)

    def __call__(self, crops: Tensor) -> Tensor:
        crops = (255 * crops - self._source.input_mean) / self._source.input_std
        return self._network(crops.contiguous(memory_format=torch.channels_last))
