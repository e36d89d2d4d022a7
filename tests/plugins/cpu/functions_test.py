"""The CPU's vector functions over all of f32, against numpy's in f64."""

import math

import numpy as np
import pytest
from onnx import helper
from programs import run_model
from small_models import port, save_model

SIZES = np.concatenate([np.logspace(-44, 38, 999), np.linspace(0.99, 1.01, 99), np.linspace(0, 100, 9999), [np.inf]])
VALUES = np.concatenate([SIZES, -SIZES, np.arange(1, 13000, 7) * np.pi / 2, [np.nan]]).astype(np.float32)


def check(tmp_path, op, exact, constants=None, rtol=1e-6, atol=2e-38, **attributes):
    """Results below the normal numbers may be zero."""
    node = helper.make_node(op, ["x", *(constants or {})], ["y"], **attributes)
    ports = [port("x", VALUES.shape)], [port("y", VALUES.shape)]
    got = run_model(save_model(tmp_path / "m.onnx", [node], *ports, constants or {}), {"x": VALUES})["y"]
    with np.errstate(all="ignore"):
        expected = exact(VALUES.astype(float)).astype(np.float32)
    np.testing.assert_allclose(got, expected, rtol=rtol, atol=atol)


@pytest.mark.parametrize(
    ("op", "exact"),
    [
        ("Log", np.log),
        ("Erf", np.vectorize(math.erf)),
        ("Elu", lambda x: np.where(x < 0, np.expm1(x), x)),
        ("Softsign", lambda x: x / (1 + np.abs(x))),
        *((op, getattr(np, op.lower())) for op in ("Sin", "Cos", "Tan", "Tanh")),
        *((op, getattr(np, f"arc{op[1:]}")) for op in ("Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh")),
    ],
)
def test_a_function_is_accurate(tmp_path, op, exact):
    check(tmp_path, op, exact)


@pytest.mark.parametrize(
    ("op", "exact"),
    [("Exp", np.exp), ("Sigmoid", lambda x: 1 / (1 + np.exp(-x))), ("Sinh", np.sinh), ("Cosh", np.cosh)],
)
def test_an_exponential_is_accurate_to_the_ends_of_its_range(tmp_path, op, exact):
    check(tmp_path, op, exact, rtol=6e-6)


@pytest.mark.parametrize("exponent", [-8, -3, -1.5, -1, -0.5, 0, 0.3, 0.5, 1.5, 3, 4, 7.5, 8, 9])
def test_a_power_is_accurate(tmp_path, exponent):
    exponent = np.float32(exponent)
    # An array of exponents keeps numpy from taking a square root, which differs at minus infinity.
    check(tmp_path, "Pow", lambda x: np.power(x, np.full_like(x, exponent)), {"exponent": np.array(exponent)})


@pytest.mark.parametrize("divisor", [0.01, -0.7, 1, np.pi / 2, 3e-5, 1e-42, 1e35, 0, -np.inf, np.nan])
def test_a_remainder_is_exact(tmp_path, divisor):
    divisor = np.float32(divisor)
    check(tmp_path, "Mod", lambda x: np.fmod(x, divisor), {"divisor": np.array(divisor)}, rtol=0, atol=0, fmod=1)
