"""Builds IR with OpenVINO's own API, and compares Tercet with OpenVINO on it."""

import numpy as np
import openvino as ov
from openvino.utils.node_factory import NodeFactory
from programs import relative_error, run_model, tercet

CORE = ov.Core()


class Network:
    """A model in the making, with seeded data for its inputs."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        self.parameters = []
        self.data = {}

    def values(self, *shape, low=-1.0, high=1.0):
        return self.random.uniform(low, high, shape).astype(np.float32)

    def given(self, array, declared=None):
        """An input that holds `array`. `declared` is its shape in the file, where -1 is unknown."""
        array = np.asarray(array)
        name = f"x{len(self.data)}"
        parameter = ov.opset1.parameter(list(array.shape if declared is None else declared), array.dtype, name=name)
        self.parameters.append(parameter)
        self.data[name] = array
        return parameter

    def input(self, *shape, declared=None, **bounds):
        return self.given(self.values(*shape, **bounds), declared)

    def save(self, results, path, compress=False):
        """`results` are nodes, which stand for all of their outputs, or single outputs."""
        outputs = [port for item in results for port in (item.outputs() if isinstance(item, ov.Node) else [item])]
        for index, output in enumerate(outputs):
            output.set_names({f"y{index}"})
        ov.save_model(ov.Model(outputs, self.parameters), path, compress_to_fp16=compress)
        return path


def op(name, opset, *inputs, **attributes):
    """A node of that opset. Inputs that are plain data become constants, with floats as f32."""

    def port(value):
        if not isinstance(value, ov.Node | ov.Output):
            array = np.asarray(value)
            value = ov.op.Constant(array.astype(np.float32) if array.dtype == np.float64 else array)
        return value if isinstance(value, ov.Output) else value.output(0)

    return NodeFactory(f"opset{opset}").create(name, [port(value) for value in inputs], attributes)


def run_openvino(path, inputs):
    """The outputs under each of their names."""
    compiled = CORE.compile_model(CORE.read_model(path), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    results = compiled(inputs)
    return {name: results[index] for index, port in enumerate(compiled.outputs) for name in port.names}


def is_same(got, expected, tolerance):
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return False
    rounded = np.isfinite(expected) & (expected.dtype.kind == "f")
    is_exact = np.array_equal(got[~rounded], expected[~rounded], equal_nan=True)
    return is_exact and relative_error(got[rounded], expected[rounded]) <= tolerance


def assert_same(got, expected, who, tolerance=1e-5):
    wrong = sorted(name for name, array in expected.items() if not is_same(got[name], array, tolerance))
    assert not wrong, f"{who} differs in {wrong}, such as\n{got[wrong[0]]!r}\nfor\n{expected[wrong[0]]!r}"


def assert_written_well(path, inputs, expected, tolerance=1e-5):
    """Converts the model, and runs the result in both engines."""
    written = path.with_name("written.xml")
    tercet("convert", path, "-o", written)
    assert_same(run_openvino(written, inputs), expected, "OpenVINO on Tercet's file", tolerance)
    assert_same(run_model(written, inputs, "CPU"), expected, "Tercet on its own file", tolerance)


def assert_agrees(build, folder):
    """`build` takes a `Network` and yields the results."""
    network = Network()
    path = network.save(list(build(network)), folder / "model.xml")
    expected = run_openvino(path, network.data)
    assert_same(run_model(path, network.data, "REFERENCE"), expected, "Tercet on OpenVINO's file")
    assert_written_well(path, network.data, expected)


class Cases(list):
    """A decorator that lists functions for `assert_agrees`."""

    def __call__(self, build):
        self.append(build)
        return build
