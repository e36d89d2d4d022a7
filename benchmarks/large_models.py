"""Writes ONNX models that are large in weights or in nodes, for conversion.py."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper
from onnx_graphs import Graph, floats, save

WIDTH = 8
LARGE_WIDTH = 8192
RANDOM = np.random.default_rng(0)


def weights(graph: Graph, *shape: int) -> str:
    return graph.constant(RANDOM.uniform(0.99, 1.01, shape).astype(np.float32))


# Each adds a block after `x`, which has shape [batch, WIDTH, WIDTH].
def residual(graph: Graph, x: str) -> str:
    layer = graph.add("Add", graph.add("MatMul", x, weights(graph, WIDTH, WIDTH)), weights(graph, WIDTH))
    return graph.add("Add", x, graph.add("Relu", layer))


def scales(graph: Graph, x: str) -> str:
    return graph.add("Add", graph.add("Mul", x, weights(graph, WIDTH)), weights(graph, WIDTH))


def transposes(graph: Graph, x: str) -> str:
    return graph.add("Tanh", graph.add("Transpose", x, perm=[0, 2, 1]))


def shapes(graph: Graph, x: str) -> str:
    batch = graph.add("Gather", graph.add("Shape", x), graph.constant([0]))
    flat = graph.add("Reshape", x, graph.add("Concat", batch, graph.constant([WIDTH * WIDTH]), axis=0))
    return graph.add("Reshape", graph.add("Softmax", flat), graph.add("Shape", x))


def outputs(graph: Graph, x: str) -> str:
    graph.outputs.append(graph.add("Relu", graph.add("Mul", x, weights(graph, WIDTH))))
    return x


def branches(graph: Graph, x: str) -> str:
    bodies = {}
    for name, op in [("then_branch", "Tanh"), ("else_branch", "Relu")]:
        body = Graph(f"{name}{len(graph.nodes)}_")
        bodies[name] = body.finish([], body.add(op, x))
    condition = graph.add("Greater", graph.add("ReduceSum", x, keepdims=0), weights(graph))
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
        step = body.finish(inputs, "condition", repeated(body, residual, "state", nodes))
        step.output[0].type.tensor_type.elem_type = TensorProto.BOOL
        y = graph.add("Loop", graph.constant(2), "", "x", body=step)
    else:
        y = repeated(graph, BLOCKS[kind], "x", nodes)
    return graph.finish([floats("x", ["batch", WIDTH, WIDTH])], y)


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
    return graph.finish([floats("x", [1, LARGE_WIDTH])], x)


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
    save(graph, args.path)


if __name__ == "__main__":
    main()
