"""Models that TensorFlow, Keras and TFLite's converter write give the outputs that those give."""

import json
import os
import re
from pathlib import Path

import numpy as np
import openvino
import pytest
from cases import Case
from programs import load_arrays, relative_error, run_model, tercet

SOURCES = "".join(path.read_text() for path in sorted(Path(__file__).parent.glob("*_cases.py")))
CASES = [name for name in re.findall(r"^def case_(\w+)", SOURCES, re.MULTILINE) if name != "refused"]


def check_models(folder, scratch):
    descriptions = sorted(folder.rglob("case.json"))
    assert descriptions
    for description in descriptions:
        print(description)
        case = Case(description.parent, scratch)
        case.check(case.run(case.ir))
        if "transposes" in case.settings:
            assert case.ir.read_text().count('type="Transpose"') <= case.settings["transposes"]


@pytest.mark.parametrize("name", CASES)
def test_gives_the_frameworks_outputs(written, tmp_path, name):
    check_models(written / name, tmp_path)


@pytest.mark.skipif("TERCET_APPLICATIONS" not in os.environ, reason="TERCET_APPLICATIONS names no folder of models")
def test_keras_applications(tmp_path):
    check_models(Path(os.environ["TERCET_APPLICATIONS"]), tmp_path)


@pytest.mark.parametrize(
    "model", ["first_version/flow/frozen/model.pb", "control_flow/saved/saved", "control_flow/tflite/model.tflite"]
)
def test_branches_and_loops_follow_their_inputs(written, tmp_path, model):
    """With n = 0 the first branch goes the other way, and the second loop does not run."""
    x = np.arange(8, dtype=np.float32).reshape(2, 4)
    names = {
        "first": ("y0", "y1", "y2"),
        "saved": ("y00", "y01", "y02"),
        "tflite": ("Identity", "Identity_1", "Identity_2"),
    }
    chosen, looped, grown = next(names[key] for key in names if key in model)
    flags = [flag for name in (chosen, looped, grown) for flag in ("--output", name)]
    tercet("convert", written / model, *flags, "-o", tmp_path / "m.xml")
    got = run_model(tmp_path / "m.xml", {"x": x, "n": np.array(0, np.int32)})
    np.testing.assert_array_equal(got[chosen], x[:1])
    np.testing.assert_array_equal(got[looped], x)
    np.testing.assert_array_equal(got[grown], [x[0], *(x[1] * 2**power for power in range(5))])


@pytest.mark.parametrize("version", ["keras2", "keras3"])
def test_a_stateful_layer_keeps_its_state(written, tmp_path, version):
    case = written / "stateful" / version
    tercet("convert", case / "model.keras", "-o", tmp_path / "m.xml")
    compiled = openvino.Core().compile_model(tmp_path / "m.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    request = compiled.create_infer_request()
    second = [request.infer(load_arrays(case / "inputs.npz"))["y"].copy() for _ in range(2)][1]
    assert relative_error(second, json.loads((case / "case.json").read_text())["second"]) < 1e-5


def test_keras_2_marks_recurrent_layers_in_a_saved_model(written, tmp_path):
    tercet("convert", written / "recurrent_exports/keras2/saved/saved", "-o", tmp_path / "m.xml")
    kinds = set(re.findall(r'type="(\w+Sequence|Loop)"', (tmp_path / "m.xml").read_text()))
    assert kinds == {"LSTMSequence", "GRUSequence"}


def test_tflite_ports_answer_to_their_signatures_names(written, tmp_path):
    case = written / "tflite_signature"
    (x,), (y,) = (load_arrays(case / name).values() for name in ("inputs.npz", "outputs.npz"))
    tercet("convert", case / "model.tflite", "--output", "doubled", "--input", "x[2,3]", "-o", tmp_path / "m.xml")
    (got,) = run_model(tmp_path / "m.xml", {"x": x}).values()
    np.testing.assert_array_equal(got, y)
