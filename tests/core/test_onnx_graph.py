"""Recognisers in torch, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper
from onnxruntime import InferenceSession

from myopia_core.errors import MyopiaError
from myopia_core.faces import onnx_graph
from myopia_core.faces.onnx_graph import LAYERS, OnnxGraph
from support.devices import DEVICES
from support.operations import Operations
from support.recognisers import BUFFALO_L, iresnet

CPU = torch.device("cpu")
CROPS = torch.randn(2, 3, 112, 112, generator=torch.Generator().manual_seed(0))
KERNEL = np.random.default_rng(0).standard_normal((3, 1, 3, 3), np.float32)
#: Each layer that a ResNet of InsightFace's lacks or uses otherwise: its constant inputs, and its attributes.
OTHER_LAYERS = {
    "Conv": ([KERNEL], {"group": 3, "pads": [0, 1, 2, 0], "strides": [2, 2], "dilations": [2, 1]}),
    "MatMul": ([np.ones((112, 5), np.float32)], {}),
    "LeakyRelu": ([], {"alpha": 0.3}),
    "Clip": ([np.float32(0), np.float32(0.5)], {}),
    "Reshape": ([np.array([0, 3, -1])], {}),
    "Transpose": ([], {"perm": [0, 2, 3, 1]}),
    "Dropout": ([], {"ratio": 0.4}),
    **{kind: ([np.float32(3)], {}) for kind in ("Sub", "Mul", "Div")},
    **{kind: ([], {}) for kind in ("Relu", "Sigmoid", "GlobalAveragePool", "Identity")},
}


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    file = str(tmp_path_factory.mktemp("onnx") / "resnet.onnx")
    onnx.save(iresnet(BUFFALO_L, first_width=8), file)
    return file


def runtime(file, crops):
    return torch.from_numpy(InferenceSession(file).run(None, {"image": crops.numpy()})[0])


def gradient(graph, crops):
    return torch.autograd.grad(graph(crops.requires_grad_()).sum(), crops)[0].cpu()


def one_layer(file, kind, constants=(), attributes=None):
    names = [str(index) for index in range(len(constants))]
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.array(each)))
        for name, each in zip(names, constants, strict=True)
    ]
    nodes.append(helper.make_node(kind, ["image", *names], ["out"], **attributes or {}))
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in ("image", "out")]
    graph = helper.make_graph(nodes, kind, *ends)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6), file)
    return str(file)


@pytest.mark.parametrize("device", DEVICES)
def test_buffalo_ls_layers_give_the_runtimes_embedding_and_its_slope(resnet, device, monkeypatch):
    graph = OnnxGraph(resnet, torch.device(device))
    torch.testing.assert_close(graph(CROPS.to(device)).cpu(), runtime(resnet, CROPS), atol=0.01, rtol=0.01)
    monkeypatch.setattr(onnx_graph, "SHARPNESS", 1e6)  # The corner is then as sharp as the runtime's.
    slope = gradient(graph, CROPS.clone().to(device))
    step = 0.05 * slope / slope.norm()
    rise = (runtime(resnet, CROPS + step) - runtime(resnet, CROPS - step)).sum() / 2
    assert float(rise) == pytest.approx(float((slope * step).sum()), rel=0.05)


def test_a_crops_gradient_is_the_same_in_any_batch_and_needs_no_batch_norm_kernel(resnet):
    graph = OnnxGraph(resnet, CPU)
    with Operations() as operations:
        together = gradient(graph, CROPS * torch.tensor([1, 9]).view(2, 1, 1, 1))
    torch.testing.assert_close(together[:1], gradient(graph, CROPS[:1].clone()))
    assert not [name for name in operations.counts if "batch_norm" in name]


@pytest.mark.parametrize("kind", OTHER_LAYERS)
def test_every_other_layer_is_the_runtimes(tmp_path, kind):
    file = one_layer(tmp_path / "layer.onnx", kind, *OTHER_LAYERS[kind])
    torch.testing.assert_close(OnnxGraph(file, CPU)(CROPS), runtime(file, CROPS), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("size", [(12, 12), (11, 13), (13, 10)])
@pytest.mark.parametrize("strides", [[1, 1], [2, 3]])
def test_a_convolutions_gradient_is_exact_where_its_strides_leave_pixels_unread(tmp_path, size, strides):
    constants, attributes = OTHER_LAYERS["Conv"]
    graph = OnnxGraph(one_layer(tmp_path / "layer.onnx", "Conv", constants, attributes | {"strides": strides}), CPU)
    crop = CROPS[:1, :, : size[0], : size[1]].clone()
    pixels = torch.eye(crop.numel()).view(-1, *crop.shape[1:])
    torch.testing.assert_close(gradient(graph, crop), graph(pixels).sum((1, 2, 3)).view_as(crop))


def test_no_layer_goes_untested(resnet):
    assert {each.op_type for each in onnx.load(resnet).graph.node} | set(OTHER_LAYERS) == set(LAYERS)


def test_an_unknown_layer_is_refused_by_name(tmp_path):
    with pytest.raises(MyopiaError, match="cannot differentiate: Erf"):
        OnnxGraph(one_layer(tmp_path / "layer.onnx", "Erf"), CPU)
