"""Published models with outputs from independent engines, in the folder that TERCET_CORPUS names."""

import json
import os
from pathlib import Path

import numpy as np
import openvino
import pytest
from cases import Case
from programs import load_arrays, relative_error, run_model, tercet

CORPUS = Path(os.environ.get("TERCET_CORPUS", ""))
CASES = [str(path.parent.relative_to(CORPUS)) for path in sorted(CORPUS.glob("*/*/case.json"))]
# Rounding each layer to f16 costs YuNet 5e-3, and reorders the faint detections, whose scores are nearly equal.
IN_FP16 = {"tolerance": 1e-2, "min_score": 0.05}
# It costs Silero's model 1.03e-2.
WIDER_IN_FP16 = {"silero-vad": 1.5e-2}

pytestmark = pytest.mark.skipif(not (CORPUS / "SOURCES.tsv").exists(), reason="TERCET_CORPUS names no corpus")


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    return Case(CORPUS / request.param, tmp_path_factory.mktemp("corpus"))


def devices_of_products(report):
    """Leaves out recurrent layers, which stay on the CPU."""
    counters = json.loads(report.read_text())["counters"]
    return {counter["device"] for counter in counters if counter["macs"] and not counter["op"].endswith("Sequence")}


def test_through_ir(case):
    case.check(case.run(case.ir))


def test_directly(case):
    case.check(case.run_source())


def test_openvino_runs_our_ir(case):
    compiled = openvino.Core().compile_model(case.ir, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    outputs = compiled(load_arrays(case.inputs))
    case.check({name: outputs[name] for name in case.expected})


@pytest.mark.parametrize("image", ["large_fp16", "small_fp16"])
def test_on_the_overlay(case, image):
    report = case.ir.with_name("report.json")
    outputs = case.run(case.ir, "-d", "HETERO:FPGA,CPU", "--image", image, "--report", report)
    # A quantised case's own tolerance may be wider.
    tolerance = max(IN_FP16["tolerance"], case.settings["tolerance"], WIDER_IN_FP16.get(case.model.parent.name, 0))
    case.check(outputs, tolerance, IN_FP16["min_score"])
    # This model's one other product is too small to be worth a cut.
    assert devices_of_products(report) <= {"CPU" if case.model.parent.name == "bidi-lstm" else "FPGA.emulator"}


def test_on_the_gpu(case):
    report = case.ir.with_name("report.json")
    case.check(case.run(case.ir, "-d", "GPU", "--report", report))
    assert devices_of_products(report) <= {"GPU.0"}


@pytest.mark.parametrize("path", sorted(CORPUS.glob("topologies/*/*")), ids=lambda path: path.stem)
def test_a_topology_runs_with_random_weights(path, tmp_path):
    tercet("convert", path, "--random-weights", "-o", tmp_path / "m.xml")
    ports = openvino.Core().read_model(tmp_path / "m.xml").inputs
    shapes = {port.any_name: [1, *list(port.shape)[1:]] for port in ports}
    inputs = {name: np.random.default_rng(0).standard_normal(shape, np.float32) for name, shape in shapes.items()}
    if "im_info" in inputs:
        inputs["im_info"] = np.float32([[*shapes["data"][2:], 1]])
    one_image = [f"--shape={name}{shape}" for name, shape in shapes.items()]
    expected = run_model(tmp_path / "m.xml", inputs, "CPU", *one_image)
    got = run_model(tmp_path / "m.xml", inputs, "HETERO:FPGA,CPU", *one_image)
    for name, array in expected.items():
        assert np.isfinite([array, got[name]]).all()
        assert array.std() > 0
        # Rounding reorders boxes of nearly equal scores, and flips the signs that an xnor layer takes.
        if not any(word in path.stem for word in ("ssd", "rcnn", "xnor")):
            assert relative_error(got[name], array) < 0.05, name
