"""`tercet compare`."""

import numpy as np
from onnx import helper
from programs import error_of, tercet
from small_models import DEMO_MODEL, TINY_IMAGE, port, save_model


def underflowing_model(folder):
    """The second product is too small for the overlay's f16."""
    nodes = [
        helper.make_node("MatMul", ["x", "small"], ["a"], name="first"),
        helper.make_node("Relu", ["a"], ["b"], name="rectify"),
        helper.make_node("MatMul", ["b", "tiny"], ["c"], name="second"),
        helper.make_node("MatMul", ["c", "small"], ["y"], name="third"),
    ]
    small = np.random.default_rng(0).random((32, 32), np.float32)
    constants = {"small": small, "tiny": small * 1e-10}
    return save_model(folder / "m.onnx", nodes, [port("x", [1, 32])], [port("y", [1, 32])], constants)


def layers_of(text):
    return [line.split()[0] for line in text.split("\n\n")[1].splitlines()[1:] if "[" in line]


def test_names_the_first_layer_that_goes_wrong(tmp_path):
    flags = ["-d", "REFERENCE", "-d", "CPU", "-d", "FPGA", "--image", TINY_IMAGE]
    text = tercet("compare", underflowing_model(tmp_path), *flags).stdout
    assert "CPU: every layer is within 0.0001 of REFERENCE." in text
    assert "the first layer that is not within 0.02 of REFERENCE is 'second' (MatMul)" in text
    assert "the first output that is not within 0.02 of REFERENCE is 'y'" in text
    assert layers_of(text) == ["first", "second", "third"] and "first to rectify" in text
    every = tercet("compare", tmp_path / "m.onnx", *flags, "--all-layers").stdout
    assert layers_of(every) == ["first", "rectify", "second", "third"]


def test_the_tolerance_decides():
    flags = ["-d", "CPU", "-d", "HETERO:FPGA,CPU", "--image", TINY_IMAGE]
    assert "every layer is within" in tercet("compare", DEMO_MODEL, *flags).stdout
    assert "the first layer that is not" in tercet("compare", DEMO_MODEL, *flags, "--tolerance", "1e-6").stdout


def test_needs_two_devices():
    assert "two devices" in error_of(tercet("compare", DEMO_MODEL, "-d", "CPU", check=False))
