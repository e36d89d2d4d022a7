"""ONNX 1.21's node tests through `tercet run`. TERCET_ONNX_NODE_TESTS names their folder."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import by_onnxruntime
from programs import error_of, load_arrays, save_arrays, tercet

FOLDER = Path(os.environ.get("TERCET_ONNX_NODE_TESTS", "none"))
NUMPY_TYPES = {helper.np_dtype_to_tensor_dtype(np.dtype(code)) for code in "?BbHhIiLlefd"}
LEAST_PASSES = 1300
# Tests whose expected outputs are faulty; docs/onnx.md says why. ONNX Runtime's outputs take their place.
FAULTY = re.compile(
    r"test_(attention_.*qk_matmul_(bias|softcap).*|qlinearmatmul_.D_int8.*|resize_downsample_scales_.*_align_corners)"
)

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="TERCET_ONNX_NODE_TESTS names no folder")


def read_arrays(folder, kind, ports):
    return {
        port.name: numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/{kind}_{index}.pb"))
        for index, port in enumerate(ports)
    }


def difference(got, expected):
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"{got.dtype}{list(got.shape)} in place of {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind == "f":
        same = np.isclose(got.astype(np.float64), expected.astype(np.float64), rtol=1e-3, atol=1e-5, equal_nan=True)
    else:
        same = got == expected
    return "" if same.all() else f"{got[~same][:4]} in place of {expected[~same][:4]}"


def outcome(folder, scratch):
    """Its kind and its detail. A test is left out if a port is no tensor of numpy's number types."""
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    if any(port.type.tensor_type.elem_type not in NUMPY_TYPES for port in [*graph.input, *graph.output]):
        return "left out", ""
    inputs = read_arrays(folder, "input", graph.input)
    given = ["-i", save_arrays(scratch / "inputs.npz", inputs)] if inputs else []
    result = tercet("run", folder / "model.onnx", *given, "-o", scratch / "got.npz", check=False)
    if result.returncode != 0:
        return "refused", error_of(result)
    got = load_arrays(scratch / "got.npz")

    def differences(outputs):
        return "".join(difference(got[port.name], array) for port, array in zip(graph.output, outputs, strict=True))

    detail = differences(read_arrays(folder, "output", graph.output).values())
    if detail and FAULTY.fullmatch(folder.name) and not differences(by_onnxruntime(model, inputs)):
        return "faulty", detail
    return "wrong" if detail else "passed", detail


def test_each_passes_or_is_refused(tmp_path):
    results = {"passed": {}, "refused": {}, "faulty": {}, "wrong": {}, "left out": {}}
    for folder in sorted(FOLDER.iterdir()):
        kind, detail = outcome(folder, tmp_path)
        results[kind][folder.name] = detail
    print({kind: len(tests) for kind, tests in results.items()})
    assert not results["wrong"]
    assert len(results["passed"]) >= LEAST_PASSES, results["refused"]
