"""Random graphs give the same answer in every way, and the checks that say so can fail."""

import numpy as np
import pytest
from campaign import run
from drawing import Drawing
from generator import generate
from shrinking import shrink


def test_on_every_device_but_the_gpu(worker):
    failed, counts = run(range(300), worker=worker)
    assert (failed, counts["graphs"]) == ([], 300)
    assert counts["outputs that have no one right value"] < counts["outputs"] / 20
    assert counts["FPGA, large_fp16"] > 5


def test_on_the_gpu(worker):
    """Each new program takes PoCL a third of a second."""
    failed, counts = run(range(4), ("GPU",), worker=worker)
    assert (failed, counts["GPU, f32"]) == ([], 4)


def test_a_seed_gives_one_graph():
    assert generate(5).model() == generate(5).model() != generate(6).model()


@pytest.mark.parametrize(("op", "error", "passes"), [("Conv", 1e-6, True), ("Conv", 1e-4, False), ("Neg", 2e-7, False)])
def test_the_tolerance_is_narrow(worker, op, error, passes):
    d = Drawing()
    operands = [d.positive(4, 8, 3, 3)] if op == "Conv" else []
    y = d.add(op, d.input(d.positive(1, 8, 5, 5)), *operands)
    got = d[y].copy()
    got[0, 1, 2, 2] *= 1 + error
    assert (worker.call("judge", d.finish(y), {y: got}) is None) == passes


def test_shrinking_leaves_the_node_and_the_element_that_matter():
    def fails(sample):
        values = sample.by_onnxruntime(sample.inputs)
        return any(node.op_type == "Sqrt" and np.isnan(values[node.output[0]]).any() for node in sample.nodes)

    d = Drawing()
    x = d.add("Conv", d.input(d.normal(2, 3, 6, 6)), d.normal(4, 3, 3, 3))
    small = shrink(d.finish(x, d.add("Softmax", d.add("Sqrt", d.add("Tanh", x)))), fails)
    assert [node.op_type for node in small.nodes] == ["Sqrt"]
    assert [array.size for array in small.inputs.values()] == [1]
