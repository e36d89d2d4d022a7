"""The CPU's paired and 16-bit products, against NumPy in f64, on data that a shared scale could get wrong."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from programs import load_arrays, relative_error, run_model, save_arrays, tercet
from small_models import port, save_model

PROCESSOR = Path("/proc/cpuinfo").read_text()
PAIRED_FLOATS = "gemm_paired" if "avx512vl" in PROCESSOR else "gemm"
# The precision, whether products are paired, what the counters call that, and the largest error of a row.
WAYS = [
    ("f32", 1, PAIRED_FLOATS, 2e-6),
    ("bfp16", 0, "gemm_int16", 6e-4),
    ("bfp16", 1, "gemm_(paired_)?int16", 6e-4),
]
each_way = pytest.mark.parametrize(("precision", "pairing", "kernel", "limit"), WAYS)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def multiply(folder, x, weights, precision, pairing=1):
    """Tercet's product, the exact one, and the kernel's name."""
    x, weights = x.astype(np.float32), weights.astype(np.float32)
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    ports = [port("x", x.shape)], [port("y", [len(x), weights.shape[1]])]
    model = save_model(folder / "m.onnx", [node], *ports, {"w": weights})
    files = ["-i", save_arrays(folder / "x.npz", {"x": x}), "-o", folder / "y.npz", "--report", folder / "r.json"]
    tercet("run", model, *files, "--precision", precision, env=os.environ | {"TERCET_CPU_PAIRING": str(pairing)})
    (counter,) = json.loads((folder / "r.json").read_text())["counters"]
    with np.errstate(invalid="ignore"):
        return load_arrays(folder / "y.npz")["y"], x.astype(float) @ weights.astype(float), counter["kernel"]


def worst_error(got, exact, axis=1):
    """Of any one row, or column."""
    return np.max(np.linalg.norm(got - exact, axis=axis) / np.linalg.norm(exact, axis=axis))


@each_way
@pytest.mark.parametrize("depth", [200, 767, 769, 1537, 3100])
def test_each_row_is_accurate_whatever_its_size(tmp_path, depth, precision, pairing, kernel, limit):
    x = np.maximum(normal(61, depth), 0) * np.logspace(-12, 12, 61)[:, None]
    got, exact, name = multiply(tmp_path, x, normal(depth, 501), precision, pairing)
    assert re.fullmatch(kernel, name)
    assert worst_error(got, exact) < limit


@each_way
def test_rows_whose_squares_leave_the_range_of_f32(tmp_path, precision, pairing, kernel, limit):
    x = normal(60, 400) * np.repeat([1e-28, 1e-21, 1e21, 1e34], 15)[:, None]
    got, exact, name = multiply(tmp_path, x, normal(400, 500), precision, pairing)
    assert re.fullmatch(kernel, name)
    assert worst_error(got, exact) < 4 * limit


@each_way
def test_each_column_is_accurate_whatever_its_size(tmp_path, precision, pairing, kernel, limit):
    weights = normal(400, 500) * np.logspace(-25, 25, 500)
    got, exact, name = multiply(tmp_path, normal(60, 400), weights, precision, pairing)
    assert re.fullmatch(kernel, name)
    assert worst_error(got, exact, axis=0) < 4 * limit


@each_way
def test_large_features_with_small_weights_do_not_drown_the_others(tmp_path, precision, pairing, kernel, limit):
    units = np.ones(400)
    units[::10] = 1e7
    weights = normal(400, 500) / units[:, None]
    weights[10] = 0
    got, exact, name = multiply(tmp_path, normal(60, 400) * units, weights, precision, pairing)
    assert re.fullmatch(kernel, name)
    assert worst_error(got, exact) < limit


@each_way
def test_the_largest_sums_do_not_overflow(tmp_path, precision, pairing, kernel, limit):
    """A row that is parallel to a column meets the bound that their lengths set."""
    weights = np.sign(normal(1536, 500))
    x = np.concatenate([weights.T[:30], -weights.T[:30]])
    got, exact, name = multiply(tmp_path, x, weights, precision, pairing)
    assert re.fullmatch(kernel, name)
    assert worst_error(got, exact) < 2 * limit


@each_way
def test_a_row_does_not_touch_the_others(tmp_path, precision, pairing, kernel, limit):
    x = normal(60, 400)
    x[0], x[1, 5], x[2, 399] = 0, np.nan, np.inf
    got, exact, name = multiply(tmp_path, x, normal(400, 500), precision, pairing)
    assert re.fullmatch(kernel, name)
    assert not got[0].any() and np.isnan(got[1]).all() and not np.isfinite(got[2]).any()
    assert worst_error(got[3:], exact[3:]) < limit
    assert precision != "f32" or np.array_equal(got[2], exact[2])


def test_f32_selects_exactly_with_sparse_weights(tmp_path):
    got, exact, _ = multiply(tmp_path, normal(60, 400) * np.logspace(-8, 8, 400), np.eye(400)[::-1], "f32")
    assert np.array_equal(got, exact)


def test_f32_is_exact_on_small_whole_numbers(tmp_path):
    got, exact, name = multiply(tmp_path, np.round(4 * normal(60, 400)), np.round(4 * normal(400, 500)), "f32")
    assert name == PAIRED_FLOATS and np.array_equal(got, exact)


@pytest.mark.parametrize("precision", ["f32", "bfp16"])
@pytest.mark.parametrize("rows", [1, 60])
def test_an_infinite_weight_stays_in_its_column(tmp_path, rows, precision):
    weights = normal(600, 500)
    weights[7, 0] = np.inf
    got, exact, _ = multiply(tmp_path, normal(rows, 600), weights, precision)
    assert np.array_equal(got[:, 0], exact[:, 0]) and worst_error(got[:, 1:], exact[:, 1:]) < 2e-6


@pytest.mark.parametrize("columns", [130, 4100])
def test_one_row_times_narrow_weights(tmp_path, columns):
    units = np.logspace(-2, 2, 2100)
    weights = normal(2100, columns) / units[:, None] * np.logspace(-9, 9, columns)
    got, exact, name = multiply(tmp_path, np.maximum(normal(1, 2100), 0) * units, weights, "bfp16")
    assert name == "vector_product_int16"
    assert worst_error(got / np.logspace(-9, 9, columns), exact / np.logspace(-9, 9, columns)) < 1e-4


def rounded_to_bf16(values):
    bits = values.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


@pytest.mark.skipif("avx512_bf16" not in PROCESSOR, reason="the processor has no bf16")
@pytest.mark.parametrize("op", ["MatMul", "Gemm", "Conv"])
def test_bf16_rounds_the_operands_and_sums_in_f32(tmp_path, op):
    x, weights = normal(20, 48).astype(np.float32), normal(48, 40).astype(np.float32)
    exact = rounded_to_bf16(x).astype(float) @ rounded_to_bf16(weights)
    if op == "Conv":
        x, weights, exact = x.T[None], weights.T[..., None], exact.T[None]
    node = helper.make_node(op, ["x", "w"], ["y"], **({"transB": 1} if op == "Gemm" else {}))
    constants = {"w": weights.T if op == "Gemm" else weights}
    model = save_model(tmp_path / "m.onnx", [node], [port("x", x.shape)], [port("y", exact.shape)], constants)
    got = run_model(model, {"x": np.ascontiguousarray(x)}, "CPU", "--precision", "bf16")["y"]
    assert relative_error(got, exact) < 1e-6
