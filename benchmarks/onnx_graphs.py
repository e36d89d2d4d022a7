"""Writes the ONNX models that the benchmarks make up."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


def floats(name: str, shape: list[int | str] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


class Graph:
    """Tensors go by their names, which start with `prefix`. The outputs are f32."""

    def __init__(self, prefix: str = "t") -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.outputs: list[str] = []

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [f"{self.prefix}{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"{self.prefix}c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def finish(self, inputs: list[onnx.ValueInfoProto], *outputs: str) -> onnx.GraphProto:
        ports = [floats(name) for name in [*self.outputs, *outputs]]
        return helper.make_graph(self.nodes, "graph", inputs, ports, self.constants)


def save(graph: onnx.GraphProto, path: Path) -> None:
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    path.write_bytes(model.SerializeToString())
