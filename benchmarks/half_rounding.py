"""The yardstick for the overlay's error: a model whose weights and layers' outputs are rounded to f16."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def round_to_half(model: onnx.ModelProto) -> onnx.ModelProto:
    """Each layer still computes in f32, and the model's inputs stay as they are."""
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    for weights in graph.initializer:
        if weights.data_type == TensorProto.FLOAT:
            rounded = numpy_helper.to_array(weights).astype(np.float16).astype(np.float32)
            weights.CopyFrom(numpy_helper.from_array(rounded, weights.name))
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.value_info, *graph.output)}
    nodes = []
    for node in graph.node:
        nodes.append(node)
        for port, name in enumerate(node.output):
            if types.get(name) == TensorProto.FLOAT:
                node.output[port] = f"{name}/exact"
                nodes.append(helper.make_node("Cast", [f"{name}/exact"], [f"{name}/half"], to=TensorProto.FLOAT16))
                nodes.append(helper.make_node("Cast", [f"{name}/half"], [name], to=TensorProto.FLOAT))
    graph.ClearField("node")
    graph.node.extend(nodes)
    return model
