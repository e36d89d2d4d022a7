"""Builds small ONNX models, and gets their right outputs from independent engines."""

from dataclasses import dataclass, field

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(7)


def normal(*shape, dtype=np.float32):
    return np.asarray(RANDOM.standard_normal(shape), dtype)


def uniform(low, high, *shape, dtype=np.float32):
    return np.asarray(RANDOM.uniform(low, high, shape), dtype)


def floats(values):
    return np.array(values, np.float32)


def ints(values):
    return np.array(values, np.int64)


@dataclass
class Fixed:
    """An initializer. Plain arrays are inputs of the model."""

    array: np.ndarray


def fixed(value):
    array = np.asarray(value)
    return Fixed(array.astype(np.float32) if array.dtype == np.float64 and array is not value else array)


def tensor_input(name, shape, element_type=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element_type, shape)


def make_model(nodes, inputs, outputs, initializers=(), opset=20, functions=()):
    """`inputs` are value infos, or names of f32 inputs of shape [2,3]. `outputs` are names."""
    graph = make_graph(nodes, inputs, outputs, initializers)
    domains = {node.domain for body in [nodes, *(f.node for f in functions)] for node in body} - {""}
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in sorted(domains))]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=list(functions))


def make_graph(nodes, inputs, outputs, initializers=()):
    inputs = [tensor_input(item, [2, 3]) if isinstance(item, str) else item for item in inputs]
    outputs = [helper.make_empty_tensor_value_info(name) for name in outputs]
    return helper.make_graph(nodes, "graph", inputs, outputs, list(initializers))


def save(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def by_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def by_onnx_reference(model, inputs):
    """For what ONNX Runtime does not run."""
    return ReferenceEvaluator(model).run(None, inputs)


@dataclass
class Case:
    """One node. `expect` is an engine, or a list of the outputs as the specification gives them."""

    op: str
    operands: tuple
    attributes: dict = field(default_factory=dict)
    opset: int = 20
    outputs: int = 1
    expect: object = by_onnxruntime
    needs_sizes: bool = False

    def __str__(self):
        shapes = [None if item is None else getattr(item, "array", item).shape for item in self.operands]
        return f"{self.op}-{self.opset} {shapes} {self.attributes}"


def case(op, *operands, opset=20, outputs=1, expect=by_onnxruntime, needs_sizes=False, **attributes):
    return Case(op, operands, attributes, opset, outputs, expect, needs_sizes)


def output_names(index, item):
    return [f"{item.op}_{index}_out{port}" for port in range(item.outputs)]


def model_of(cases, declare=lambda array: array.shape):
    """One model with a node for each of `cases`, which share an opset, and its inputs. `declare` gives their shapes."""
    nodes, inputs, initializers, arrays = [], [], [], {}
    for index, item in enumerate(cases):
        names = ["" if operand is None else f"in{index}_{port}" for port, operand in enumerate(item.operands)]
        for name, operand in zip(names, item.operands, strict=True):
            if isinstance(operand, Fixed):
                initializers.append(numpy_helper.from_array(operand.array, name))
            elif operand is not None:
                shape = list(operand.shape if item.needs_sizes else declare(operand))
                if operand.dtype.kind == "i":  # The length of a list or an index decides a rank.
                    shape[-1:] = operand.shape[-1:]
                inputs.append(tensor_input(name, shape, helper.np_dtype_to_tensor_dtype(operand.dtype)))
                arrays[name] = operand
        nodes.append(helper.make_node(item.op, names, output_names(index, item), **item.attributes))
    outputs = [name for node in nodes for name in node.output]
    return make_model(nodes, inputs, outputs, initializers, cases[0].opset), arrays


def expected_outputs(item):
    return item.expect(*model_of([item])) if callable(item.expect) else item.expect


def assert_same(got, expected, what=""):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), what
    if expected.dtype.kind == "f":
        tolerance = 4e-3 if expected.dtype == np.float16 else 5e-5
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance / 2, err_msg=what)
    else:
        np.testing.assert_array_equal(got, expected, err_msg=what)
