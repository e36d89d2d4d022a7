"""`tercet convert --binarize`, against ONNX Runtime on weights that NumPy binarised."""

import re

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from programs import error_of, relative_error, run_model, save_arrays, tercet
from small_models import WEIGHTS, contents, dense_model, difference_model, port, save_model

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


# Each layer's weights, and the axes of one filter once the groups have an axis of their own.
LAYERS = {
    "plain": (normal(8, 3, 3, 3), (8, 27), (1,)),
    "grouped": (normal(8, 4, 3, 3), (8, 36), (1,)),
    "transposed": (normal(8, 3, 2, 2), (2, 4, 3, 4), (1, 3)),
    "rows": (normal(20, 96), (20, 96), (1,)),
    "columns": (normal(20, 5), (20, 5), (0,)),
}
NORM = {"gain": normal(8), "shift": normal(8), "mean": normal(8), "variance": np.ones(8, np.float32)}
X = normal(1, 3, 6, 6)


def binarized(name):
    weights, shape, axes = LAYERS[name]
    filters = weights.reshape(shape)
    return (np.abs(filters).mean(axes, keepdims=True) * np.sign(filters)).reshape(weights.shape)


def network(path, binary=()):
    nodes = [
        helper.make_node("Conv", ["x", "plain"], ["a"], "plain"),
        helper.make_node("BatchNormalization", ["a", *NORM], ["b"], "norm"),
        helper.make_node("Relu", ["b"], ["c"]),
        helper.make_node("Conv", ["c", "grouped"], ["d"], "grouped", group=2),
        helper.make_node("ConvTranspose", ["d", "transposed"], ["e"], "transposed", group=2, strides=[2, 2]),
        helper.make_node("Flatten", ["e"], ["f"]),
        helper.make_node("Gemm", ["f", "rows"], ["g"], "rows", transB=1),
        helper.make_node("MatMul", ["g", "columns"], ["y"], "columns"),
    ]
    weights = {name: binarized(name) if name in binary else layer[0] for name, layer in LAYERS.items()}
    return save_model(path, nodes, [port("x", X.shape)], [port("y", [1, 5])], weights | NORM)


def expected(folder, x, binary=()):
    return onnxruntime.InferenceSession(network(folder / "expected.onnx", binary)).run(None, {"x": x})[0]


def figure(text, row):
    return float(re.search(rf"^{row} +(?:[A-Z]\w+ +)?([\d.e-]+)", text, re.MULTILINE)[1])


@pytest.mark.parametrize("kept", [[], ["plain", "columns"]])
def test_weights_and_errors(tmp_path, kept):
    samples = [X, normal(*X.shape)]
    flags = [part for name in kept for part in ("--keep-float", name)]
    for number, x in enumerate(samples):
        flags += ["--samples", save_arrays(tmp_path / f"{number}.npz", {"x": x})]
    text = tercet("convert", network(tmp_path / "m.onnx"), "--binarize", *flags, "-o", tmp_path / "m.xml").stdout
    binary = LAYERS.keys() - kept
    assert relative_error(run_model(tmp_path / "m.xml", {"x": X})["y"], expected(tmp_path, X, binary)) < 1e-5
    for name in binary - {"plain"}:
        assert figure(text, name) == pytest.approx(relative_error(binarized(name), LAYERS[name][0]), abs=1e-3)
    worst = max(relative_error(expected(tmp_path, x, binary), expected(tmp_path, x)) for x in samples)
    assert figure(text, "y") == pytest.approx(worst, rel=0.01)
    assert text.count("it was named") == len(kept) and "random" not in text


@pytest.mark.parametrize("flags", [[], ["--compress-to-fp16"], ["--scale", "1,2,3"]])
def test_the_binary_image_takes_the_result(tmp_path, flags):
    """Even if it is converted again, with a scale that would fold into the first layer."""
    source, binary, again = network(tmp_path / "m.onnx"), tmp_path / "binary.xml", tmp_path / "again.xml"
    assert "--binarize" in tercet("inspect", source, "-d", "HETERO:FPGA,CPU", "--image", "binary").stdout
    assert "seeded random inputs" in tercet("convert", source, "--binarize", "-o", binary).stdout
    tercet("convert", binary, *flags, "-o", again)
    x = X * np.float32([1, 2, 3]).reshape(3, 1, 1) if "--scale" in flags else X
    got = run_model(again, {"x": x}, "FPGA", "--image", "binary")["y"]
    assert relative_error(got, expected(tmp_path, X, LAYERS)) < 5e-3


def test_shared_weights_change_only_for_their_binary_readers(tmp_path):
    nodes = [helper.make_node("MatMul", [x, "w"], [f"{x}w"], x) for x in "abc"]
    ports = [port(x, [1, 64]) for x in "abc"], [port(f"{x}w", [1, 48]) for x in "abc"]
    model = save_model(tmp_path / "m.onnx", nodes, *ports, {"w": WEIGHTS})
    tercet("convert", model, "--binarize", "--keep-float", "a", "-o", tmp_path / "m.xml")
    assert (tmp_path / "m.bin").stat().st_size < 2.1 * WEIGHTS.nbytes
    got = run_model(tmp_path / "m.xml", dict.fromkeys("abc", np.eye(1, 64, dtype=np.float32)))
    assert relative_error(got["aw"][0], WEIGHTS[0]) < 1e-6
    assert relative_error(got["cw"][0], np.sign(WEIGHTS[0]) * np.abs(WEIGHTS).mean(0)) < 1e-6


def test_refusals_write_nothing(tmp_path):
    dense, ir, new = dense_model(tmp_path), tmp_path / "m.xml", tmp_path / "new.xml"
    tercet("convert", dense, "-o", ir)
    product = [helper.make_node("MatMul", ["x", "w"], ["y"], "product")], [port("x", [1, 64])], [port("y", [1, 48])]
    infinite = save_model(tmp_path / "infinite.onnx", *product, {"w": WEIGHTS * np.float32("inf")})
    cases = {
        "'rectify' is to stay in float": [dense, "--binarize", "--keep-float", "rectify", "-o", new],
        "left to binarise": [difference_model(tmp_path), "--binarize", "-o", new],
        "layer 'product' (MatMul): its weights are not all finite": [infinite, "--binarize", "-o", new],
        "give them with --samples": [dense, "--binarize", "--input", "x[1,?]", "-o", new],
        "are for --binarize": [dense, "--keep-float", "product", "-o", new],
        "m.xml": [ir, "--binarize", "-o", ir],
    }
    before = contents(tmp_path)
    for cause, arguments in cases.items():
        assert cause in error_of(tercet("convert", *arguments, check=False))
    assert contents(tmp_path) == before
