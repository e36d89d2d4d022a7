"""Published models with outputs from independent engines, in the folder that TERCET_CORPUS names."""

import json
import os
from pathlib import Path

import openvino
import pytest
from programs import load_arrays, relative_error, tercet

CORPUS = Path(os.environ.get("TERCET_CORPUS", ""))
CASES = [
    "onnx/mnist-8",
    "onnx/super-resolution-10",
    "onnx/ultraface-slim-320",
    "onnx/yunet-n-dynamic",
    "openvino-ir/face-detection-retail-0004-fp16",
    "openvino-ir/landmarks-regression-retail-0009-v10",
    "openvino-ir/landmarks-regression-retail-0009-v11",
    "openvino-ir/open-closed-eye-0001",
]
# Rounding each layer to f16 costs YuNet 5e-3, and reorders the faint detections, whose scores are nearly equal.
IN_FP16 = {"tolerance": 1e-2, "min_score": 0.05}

pytestmark = pytest.mark.skipif(not (CORPUS / "SOURCES.tsv").exists(), reason="TERCET_CORPUS names no corpus")


class Case:
    def __init__(self, folder, scratch):
        self.settings = json.loads((folder / "case.json").read_text())
        self.inputs = folder / "inputs.npz"
        self.expected = load_arrays(folder / "outputs.npz")
        self.source = [folder / self.settings["model"]]
        if "weights" in self.settings:
            self.source += ["--weights", folder / self.settings["weights"]]
        self.ir = scratch / "m.xml"
        tercet("convert", *self.source, *self.settings.get("options", []), "-o", self.ir)

    def run(self, *model):
        tercet("run", *model, "-i", self.inputs, "-o", self.ir.with_name("got.npz"))
        return load_arrays(self.ir.with_name("got.npz"))

    def check(self, outputs, tolerance=None, min_score=None):
        assert outputs.keys() == self.expected.keys()
        for name, expected in self.expected.items():
            got = outputs[name]
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape), name
            if "min_score" in self.settings:
                least = min_score or self.settings["min_score"]
                got, expected = (rows[rows[..., 2] > least] for rows in (got, expected))
            assert relative_error(got, expected) <= (tolerance or self.settings["tolerance"]), name


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    return Case(CORPUS / request.param, tmp_path_factory.mktemp("corpus"))


def test_through_ir(case):
    case.check(case.run(case.ir))


def test_directly(case):
    case.check(case.run(*case.source))


def test_openvino_runs_our_ir(case):
    compiled = openvino.Core().compile_model(case.ir, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    outputs = compiled(load_arrays(case.inputs))
    case.check({name: outputs[name] for name in case.expected})


@pytest.mark.parametrize("image", ["large_fp16", "small_fp16"])
def test_on_the_overlay(case, image):
    report = case.ir.with_name("report.json")
    outputs = case.run(case.ir, "-d", "HETERO:FPGA,CPU", "--image", image, "--report", report)
    case.check(outputs, **IN_FP16)
    counters = json.loads(report.read_text())["counters"]
    assert {counter["device"] for counter in counters if counter["macs"]} == {"FPGA.emulator"}
