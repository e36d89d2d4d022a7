"""Branches, loops and recurrent layers as OpenVINO writes them, against OpenVINO."""

import numpy as np
import openvino as ov
import pytest
from openvino_models import CORE, Cases, assert_agrees, assert_same, op
from programs import run_model, tercet

ops = ov.opset13
cases = Cases()


def parameter(*shape, dtype=np.float32):
    return ops.parameter(list(shape), dtype)


@cases
def branches(net):
    x = net.input(2, 3)
    for flag in (True, False):
        a, b, c = parameter(2, 3), parameter(2, 3), parameter(3)
        then_results = [ops.result(op("Relu", 1, a)), ops.result(op("Exp", 1, a))]
        else_results = [ops.result(op("Add", 1, b, c)), ops.result(b)]
        node = ops.if_op(net.given(flag).output(0))
        node.set_then_body(ov.Model(then_results, [a]))
        node.set_else_body(ov.Model(else_results, [b, c]))
        node.set_input(x.output(0), a, b)
        node.set_input(net.input(3).output(0), None, c)
        yield node.set_output(then_results[1], else_results[0])
        yield node.set_output(then_results[0], else_results[1])


@cases
def tensor_iterators(net):
    for start, stride, end in [(0, 1, -1), (-1, -1, 0), (0, 2, -1), (-1, -2, 0)]:
        part = abs(stride)
        piece, state, gain = parameter(2, part, 3), parameter(2, part, 3), parameter(3)
        following = ops.result(op("Tanh", 1, op("Add", 1, op("Multiply", 1, state, gain), piece)))
        other = ops.result(op("Exp", 1, piece))
        node = ops.tensor_iterator()
        node.set_body(ov.Model([following, other], [piece, state, gain]))
        node.set_sliced_input(piece, net.input(2, 6, 3).output(0), start, stride, part, end, 1)
        node.set_merged_input(state, net.input(2, part, 3).output(0), following.output(0))
        node.set_invariant_input(gain, net.input(3).output(0))
        yield node.get_concatenated_slices(following.output(0), start, stride, part, end, 1)
        yield node.get_iter_value(other.output(0), -1)
        yield node.get_iter_value(following.output(0), -1)


@cases
def loop_with_a_condition(net):
    count, state = parameter(1, dtype=np.int32), parameter(1, 3)
    following = ops.result(op("Add", 1, state, op("Convert", 1, count, destination_type="f32")))
    goes_on = ops.result(op("Less", 1, count, np.int32([3])))
    node = ops.loop(net.given(np.int32([9])).output(0), net.given([True]).output(0))
    node.set_function(ov.Model([goes_on, following], [count, state]))
    node.set_special_body_ports([0, 0])
    node.set_merged_input(state, net.input(1, 3).output(0), following.output(0))
    yield node.get_iter_value(following.output(0), -1)
    yield node.get_concatenated_slices(following.output(0), 0, 1, 1, -1, 0)


@cases
def cells_and_sequences(net):
    kinds = [("LSTM", 4, 4, 4, {}), ("GRU", 3, 3, 3, {}), ("GRU", 3, 3, 4, {"linear_before_reset": True})]
    for name, opset, gates, bias_blocks, attributes in [*kinds, ("RNN", 1, 1, 1, {})]:
        count = 2 if name == "LSTM" else 1
        activations = {"LSTM": ["sigmoid", "tanh", "tanh"], "GRU": ["sigmoid", "tanh"], "RNN": ["tanh"]}[name]
        attributes = {"hidden_size": 5, "activations": activations, "clip": 0.0, **attributes}
        shapes = [(gates * 5, 4), (gates * 5, 5), (bias_blocks * 5,)]
        states = [net.input(3, 5) for _ in range(count)]
        yield op(f"{name}Cell", opset, net.input(3, 4), *states, *(net.values(*s) for s in shapes), **attributes)
        states = [net.input(3, 2, 5) for _ in range(count)]
        inputs = [net.input(3, 6, 4), *states, np.int32([6, 6, 6]), *(net.values(2, *s) for s in shapes)]
        yield op(f"{name}Sequence", 5, *inputs, direction="bidirectional", **attributes)


@pytest.mark.parametrize("build", cases, ids=lambda build: build.__name__)
def test_agrees_with_openvino(build, tmp_path):
    assert_agrees(build, tmp_path)


def test_variables_keep_their_names_and_shapes_through_a_conversion(tmp_path):
    x = ops.parameter([1, 2], np.float32, name="x")
    info = ov.op.util.VariableInfo()
    info.data_shape, info.data_type, info.variable_id = ov.PartialShape([-1, 2]), ov.Type.f32, "Past Rows"
    variable = ov.op.util.Variable(info)
    rows = ops.concat([ops.read_value(ops.constant(np.float32([[7, 8]])), variable), x], 0)
    rows.output(0).set_names({"y"})
    ov.save_model(ov.Model([ops.result(rows)], [ops.assign(rows, variable)], [x]), tmp_path / "model.xml", False)
    tercet("convert", tmp_path / "model.xml", "-o", tmp_path / "written.xml")

    inputs = {"x": np.float32([[1, 2]])}
    assert_same(run_model(tmp_path / "written.xml", inputs), {"y": np.float32([[7, 8], [1, 2]])}, "Tercet")
    request = CORE.compile_model(tmp_path / "written.xml", "CPU").create_infer_request()
    request.infer(inputs)
    assert request.infer(inputs)[0].tolist() == [[7, 8], [1, 2], [1, 2]]
    assert [state.name for state in request.query_state()] == ["Past Rows"]
