"""The smallest graphs of faults that Tercet has had, and graphs that rule out suspected ones."""

import numpy as np
import pytest
from drawing import Drawing
from onnx import helper
from programs import relative_error, run_model, tercet
from small_models import port, save_model

# The input's shape, the filters', and the attributes, by the kernel that AVX-512 then takes.
WINOGRAD = {
    "winograd_4x4": ((1, 64, 12, 12), (64, 64, 3, 3), {"pads": [1] * 4}),
    "winograd_2x2": ((1, 32, 12, 12), (32, 32, 5, 5), {}),
    "winograd_3x3": ((1, 3, 50, 50), (48, 3, 7, 7), {"strides": [2, 2], "pads": [3] * 4}),
    "winograd_4x4_raw": ((1, 100, 7, 7), (96, 100, 3, 3), {"pads": [1] * 4}),
    "winograd_4x4_paired": ((1, 256, 28, 28), (256, 256, 3, 3), {"pads": [1] * 4}),
    "winograd": ((1, 100, 16, 16), (80, 50, 3, 3), {"group": 2, "dilations": [2, 2], "pads": [2] * 4}),
    "winograd_4x4, on a volume": ((1, 32, 6, 12, 12), (32, 32, 3, 3, 3), {"pads": [1] * 6}),
}


def assert_as_onnxruntime(worker, d, y, ways):
    """Gives the kernels. These layers are too large for many trials on REFERENCE, and their tolerance is plain."""
    kernels, reached = set(), ~np.isfinite(d[d.sample.nodes[0].output[0]])
    for way, outcome in worker.call("outcomes", d.finish(y), ways).items():
        decided = ~reached if "16" in way else ...
        np.testing.assert_allclose(outcome[y][decided], d[y][decided], atol=0.05 if "16" in way else 1e-4, err_msg=way)
        kernels |= outcome["kernels"]
    return kernels


@pytest.mark.parametrize("kernel", WINOGRAD)
def test_an_infinity_or_a_nan_reaches_only_the_windows_that_hold_it(worker, kernel):
    shape, filters_shape, attributes = WINOGRAD[kernel]
    d = Drawing()
    x, filters = d.normal(*shape), d.normal(*filters_shape, scale=0.05)
    x[0, 1, 0, 0], x[0, 2, 5, 4], x[0, -1, 4, 6], x[0, 0, -1, -1] = np.inf, -np.inf, np.inf, np.nan
    filters[::2, 2, 1, 1] = 0
    y = d.add("Conv", d.input(x), filters, d.normal(len(filters)), **attributes)
    y = d.add("Relu", d.add("Add", y, d.input(d.normal(*d[y].shape))))
    kernels = assert_as_onnxruntime(worker, d, y, ("CPU", "GPU, f32"))
    assert any(name.startswith("winograd_") for name in kernels - {"winograd_input", "winograd_output"})
    assert kernel != "winograd_4x4" or "winograd_input" in kernels


@pytest.mark.parametrize(("channels", "axes"), [(65, 3), (325, 2)])
def test_bfp16_is_accurate_on_a_map_of_unknown_size_that_a_wide_window_overhangs(worker, channels, axes):
    d = Drawing()
    x = d.add("Reshape", d.input(d.normal(channels)), d.input(np.array([1, channels, *[1] * axes])))
    y = d.add("Conv", x, d.normal(32, channels, *[5] * axes), pads=[2] * 2 * axes)
    (outcome,) = worker.call("outcomes", d.finish(y), ("CPU, bfp16",)).values()
    assert relative_error(outcome[y], d[y]) < 5e-4


def test_an_infinite_weight_gives_infinities(worker):
    d = Drawing()
    filters = d.normal(64, 64, 3, 3, scale=0.05)
    filters[3, 5, 1, 1] = np.inf
    y = d.add("Conv", d.input(d.normal(1, 64, 12, 12)), filters, pads=[1] * 4)
    assert_as_onnxruntime(worker, d, y, ("CPU", "GPU, f32"))


@pytest.mark.parametrize(("op", "shape"), [("ConvTranspose", (33, 5, 2)), ("Conv", (15, 11, 2))])
def test_a_nan_stays_in_its_group_of_an_odd_number_of_channels(check, op, shape):
    d = Drawing()
    x = d.normal(1, 33, 4)
    x[0, 11] = np.nan
    check(d, d.add(op, d.input(x), d.normal(*shape), group=3, strides=[2]), ways=("ONNX", "CPU"))


def test_all_devices_make_the_same_of_an_infinity_in_a_resize(check):
    d = Drawing()
    x = d.input(np.float32([[[[1, np.inf, 2, 3]]]]))
    y = d.add("Resize", x, None, [1.0, 1.0, 1.0, 2.0], mode="linear", coordinate_transformation_mode="asymmetric")
    check(d, (y, [[[[np.nan, np.inf, np.inf, np.inf, 2, 2.5, 3, 3]]]]))


def test_attention_with_a_mask_does_not_hide_a_nan(check):
    d = Drawing(opset=23)
    query, key = d.normal(1, 1, 3, 2), d.input(d.normal(1, 1, 3, 2))
    query[0, 0, 2, 0] = np.nan
    y = d.add("Attention", d.input(query), key, key, d.input(np.tri(3, k=-1, dtype=bool)))
    check(d, (y, [[[[0, 0], d[key][0, 0, 0], [np.nan, np.nan]]]]))


def test_weights_that_a_device_lets_go_stay_readable_for_all_other_uses(check):
    """From 256 KB on, a packed constant's elements are dropped from the graph that the device was given."""
    d = Drawing()
    x = d.input(d.normal(3, 256))
    given_out, shared, added, sliced, in_body, squared = (d.constant(d.normal(256, 256, scale=0.06)) for _ in range(6))
    y = x
    for weights in (given_out, shared, shared, added, sliced, in_body, d.add("MatMul", squared, squared)):
        y = d.add("MatMul", y, weights)
    rows = d.add("Slice", sliced, [0], d.add("Shape", x, end=1))
    branch = helper.make_graph(
        [helper.make_node("MatMul", [y, in_body], ["z"])], "branch", [], [helper.make_empty_tensor_value_info("z")]
    )
    chosen = d.add("If", d.input(True), then_branch=branch, else_branch=branch)
    outputs = d.add("Add", chosen, rows), d.add("Identity", given_out), d.add("Add", added, d.input(d.normal(256)))
    check(d, *outputs, unknown={3: 5}, ways=("ONNX", "REFERENCE", "IR", "CPU", "HETERO", "FPGA, large_fp16"))


@pytest.mark.parametrize("fill", [-np.inf, np.finfo(np.float32).min])
def test_a_select_in_attention_hides_scores_that_are_not_finite(tmp_path, fill):
    nodes = [
        helper.make_node("MatMul", ["q", "k"], ["scores"]),
        helper.make_node("Where", ["seen", "scores", "fill"], ["masked"]),
        helper.make_node("Softmax", ["masked"], ["weights"]),
        helper.make_node("MatMul", ["weights", "v"], ["y"]),
    ]
    inputs = {"q": [[[1], [2]]], "k": [[[0, np.nan, 0, np.inf]]], "v": [[[1], [10], [3], [100]]]}
    inputs = {name: np.array(values, np.float32) for name, values in inputs.items()}
    constants = {"seen": np.array([True, False, True, False]), "fill": np.array(fill, np.float32)}
    ports = [port(name, values.shape) for name, values in inputs.items()]
    model = save_model(tmp_path / "m.onnx", nodes, ports, [port("y", [1, 2, 1])], constants)
    tercet("convert", model, "-o", tmp_path / "m.xml")
    for path in model, tmp_path / "m.xml":
        assert "ScaledDotProductAttention" in tercet("inspect", path, "-d", "CPU").stdout
        for device in "REFERENCE", "CPU", "GPU":
            np.testing.assert_allclose(run_model(path, inputs, device)["y"], [[[2], [2]]], rtol=1e-6, err_msg=device)


@pytest.mark.parametrize("selects_first", [False, True])
def test_an_added_mask_beside_a_select_hides_no_nan(check, selects_first):
    d = Drawing()
    lowest = np.finfo(np.float32).min
    seen, addend = d.input(np.array([[True, False], [True, True]])), d.input(np.float32([0, lowest]))
    scores = d.add("MatMul", d.input(np.float32([[[1], [2]]])), d.input(np.float32([[[0, np.nan]]])))
    if selects_first:
        scores = d.add("Add", d.add("Where", seen, scores, lowest), addend)
    else:
        scores = d.add("Where", seen, d.add("Add", scores, addend), lowest)
    y = d.add("MatMul", d.add("Softmax", scores), d.input(np.float32([[[3], [10]]])))
    check(d, (y, [[[3], [np.nan]]]))


def test_a_power_of_a_half_is_not_negative_or_nan_at_minus_zero_and_minus_infinity(check):
    d = Drawing()
    root = d.add("Pow", d.input(np.float32([-np.inf, -0.0, 4])), np.float32(0.5))
    check(d, (root, [np.inf, 0, 2]), (d.add("Reciprocal", root), [0, np.inf, 0.5]))
