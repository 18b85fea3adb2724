"""Recognisers with the layers of buffalo_l and antelopev2 and random weights, as InsightFace exports them."""

import itertools

import numpy as np
import onnx
from onnx import helper, numpy_helper

BUFFALO_L, ANTELOPE = (3, 4, 14, 3), (3, 13, 30, 3)


def iresnet(depths, first_width=64):
    """The exporter folds each batch normalisation that follows a convolution, and leaves the others."""
    nodes, weights, names, rng = [], [], map(str, itertools.count()), np.random.default_rng(0)

    def add(kind, sources, *values, **attributes):
        constants = [numpy_helper.from_array(each.astype(np.float32), next(names)) for each in values]
        weights.extend(constants)
        nodes.append(helper.make_node(kind, sources + [each.name for each in constants], [next(names)], **attributes))
        return nodes[-1].output[0]

    def linear(*shape):
        return 0.5 * rng.standard_normal(shape, np.float32) / np.prod(shape[1:]) ** 0.5, rng.normal(0, 0.1, shape[0])

    def convolve(source, shape, side=3, stride=1):
        options = {"kernel_shape": [side] * 2, "pads": [side // 2] * 4, "strides": [stride] * 2}
        return add("Conv", [source], *linear(*shape, side, side), **options)

    def normalise(source, width):
        (gain, variance), (offset, mean) = rng.uniform(0.5, 1.5, (2, width)), rng.normal(0, 0.1, (2, width))
        return add("BatchNormalization", [source], gain, offset, mean, variance, epsilon=1e-5, momentum=0.9)

    def activate(source, width):
        return add("PRelu", [source], rng.uniform(0, 0.5, (width, 1, 1)))

    features, before = activate(convolve("image", (first_width, 3)), first_width), first_width
    for stage, blocks in enumerate(depths):
        width = first_width * 2**stage
        for stride in (2, *[1] * (blocks - 1)):
            inner = activate(convolve(normalise(features, before), (width, before)), width)
            skip = convolve(features, (width, before), 1, 2) if stride == 2 else features
            features, before = add("Add", [convolve(inner, (width, width), 3, stride), skip]), width
    flat = add("Flatten", [normalise(features, before)], axis=1)
    last = normalise(add("Gemm", [flat], *linear(512, before * 49), transB=1, alpha=1.0, beta=1.0), 512)
    shapes = {"image": ["batch", 3, 112, 112], last: ["batch", 512]}
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)] for name, shape in shapes.items()]
    graph = helper.make_graph(nodes, "iresnet", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6)
