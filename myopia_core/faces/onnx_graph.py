"""A recogniser's ONNX graph, run by torch so that it has gradients.

It knows the layers of InsightFace's ResNets and MobileFaceNets, and those that other exporters put around them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import MyopiaError

Layer = Callable[..., Tensor]
SHARPNESS = 4.0


class _RoundedPReLU(torch.autograd.Function):
    """PReLU, with the gradient that it would have if its corner were round.

    That gradient leans less on one network's quirks, so the cloak carries over to others.
    """

    @staticmethod
    def forward(context: Any, features: Tensor, slope: Tensor) -> Tensor:
        context.save_for_backward(features, slope)
        return functional.prelu(features, slope.flatten())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        features, slope = context.saved_tensors
        # Each crop has its own spread, so the other faces in a batch change nothing.
        axes = list(range(2, features.ndim)) or [1]
        sharpness = SHARPNESS / features.square().mean(axes, keepdim=True).sqrt_().add_(1e-6)
        slope = slope.view(-1, *[1] * (features.ndim - 2))
        return (features * sharpness).sigmoid_().mul_(1 - slope).add_(slope).mul_(gradient), None


class _FrozenConvolution(torch.autograd.Function):
    """It keeps no input. Torch's own gradient is slower on a CPU: in torch 2.1, up to 100 times for a depthwise one."""

    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, bias: Tensor | None, layout: dict[str, Any]) -> Tensor:
        context.weight, context.layout, context.size = weight, layout, images.shape[2:]
        return functional.conv2d(images, weight, bias, **layout)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        weight, layout = context.weight, context.layout
        axes = zip(context.size, weight.shape[2:], layout["stride"], layout["padding"], layout["dilation"], strict=True)
        unread = [(side + 2 * pad - gap * (kernel - 1) - 1) % stride for side, kernel, stride, pad, gap in axes]
        return functional.conv_transpose2d(gradient, weight, output_padding=unread, **layout), None, None, None


def _convolution(images: Tensor, weight: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    top, left, bottom, right = given.get("pads", (0, 0, 0, 0))
    if (top, left) != (bottom, right):
        images, top, left = functional.pad(images, (left, right, top, bottom)), 0, 0
    layout = {"stride": given.get("strides", (1, 1)), "dilation": given.get("dilations", (1, 1))}
    layout |= {"padding": (top, left), "groups": given.get("group", 1)}
    return _FrozenConvolution.apply(images, weight, bias, layout)


def _normalisation(features: Tensor, *statistics: Tensor, epsilon: float = 1e-5, **_: Any) -> Tensor:
    """Batch normalisation as a product and a sum. Torch's own has a wrong gradient on many Macs."""
    gain, offset, mean, variance = (each.view(-1, *[1] * (features.ndim - 2)) for each in statistics)
    factor = gain * (variance + epsilon).rsqrt()
    return torch.addcmul(offset - mean * factor, features, factor)


def _product(left: Tensor, right: Tensor, offset: Tensor | float = 0.0, **given: Any) -> Tensor:
    product = (left.T if given.get("transA") else left) @ (right.T if given.get("transB") else right)
    return given.get("alpha", 1) * product + given.get("beta", 1) * offset


def _reshaped(features: Tensor, shape: Tensor, **_: Any) -> Tensor:
    """The first axis stays the batch, even where the exporter wrote a batch of one into the shape."""
    sides = [side or features.shape[axis] for axis, side in enumerate(shape.tolist())]
    return features.reshape(len(features), *sides[1:])


LAYERS: dict[str, Layer] = {
    "Conv": _convolution,
    "BatchNormalization": _normalisation,
    "Gemm": _product,
    "MatMul": torch.matmul,
    "PRelu": _RoundedPReLU.apply,
    "Relu": torch.relu,
    "LeakyRelu": lambda features, alpha=0.01: functional.leaky_relu(features, alpha),
    "Sigmoid": torch.sigmoid,
    "Clip": torch.clamp,
    "Add": torch.add,
    "Sub": torch.sub,
    "Mul": torch.mul,
    "Div": torch.div,
    "GlobalAveragePool": lambda features: features.mean((2, 3), keepdim=True),
    "Flatten": lambda features, axis=1: features.flatten(axis),
    "Reshape": _reshaped,
    "Transpose": lambda features, perm: features.permute(perm),
    "Identity": lambda features: features,
    "Dropout": lambda features, *_, **__: features,
}


class OnnxGraph:
    """Takes [B, 3, H, W] on `device`, and gives the graph's one output."""

    def __init__(self, file: str, device: torch.device) -> None:
        import onnx

        # Channels last is faster elsewhere, but many Macs get its gradients wrong.
        self._layout = torch.contiguous_format if device.type == "mps" else torch.channels_last
        graph = onnx.load(file).graph
        constants = {each.name: each for each in graph.initializer}
        self._steps: list[tuple[Layer, list[str], str]] = []
        for node in graph.node:
            given = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
            if node.op_type == "Constant" and "value" in given:
                constants[node.output[0]] = given["value"]
            elif node.op_type not in LAYERS or given.pop("auto_pad", b"NOTSET").startswith(b"SAME"):
                raise MyopiaError(f"It has a kind of layer that we cannot differentiate: {node.op_type}.")
            else:
                self._steps.append((partial(LAYERS[node.op_type], **given), list(node.input), node.output[0]))
        self._constants: dict[str, Any] = {"": None}  # An optional input that is left out has no name.
        for name, each in constants.items():
            values = torch.tensor(onnx.numpy_helper.to_array(each))
            # Shapes stay on the CPU, where reading them needs no wait for the device.
            self._constants[name] = self._laid_out(values.to(device)) if values.is_floating_point() else values
        [self._input] = (each.name for each in graph.input if each.name not in constants)
        self._output = graph.output[0].name

    def _laid_out(self, values: Tensor) -> Tensor:
        return values.contiguous(memory_format=self._layout) if values.ndim == 4 else values

    def __call__(self, images: Tensor) -> Tensor:
        values = self._constants | {self._input: self._laid_out(images)}
        for layer, inputs, output in self._steps:
            values[output] = layer(*(values[each] for each in inputs))
        return values[self._output]
