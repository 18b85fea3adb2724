"""Turns a MobileFaceNet in TensorFlow Lite's format into a recogniser such as InsightFace ships."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import helper, numpy_helper


def _converted(tflite):
    import tflite2onnx

    with TemporaryDirectory() as folder:
        source, target = Path(folder, "model.tflite"), Path(folder, "model.onnx")
        source.write_bytes(tflite)
        tflite2onnx.convert(str(source), str(target))
        return onnx.load(target)


def as_insightface(tflite):
    """It takes any batch, and has PRelu where the original spells out relu(x) + a * (x - |x|)."""
    model = _converted(tflite)
    weights = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    maker = {node.output[0]: node for node in model.graph.node}
    nodes = []
    for node in model.graph.node:
        if node.op_type == "Add" and maker[node.input[0]].op_type == "Relu":
            relu, product = (maker[each] for each in node.input)
            slope = f"slope{len(nodes)}"
            weights[slope] = np.reshape(2 * weights[maker[product.input[0]].input[0]], (-1, 1, 1))
            nodes.append(helper.make_node("PRelu", [relu.input[0], slope], node.output))
        elif node.op_type in ("Conv", "Add"):
            nodes.append(node)
    nodes.append(helper.make_node("Flatten", nodes[-1].output, ["embeddings"]))
    used = [numpy_helper.from_array(weights[name], name) for node in nodes for name in node.input if name in weights]
    pixels = helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, ["batch", 3, 112, 112])
    embeddings = helper.make_tensor_value_info("embeddings", onnx.TensorProto.FLOAT, ["batch", 192])
    graph = helper.make_graph(nodes, "MobileFaceNet", [pixels], [embeddings], used)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
