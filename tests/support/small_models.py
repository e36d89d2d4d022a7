"""ONNX models of a few layers, for tests of the programs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from programs import ROOT

DEMO = ROOT / "samples/demo"
DEMO_MODEL = DEMO / "fashion_alexnet.onnx"
TINY_IMAGE = ROOT / "tests/plugins/fpga_dla/images/tiny"


def port(name, shape, dtype=np.float32):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def save_model(path, nodes, inputs, outputs, constants=None, **saving):
    initializers = [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path, **saving)
    return path


def identity_model(folder, shape, dtype=np.float32, source="x", result="y"):
    """Gives back what a program fed it."""
    node = helper.make_node("Identity", [source], [result])
    return save_model(folder / "identity.onnx", [node], [port(source, shape, dtype)], [port(result, shape, dtype)])


def difference_model(folder, shape=(1, 3)):
    """y = a - b"""
    node = helper.make_node("Sub", ["a", "b"], ["y"], name="subtract")
    return save_model(folder / "difference.onnx", [node], [port("a", shape), port("b", shape)], [port("y", shape)])


WEIGHTS = np.random.default_rng(0).standard_normal((64, 48)).astype(np.float32)


def dense_model(folder, batch=1, layer="product", **saving):
    """hidden = x @ WEIGHTS, y = relu(hidden)"""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["hidden"], name=layer),
        helper.make_node("Relu", ["hidden"], ["y"], name="rectify"),
    ]
    inputs, outputs = [port("x", [batch, 64])], [port("y", [batch, 48])]
    return save_model(folder / "dense.onnx", nodes, inputs, outputs, {"w": WEIGHTS}, **saving)


def dense_case(batch=1):
    """An input of `dense_model`, and its output."""
    x = np.random.default_rng(1).standard_normal((batch, 64)).astype(np.float32)
    return x, np.maximum(x @ WEIGHTS, 0)


def contents(folder):
    """Every file's bytes, hidden files too, to show that a failure changed nothing."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
