import re

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from programs import BIN, execute
from small_models import DEMO, DEMO_MODEL


def test_demo_classifies_as_onnx_runtime_does(tmp_path):
    build = tmp_path / "a build"
    build.mkdir()
    (build / "bin").symlink_to(BIN)
    printed = execute(DEMO / "demo.sh", build.name, cwd=tmp_path).stdout
    assert (build / "demo/fashion_alexnet.xml").exists()

    devices = re.findall(r"^Ran 10 times on (\S+)", printed, re.MULTILINE)
    assert {"CPU", "GPU.0", "HETERO:FPGA.emulator,CPU", "REFERENCE"} <= set(devices)
    assert not any("FPGA.rtl" in device for device in devices)
    *table, remark = printed.splitlines()
    assert [line.split()[0] for line in table[-len(devices) :]] == devices
    assert "modelled cycles" in remark

    session = onnxruntime.InferenceSession(DEMO_MODEL)
    labels = (DEMO / "labels.txt").read_text().split()
    for name in labels:
        pixels = np.asarray(Image.open(DEMO / f"pictures/{name}.png"), np.float32)
        scores = session.run(None, {"image": pixels[None, None]})[0][0]
        found = re.findall(rf"^pictures/{name}\.png +\d+ +(\S+) +(\S+)$", printed, re.MULTILINE)
        tolerances = [2e-3 if "FPGA" in device else 2e-4 for device in devices]
        expected = [(labels[scores.argmax()], pytest.approx(scores.max(), abs=tolerance)) for tolerance in tolerances]
        assert [(label, float(score)) for label, score in found] == expected
