"""LSTM, GRU and plain recurrent layers on the overlay. Expected values are ONNX Runtime's."""

import json
import random

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from programs import error_of, relative_error, run_model, tercet
from small_models import TINY_IMAGE, port, save_model

IMAGE = "recurrent_fp16"
# FP16 rounds by 2^-11, several times in each step, and the states carry that on.
TOLERANCE = 5e-3
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


class Stack:
    """Recurrent layers one after another, joined as PyTorch's exporter joins them."""

    def __init__(self, steps, batch, features, seed=0, open_sizes=False):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants, self.outputs = [], {}, []
        self.batch, self.features, self.last = batch, features, "x"
        self.inputs = {"x": self.random(steps, batch, features)}
        self.ports = [port("x", ["steps", "batch", features] if open_sizes else [steps, batch, features])]

    def random(self, *shape, scale=1):
        return (scale * self.rng.standard_normal(shape)).astype(np.float32)

    def constant(self, value):
        self.constants[name := f"c{len(self.constants)}"] = value
        return name

    def add(self, op, *others, **attributes):
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, [self.last, *others], [name], name, **attributes))
        self.last = name
        return self

    def recur(self, op, units, direction="forward", states=None, gives_states=False, lengths="", **attributes):
        name, count, rows = f"layer{len(self.nodes)}", 1 + (direction == "bidirectional"), GATES[op] * units
        weights = [self.random(count, rows, size, scale=size**-0.5) for size in (self.features, 4 * units)]
        inputs = [self.last, self.constant(weights[0]), self.constant(weights[1][:, :, :units].copy())]
        inputs += [self.constant(self.random(count, 2 * rows, scale=0.3)), lengths]
        lasts = [f"{name}.{state}" for state in ("hc" if op == "LSTM" else "h")]
        for last in lasts if states else []:
            value = self.random(count, self.batch, units, scale=0.5)
            if states == "given":
                self.inputs[f"{last}0"] = value
                self.ports.append(port(f"{last}0", value.shape))
            inputs.append(f"{last}0" if states == "given" else self.constant(value))
        attributes |= {"hidden_size": units, "direction": direction}
        self.nodes.append(helper.make_node(op, inputs, [name, *lasts], name, **attributes))
        self.outputs += lasts if gives_states else []
        self.last, self.features = name, count * units
        if count == 1:
            return self.add("Squeeze", self.constant(np.array([1])))
        return self.add("Transpose", perm=[0, 2, 1, 3]).add("Reshape", self.constant(np.array([0, 0, self.features])))

    def save(self, folder):
        outputs = [port(name, None) for name in [self.last, *self.outputs]]
        return save_model(folder / "m.onnx", self.nodes, self.ports, outputs, self.constants)

    def check(self, folder, device="FPGA", image=IMAGE, tolerance=TOLERANCE, flags=()):
        """Gives the outputs and the report."""
        model, report = self.save(folder), folder / "report.json"
        got = run_model(model, self.inputs, device, "--image", image, "--report", report, *flags)
        for name, expected in zip(got, onnxruntime.InferenceSession(model).run(list(got), self.inputs), strict=True):
            assert relative_error(got[name], expected) < tolerance, name
        return got, json.loads(report.read_text())


def random_stack(seed):
    pick = random.Random(seed).choice
    is_open = seed % 4 == 3
    stack = Stack(pick([1, 2, 7, 40]), pick([1, 1, 3, 9]), pick([1, 5, 32, 70]), seed, is_open)
    for _ in range(pick([1, 2, 3])):
        op = pick(["LSTM", "LSTM", "GRU", "GRU", "RNN"])
        attributes = {"linear_before_reset": pick([0, 1])} if op == "GRU" else {}
        direction = pick(["forward", "reverse", "bidirectional"])
        states = None if is_open else pick([None, "given", "constant"])
        stack.recur(op, pick([3, 16, 33]), direction, states, pick([False, True]), **attributes)
    return stack


@pytest.mark.parametrize("seed", range(48))
def test_random_stacks_run_whole_on_the_overlay(tmp_path, seed):
    random_stack(seed).check(tmp_path, image=[IMAGE, IMAGE, "full_fp16"][seed % 3])


@pytest.mark.parametrize("seed", range(8))
def test_the_rtl_gives_the_emulators_bits_where_little_fits_on_chip(tmp_path, seed):
    # FP11 rounds 32 times as coarsely.
    options = {"image": TINY_IMAGE.with_name("narrow"), "tolerance": 32 * TOLERANCE}
    stack = random_stack(seed)
    (emulated, modelled), (simulated, counted) = (stack.check(tmp_path, d, **options) for d in ["FPGA", "FPGA.rtl"])
    assert all(np.array_equal(emulated[name], simulated[name]) for name in emulated)
    assert modelled["fpga"]["cycles"] == pytest.approx(counted["fpga"]["cycles"], rel=0.05)


def test_a_convolution_feeds_a_layer_whose_last_state_feeds_a_dense_one(tmp_path):
    stack = Stack(2, 6, 11)
    stack.add("Conv", stack.constant(stack.random(20, 6, 3, scale=0.3))).add("Relu").add("Transpose", perm=[2, 0, 1])
    stack.batch, stack.features = 2, 20
    stack.recur("LSTM", 10, "bidirectional")
    stack.outputs, stack.last = [stack.last], "layer3.h"
    stack.add("Transpose", perm=[1, 0, 2]).add("Flatten").add("MatMul", stack.constant(stack.random(20, 4)))
    stack.check(tmp_path)


@pytest.mark.parametrize("image", [IMAGE, "full_fp16"])
def test_a_state_from_the_cpu_cuts_the_graph_between_a_layer_and_its_transpose(tmp_path, image):
    stack = Stack(2, 6, 11)
    stack.add("Conv", stack.constant(stack.random(20, 6, 3, scale=0.3))).add("Transpose", perm=[2, 0, 1])
    stack.batch, stack.features = 2, 20
    stack.recur("GRU", 10, "bidirectional", "given")
    stack.nodes.insert(0, helper.make_node("Sin", ["layer2.h0"], ["sine"]))
    stack.nodes[3].input[5] = "sine"
    stack.check(tmp_path, "HETERO:FPGA,CPU", image)


def test_open_sizes_may_come_from_a_part_on_the_cpu(tmp_path):
    stack = Stack(7, 2, 8, open_sizes=True).add("Sin").recur("LSTM", 8, "bidirectional").recur("GRU", 5)
    assert stack.check(tmp_path, "HETERO:FPGA,CPU")[1]["fpga"]["macs"] == 7 * 2 * (2 * 32 * 16 + 15 * 21)


def test_an_affinity_takes_a_layers_views_off_the_overlay_with_it(tmp_path):
    stack = Stack(5, 2, 8).recur("LSTM", 8, "bidirectional").recur("GRU", 5)
    _, report = stack.check(tmp_path, "HETERO:FPGA,CPU", flags=["--affinity", "layer0=CPU"])
    assert report["fpga"]["macs"] == 5 * 2 * 15 * 21


@pytest.mark.parametrize("image", [IMAGE, "full_fp16"])
@pytest.mark.parametrize("on_cpu", ["Conv0", "Transpose1", "Reshape2", "layer3", "Transpose4", "Reshape5"])
def test_any_one_layer_of_a_stack_may_be_pinned_away_from_its_neighbours(tmp_path, image, on_cpu):
    stack = Stack(2, 6, 11)
    stack.inputs, stack.ports = {"x": stack.random(2, 6, 3, 7)}, [port("x", [2, 6, 3, 7])]
    stack.add("Conv", stack.constant(stack.random(8, 6, 1, 1, scale=0.3))).add("Transpose", perm=[2, 3, 0, 1])
    stack.add("Reshape", stack.constant(np.array([21, 2, 8])))
    stack.batch, stack.features = 2, 8
    stack.recur("LSTM", 10, "bidirectional")
    pins = {node.name: "CPU" if node.name == on_cpu else "FPGA" for node in stack.nodes}
    stack.check(tmp_path, "HETERO:FPGA,CPU", image, flags=[f"--affinity={name}={d}" for name, d in pins.items()])


@pytest.mark.parametrize("between", [("Relu", {}), ("Transpose", {"perm": [1, 0, 2]}), ("Softmax", {})])
@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("image", [IMAGE, "full_fp16"])
def test_layers_that_need_another_order_go_to_the_cpu(tmp_path, between, batch, image):
    op, attributes = between
    stack = Stack(4, batch, 8).add(op, **attributes).recur("GRU", 8).add(op, **attributes).recur("LSTM", 8)
    _, report = stack.add(op, **attributes).check(tmp_path, "HETERO:FPGA,CPU", image)
    assert report["fpga"]["macs"] == 4 * batch * (3 + 4) * 8 * 16


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"clip": 1.0}, "no clip"), ({"activations": ["Sigmoid", "Relu"]}, "tanh"), ({"lengths": "n"}, "all the steps")],
)
def test_a_refused_layer_says_why_and_runs_on_the_cpu(tmp_path, options, cause):
    stack = Stack(5, 2, 8).recur("GRU", 8, **options)
    if "lengths" in options:
        stack.inputs["n"] = np.array([5, 2], np.int32)
        stack.ports.append(port("n", [2], np.int32))
    stack.check(tmp_path, "HETERO:FPGA,CPU", tolerance=1e-5)
    assert cause in error_of(
        tercet("compile", stack.save(tmp_path), "-o", tmp_path / "c", "-d", "FPGA", "--image", IMAGE, check=False)
    )


def test_a_large_layer_at_batch_one_reads_no_weights_and_keeps_the_multipliers_busy(tmp_path):
    steps = 25
    _, report = Stack(steps, 1, 512).recur("LSTM", 512).check(tmp_path)
    totals = report["fpga"]
    assert totals["weight_bytes"] == 0
    assert totals["dram_bytes"] < 4000 * steps
    assert totals["macs"] / (totals["cycles"] * totals["multipliers"]) > 0.7


def test_layers_that_overfill_one_device_are_spread_over_two(tmp_path):
    stack = Stack(10, 1, 512)
    for _ in range(4):
        stack.recur("LSTM", 512, states="given")
    alone, one = stack.check(tmp_path)
    shared, two = stack.check(tmp_path, "HETERO:FPGA.0,FPGA.1")
    assert all(np.array_equal(alone[name], shared[name]) for name in alone)
    assert one["fpga"]["weight_bytes"] >= 4 * 4 * 512 * 1024 * 2
    assert two["fpga"]["weight_bytes"] == 0
    busiest = max(sum(c["cycles"] for c in two["counters"] if c["device"] == d) for d in ["FPGA.0", "FPGA.1"])
    assert one["fpga"]["cycles"] >= 1.8 * busiest
