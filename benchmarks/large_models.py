"""Writes ONNX models that are large in weights or in nodes, for conversion.py."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 8
LARGE_WIDTH = 8192


class Graph:
    def __init__(self, prefix: str = "t") -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.outputs: list[str] = []
        self.random = np.random.default_rng(0)

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [f"{self.prefix}{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"{self.prefix}c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def weights(self, *shape: int) -> str:
        return self.constant(self.random.uniform(0.99, 1.01, shape).astype(np.float32))

    def finish(self, inputs: list[onnx.ValueInfoProto], *outputs: str) -> onnx.GraphProto:
        ports = [helper.make_empty_tensor_value_info(name) for name in [*self.outputs, *outputs]]
        return helper.make_graph(self.nodes, "graph", inputs, ports, self.constants)


# Each adds a block after `x`, which has shape [batch, WIDTH, WIDTH].
def residual(graph: Graph, x: str) -> str:
    layer = graph.add("Add", graph.add("MatMul", x, graph.weights(WIDTH, WIDTH)), graph.weights(WIDTH))
    return graph.add("Add", x, graph.add("Relu", layer))


def scales(graph: Graph, x: str) -> str:
    return graph.add("Add", graph.add("Mul", x, graph.weights(WIDTH)), graph.weights(WIDTH))


def transposes(graph: Graph, x: str) -> str:
    return graph.add("Tanh", graph.add("Transpose", x, perm=[0, 2, 1]))


def shapes(graph: Graph, x: str) -> str:
    batch = graph.add("Gather", graph.add("Shape", x), graph.constant([0]))
    flat = graph.add("Reshape", x, graph.add("Concat", batch, graph.constant([WIDTH * WIDTH]), axis=0))
    return graph.add("Reshape", graph.add("Softmax", flat), graph.add("Shape", x))


def outputs(graph: Graph, x: str) -> str:
    graph.outputs.append(graph.add("Relu", graph.add("Mul", x, graph.weights(WIDTH))))
    return x


def branches(graph: Graph, x: str) -> str:
    bodies = {}
    for name, op in [("then_branch", "Tanh"), ("else_branch", "Relu")]:
        body = Graph(f"{name}{len(graph.nodes)}_")
        bodies[name] = body.finish([], body.add(op, x))
    condition = graph.add("Greater", graph.add("ReduceSum", x, keepdims=0), graph.weights())
    return graph.add("If", condition, **bodies)


BLOCKS: dict[str, Callable[[Graph, str], str]] = {
    block.__name__: block for block in (residual, scales, transposes, shapes, outputs, branches)
}
KINDS = [*BLOCKS, "fan", "loop"]


def repeated(graph: Graph, block: Callable[[Graph, str], str], x: str, nodes: int) -> str:
    while len(graph.nodes) < nodes:
        x = block(graph, x)
    return x


def many_nodes(kind: str, nodes: int) -> onnx.GraphProto:
    graph = Graph()
    if kind == "fan":
        repeated(graph, outputs, "x", nodes)
        y = graph.add("Concat", *graph.outputs, axis=1)
        graph.outputs.clear()
    elif kind == "loop":
        body = Graph("b")
        inputs = [helper.make_empty_tensor_value_info(name) for name in ("iteration", "condition", "state")]
        y = graph.add(
            "Loop",
            graph.constant(2),
            "",
            "x",
            body=body.finish(inputs, "condition", repeated(body, residual, "state", nodes)),
        )
    else:
        y = repeated(graph, BLOCKS[kind], "x", nodes)
    return graph.finish([helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", WIDTH, WIDTH])], y)


def many_weights(megabytes: int, data: Path) -> onnx.GraphProto:
    """Layer i rotates its input by i + 1 places, so each has other weights."""
    graph, x = Graph(), "x"
    size = LARGE_WIDTH * LARGE_WIDTH * 4
    with data.open("wb") as file:
        for layer in range(-(-megabytes * 10**6 // size)):
            np.eye(LARGE_WIDTH, dtype=np.float32)[np.roll(np.arange(LARGE_WIDTH), -layer - 1)].tofile(file)
            tensor = TensorProto(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=[LARGE_WIDTH, LARGE_WIDTH])
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in {"location": data.name, "offset": layer * size, "length": size}.items():
                tensor.external_data.add(key=key, value=str(value))
            graph.constants.append(tensor)
            x = graph.add("Relu", graph.add("MatMul", x, tensor.name))
    return graph.finish([helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, LARGE_WIDTH])], x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["weights", *KINDS])
    parser.add_argument("size", type=int, help="megabytes of weights, or nodes")
    parser.add_argument("path", type=Path)
    args = parser.parse_args()
    if args.kind == "weights":
        graph = many_weights(args.size, args.path.with_suffix(".data"))
    else:
        graph = many_nodes(args.kind, args.size)
    args.path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString())


if __name__ == "__main__":
    main()
