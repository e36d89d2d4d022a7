"""Times ops that no large network is bound by, each alone, beside the peers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from model_table import Case, time_models
from onnx import TensorProto, helper, shape_inference
from onnx_graphs import Graph, save

RANDOM = np.random.default_rng(0)
SHAPE = (1, 64, 56, 56)


def numbers(low: float = -3, high: float = 3, shape: tuple[int, ...] = SHAPE, dtype: type = np.float32) -> np.ndarray:
    return RANDOM.uniform(low, high, shape).astype(dtype)


def integers(shape: tuple[int, ...] = SHAPE) -> np.ndarray:
    return numbers(0, 1000, shape, np.int64)


def mask(shape: tuple[int, ...] = SHAPE) -> np.ndarray:
    return numbers(shape=shape) > 0


def layers() -> Iterator[tuple[str, list[Any], list[Any], dict[str, Any]]]:
    """Each one's name, which starts with its op; its inputs; the constants after those; and its attributes."""
    for op in ("Tanh", "Elu", "Softplus", "Softsign", "Tan", "Sinh", "Asinh"):
        yield op, [numbers()], [], {}
    yield "Acos", [numbers(-1, 1)], [], {}
    yield "Mod of floats", [numbers(-100, 100)], [np.float32(0.7)], {"fmod": 1}
    yield "Mod of integers", [integers()], [np.int64(91)], {}
    yield "Greater than a number", [numbers()], [np.float32(0)], {}
    yield "Equal, integers", [integers(), integers()], [], {}
    yield "Mul, integers by a number", [integers()], [np.int64(3)], {}
    yield "And, a row by a column", [mask((1, 512)), mask((512, 1))], [], {}
    yield "Where", [mask(), numbers(), numbers()], [], {}
    yield "Where, scores or a number", [mask((128, 128)), numbers(shape=(12, 128, 128))], [np.float32(-1e4)], {}
    yield "Cast, bytes to floats", [numbers(0, 255, dtype=np.uint8)], [], {"to": TensorProto.FLOAT}
    yield "Cast, floats to integers", [numbers(-100, 100)], [], {"to": TensorProto.INT64}
    yield "NonZero", [mask()], [], {}
    yield "ReduceProd", [numbers(0.9, 1.1)], [np.array([1])], {}
    yield "CumSum, an outer axis", [numbers()], [np.int64(1)], {}
    yield "Gather, the last axis", [numbers()], [RANDOM.permutation(SHAPE[-1])], {"axis": -1}
    yield "MaxPool with indices", [numbers()], [], {"kernel_shape": [2, 2], "strides": [2, 2]}


def models(folder: Path) -> Iterator[Case]:
    files = folder / "model.onnx", folder / "inputs.npz"
    for name, arrays, constants, attributes in layers():
        inputs = {f"x{place}": array for place, array in enumerate(arrays)}
        graph = Graph()
        op = name.split()[0].rstrip(",")
        graph.add(op, *inputs, *map(graph.constant, constants), **attributes)
        results = graph.nodes[0].output
        if op == "MaxPool":
            results.append("indices")
        ports = [
            helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for key, array in inputs.items()
        ]
        untyped = graph.finish(ports)
        untyped.output.extend(map(helper.make_empty_tensor_value_info, results))
        save(untyped, files[0])
        shape_inference.infer_shapes_path(files[0])
        np.savez(files[1], allow_pickle=False, **inputs)
        yield name, *files


if __name__ == "__main__":
    time_models(__doc__, models)
