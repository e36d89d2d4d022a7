"""RNN, GRU and LSTM in all their forms, on the plain and the tuned kernels, against ONNX Runtime."""

import itertools
import json
import os

import numpy as np
import pytest
from onnx_models import (
    assert_same,
    by_onnx_reference,
    by_onnxruntime,
    case,
    expected_outputs,
    fixed,
    model_of,
    normal,
    output_names,
    save,
)
from openvino_models import run_openvino
from programs import run_model, tercet

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DIRECTIONS = ["forward", "reverse", "bidirectional"]


def layer(op, sizes=(5, 3, 4, 6), lengths=None, bare=False, peepholes=False, weights=fixed, **attributes):
    """`sizes` are the steps, the batch, the features and the units. A bare layer has no biases and no first states."""
    steps, batch, features, units = sizes
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    rows, batch_first = GATES[op] * units, attributes.get("layout") == 1
    state_shape = (batch, directions, units) if batch_first else (directions, batch, units)
    states = [None if bare else normal(*state_shape) for _ in range(2 if op == "LSTM" else 1)]
    return case(
        op,
        normal(batch, steps, features) if batch_first else normal(steps, batch, features),
        weights(normal(directions, rows, features) * features**-0.5),
        weights(normal(directions, rows, units) * units**-0.5),
        None if bare else weights(normal(directions, 2 * rows)),
        None if lengths is None else np.array(lengths, np.int32),
        *states,
        *([weights(normal(directions, 3 * units))] if peepholes else []),
        outputs=1 + len(states),
        expect=by_onnx_reference if batch_first else by_onnxruntime,
        hidden_size=units,
        **attributes,
    )


def plain_layers():
    for op, direction in itertools.product(GATES, DIRECTIONS):
        yield layer(op, direction=direction, lengths=[5, 1, 3])
        yield layer(op, direction=direction, bare=True)
    for op in GATES:
        yield layer(op, layout=1)
    yield layer("GRU", linear_before_reset=1, direction="bidirectional", lengths=[2, 5, 4])


def unusual_layers():
    for op in GATES:
        yield layer(op, clip=0.6, direction="bidirectional")
        yield layer(op, weights=lambda array: array)
    yield layer("RNN", activations=["Relu"])
    yield layer("GRU", activations=["Tanh", "Relu"], linear_before_reset=1, clip=1.0)
    yield layer("LSTM", activations=["Tanh", "Relu", "Sigmoid"])
    yield layer("LSTM", peepholes=True, direction="bidirectional", lengths=[5, 1, 3], clip=1.5)
    yield layer("LSTM", input_forget=1, direction="reverse")
    yield layer(
        "LSTM",
        direction="bidirectional",
        activations=["HardSigmoid", "Softsign", "ScaledTanh", "Sigmoid", "Elu", "LeakyRelu"],
        activation_alpha=[0.3, 0.8, 0.7, 0.1],
        activation_beta=[0.4, 1.2],
    )
    for before in (0, 1):
        yield layer("GRU", activations=["HardSigmoid", "Softplus"], linear_before_reset=before, lengths=[2, 5, 4])
    yield layer(
        "RNN",
        direction="bidirectional",
        activations=["Affine", "ThresholdedRelu"],
        activation_alpha=[0.5, 0.2],
        activation_beta=[0.1],
    )


def layers_of_many_sizes():
    """Vector tails, every height of tile, and enough work for each way of sharing it between threads."""
    all_sizes = [(1, 1, 1, 1), (3, 1, 7, 17), (2, 2, 33, 64), (9, 7, 5, 65), (40, 13, 8, 48), (70, 1, 40, 300)]
    kinds = [("LSTM", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("RNN", {})]
    for index, (sizes, (op, attributes)) in enumerate(itertools.product(all_sizes, kinds)):
        lengths = [1 + 3 * sample % sizes[0] for sample in range(sizes[1])] if index % 5 == 0 else None
        yield layer(op, sizes, lengths, direction=DIRECTIONS[index % 3], **attributes)


def assert_all_right(cases, outputs, who):
    for index, item in enumerate(cases):
        for name, expected in zip(output_names(index, item), expected_outputs(item), strict=True):
            assert_same(outputs[name], expected, f"{who}: {name} of {item}")


@pytest.mark.parametrize("layers", [plain_layers, unusual_layers])
def test_every_form_is_right_directly_and_as_ir(layers, tmp_path):
    cases = list(layers())
    model, inputs = model_of(cases, lambda array: array.shape)
    path = save(model, tmp_path / "model.onnx")
    tercet("convert", path, "-o", tmp_path / "model.xml")
    assert_all_right(cases, run_model(path, inputs), "CPU")
    assert_all_right(cases, run_model(tmp_path / "model.xml", inputs, "REFERENCE"), "REFERENCE")
    if layers is plain_layers:
        assert_all_right(cases, run_openvino(tmp_path / "model.xml", inputs), "OpenVINO")


@pytest.mark.parametrize("threads", [1, os.cpu_count()])
def test_the_tuned_kernels_take_any_sizes(threads, tmp_path):
    cases = list(layers_of_many_sizes())
    model, inputs = model_of(cases, lambda array: [None] * array.ndim)
    outputs = run_model(save(model, tmp_path / "model.onnx"), inputs, "CPU", "--threads", threads)
    assert_all_right(cases, outputs, "CPU")


@pytest.mark.parametrize("device", ["REFERENCE", "CPU"])
def test_no_steps_leave_the_states_as_they_were(device, tmp_path):
    item = layer("LSTM", (0, 3, 4, 6))
    model, inputs = model_of([item], lambda array: [None] * array.ndim)
    y, h, c = run_model(save(model, tmp_path / "model.onnx"), inputs, device).values()
    assert y.shape == (0, 1, 3, 6)
    assert_same(np.stack([h, c]), np.stack(item.operands[5:]))


def test_hetero_leaves_the_layer_to_the_cpu(tmp_path):
    cases = [case("Conv", normal(1, 8, 6, 6), fixed(normal(8, 8, 3, 3))), layer("GRU")]
    model, inputs = model_of(cases)
    report = tmp_path / "report.json"
    outputs = run_model(save(model, tmp_path / "model.onnx"), inputs, "HETERO:FPGA,CPU", "--report", report)
    assert_same(outputs["GRU_1_out0"], expected_outputs(cases[1])[0])
    kernels = {item["device"]: item["kernel"] for item in json.loads(report.read_text())["counters"] if item["macs"]}
    assert kernels.keys() == {"FPGA.emulator", "CPU"} and kernels["CPU"] == "recurrent"
