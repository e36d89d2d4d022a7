"""Kinds of fault that users of other engines have met, on every device. Stated values are the specification's."""

import numpy as np
import pytest
from campaign import Worker
from drawing import Drawing

NONE = np.zeros(0, np.float32)


def floats(*values):
    return np.array(values, np.float32)


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_no_window_starts_in_the_padding(check):
    d = Drawing(opset=22)
    x = d.input(counting(1, 1, 5, 5))
    window = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    largest, mean = (d.add(op, x, **window) for op in ("MaxPool", "AveragePool"))
    means = [[0, 1.5, 3.5], [7.5, 9, 11], [17.5, 19, 21]]
    check(d, (largest, [[[[0, 2, 4], [10, 12, 14], [20, 22, 24]]]]), (mean, [[means]]), overlay=True)


@pytest.mark.parametrize(
    ("side", "odd", "turned"), [("UPPER", [21, 32, 3], [1, 10, 102, 20]), ("LOWER", [10, 21, 32], [10, 102, 20, 200])]
)
def test_same_padding(check, side, odd, turned):
    d = Drawing()
    same, x, taps = {"auto_pad": f"SAME_{side}"}, d.input(floats([[1, 2, 3]])), floats([[1, 10]])
    spread = d.add("ConvTranspose", d.input(floats([[1, 2]])), floats([[1, 10, 100]]), strides=[2], **same)
    check(d, (d.add("Conv", x, taps, **same), [[odd]]), (spread, [[turned]]), overlay=True)


@pytest.mark.parametrize(("side", "expected"), [("UPPER", [30, 41, 52, 3, 4]), ("LOWER", [20, 30, 41, 52, 3])])
def test_same_padding_with_dilation(worker, side, expected):
    """ONNX Runtime does not run it."""
    d = Drawing()
    y = d.add("Conv", d.input(floats([[1, 2, 3, 4, 5]])), floats([[1, 10]]), dilations=[3])
    d.sample.nodes[0].attribute.add(name="auto_pad", type="STRING", s=f"SAME_{side}".encode())
    for way, outputs in worker.call("outcomes", d.finish(y), ("",)).items():
        np.testing.assert_allclose(
            outputs[y], [[expected]], atol=52 / 8 if "fp" in way or "binary" in way else 0, err_msg=way
        )


def test_nearest_resize_with_ties(check):
    d = Drawing(opset=11)
    x = d.input(counting(1, 1, 1, 20))
    y = d.add("Resize", x, NONE, NONE, [1, 1, 1, 6], mode="nearest", nearest_mode="round_prefer_ceil")
    check(d, (y, [[[[1, 5, 8, 11, 15, 18]]]]), overlay=True)


@pytest.mark.parametrize("opset", [11, 13, 18])
def test_each_op_has_the_meaning_of_the_models_opset(check, opset):
    d = Drawing(opset=opset)
    x = d.input(np.ones((1, 2, 3), np.float32))
    outputs = [
        (d.add("Softmax", x, axis=1), np.full((1, 2, 3), 1 / 6 if opset < 13 else 1 / 2)),
        (d.add("ReduceSum", x, axes=[-1], keepdims=0), [[3, 3]]),
        (d.add("ReduceSum", x), [[[6]]]),
        (d.add("ReduceMax", x, axes=[-2, 0]), [[[1, 1, 1]]]),
        (d.add("Unsqueeze", x, axes=[-1, 0]), np.ones((1, 1, 2, 3, 1))),
    ]
    if opset >= 13:
        outputs.append((d.add("ReduceSum", x, []), [[[6]]]))
        outputs.append((d.add("ReduceSum", x, [], noop_with_empty_axes=1), d[x]))
    check(d, *outputs)


@pytest.mark.parametrize("kind", ["input", "constant"])
def test_an_index_counts_from_the_end_and_must_not_pass_it(check, worker, kind):
    d = Drawing()
    index = getattr(d, kind)([-1])
    y = d.add("Gather", d.input(floats(4, 5, 6)), index)
    check(d, (y, [6]))
    d[index][0] = 3
    for way, outcome in worker.call("outcomes", d.finish(y), ("",)).items():
        assert f"'Gather_{y}'" in outcome and "index 3" in outcome, way


def test_integers_past_32_bits(check):
    d = Drawing()
    x = d.input([2**40 + 1, -(2**53) - 1])
    y = d.add("Add", d.add("Mul", x, 3), 2**33)
    check(d, (y, [3 * 2**40 + 3 + 2**33, -3 * 2**53 - 3 + 2**33]), (d.add("ReduceSum", x), [2**40 - 2**53]))


def test_nan_passes_through_relu(check):
    d = Drawing()
    x = d.input(floats([[[np.nan, -1, 2]]]))
    expected = [[[[np.nan, 0, 4]]]]
    check(
        d, (d.add("Relu", d.add("Conv", x, floats([[[2]]]))), expected), (d.add("Relu", d.add("Add", x, x)), expected)
    )


def test_large_arguments_of_functions_like_exp(check):
    d = Drawing()
    x = d.input(floats(-1e4, -200, 20, 200, 1e4))
    linear = [0, 0, 20, 200, 1e4]
    check(
        d,
        *((d.add(op, x), linear) for op in ("Softplus", "Mish", "Gelu")),
        (d.add("Sigmoid", x), [0, 0, 1, 1, 1]),
        (d.add("Tanh", x), [-1, -1, 1, 1, 1]),
        (d.add("Exp", x), [0, 0, 485165195, np.inf, np.inf]),
        (d.add("Softmax", x), [0, 0, 0, 0, 1]),
        (d.add("ReduceLogSumExp", x), [1e4]),
    )


def test_tensors_with_no_elements(check):
    d = Drawing()
    no_images, no_terms = d.input(d.normal(0, 3, 4, 4)), d.input(d.normal(2, 0))
    check(
        d,
        (d.add("Relu", d.add("Conv", no_images, d.normal(5, 3, 3, 3))), np.zeros((0, 5, 2, 2))),
        (d.add("MatMul", no_terms, d.normal(0, 3)), np.zeros((2, 3))),
        (d.add("ReduceSum", no_terms, axes=[1]), [[0], [0]]),
        (d.add("Concat", no_terms, floats([1], [2]), axis=1), [[1], [2]]),
    )


def test_fusion_keeps_the_values(check):
    d = Drawing()
    x = d.input(-d.positive(1, 4, 6, 6))
    padded = d.add("Pad", x, [0, 0, 1, 1] * 2)
    pools = [d.add(op, padded, kernel_shape=[3, 3]) for op in ("MaxPool", "AveragePool")]
    sums = [d.add("Conv", x, d.normal(6, 4, 1, 1)) for _ in range(4)]
    # As many columns as channels, and a bias that adds images.
    biased = [d.add("Add", y, d.normal(*shape)) for y, shape in zip(sums, [(6,), (6, 1), (2, 6, 1, 1)], strict=False)]
    shared = d.add("Add", sums[3], d.normal(6, 1, 1))
    check(d, *pools, *biased, d.add("Add", d.add("Relu", shared), shared), sums[3], overlay=True)


def test_sums_and_norms_do_not_overflow_in_f16(check):
    """The overlay's results are FP16, so it may refuse; no device may give an infinity."""
    d = Drawing()
    total = d.add("MatMul", d.input(np.full((1, 1024), 10, np.float32)), np.full((1024, 1), 10, np.float32))
    assert check(d, (total, [[102_400]]))["FPGA, large_fp16: refused as out of range"] == 1
    x = d.add("MatMul", d.input(floats([20, 300, -300])), np.eye(3, dtype=np.float32))
    norm = d.add("LayerNormalization", d.add("Slice", x, [1], [3], [1]), floats(1, 1))
    outputs = (d.add("Mish", x), [[20, 300, 0]]), (d.add("MatMul", norm, floats([1], [-1])), [[2]])
    check(d, *outputs, overlay=True)


def test_each_request_gets_the_shape_of_its_own_target(check):
    d = Drawing()
    x, target = d.input(d.normal(2, 6)), d.input([3, 4])
    y = d.add("Softmax", d.add("Reshape", d.add("MatMul", x, d.normal(6, 6)), target))
    check(d, y, other_inputs={x: d[x], target: np.array([6, 2])}, overlay=True)


@pytest.mark.parametrize("first", ["AC", "B"])
def test_a_split_that_returns_to_its_first_device(check, first):
    d = Drawing()
    x = d.input(d.normal(1, 4, 3, 3))
    a = d.add("Conv", x, d.normal(4, 4, 1, 1))
    b = d.add("Add", d.add("Conv", a, d.normal(4, 4, 1, 1)), x)
    c = d.add("Add", a, b)
    names = [node.name for node in d.sample.nodes]
    layers = [names[0], names[3]] if first == "AC" else names[1:3]
    check(d, c, ways=("HETERO", "GPU, HETERO", "FPGA"), on_first_device=layers, overlay=True)


def test_an_application_with_a_decimal_comma_locale(worker, comma_locale):
    d = Drawing()
    x = d.add("Conv", d.input(d.normal(1, 16, 4, 4)), d.normal(16, 16, 3, 3, scale=0.1), pads=[1] * 4)
    sample = d.finish(d.add("Elu", d.add("Clip", x, -1.25, 1234.5), alpha=0.75))
    own = Worker()
    own.call("use_locale", comma_locale)
    faults, counts = own.compare(sample, ("IR", "CPU", "GPU, f32", "FPGA"))
    assert not faults and counts["kernel GPU winograd_input"]
