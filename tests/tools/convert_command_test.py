"""`tercet convert`, `inspect` and `devices`, and the command line itself."""

import re

import numpy as np
import pytest
from onnx import helper
from programs import error_of, relative_error, run_model, tercet
from small_models import DEMO, DEMO_MODEL, TINY_IMAGE, WEIGHTS, contents, dense_case, dense_model, port, save_model


def dense_error(model, batch=1, *flags):
    x, y = dense_case(batch)
    return relative_error(run_model(model, {"x": x}, "CPU", *flags)["y"], y)


@pytest.fixture
def ir(tmp_path):
    tercet("convert", dense_model(tmp_path), "-o", tmp_path / "m.xml")
    return tmp_path / "m.xml"


@pytest.mark.parametrize("name", ["模型", "модель с пробелом", "a=b:c"])
def test_any_folder(tmp_path, name):
    folder = tmp_path / name
    folder.mkdir()
    tercet("convert", dense_model(folder), "-o", folder / f"{name}.xml", env={"LC_ALL": "C"})
    assert sorted(path.name for path in folder.iterdir()) == sorted(["dense.onnx", f"{name}.bin", f"{name}.xml"])
    assert dense_error(folder / f"{name}.xml") < 1e-5


@pytest.mark.parametrize("shape", ["x[?,64]", "[5,64]"])
def test_input_shape(tmp_path, shape):
    tercet("convert", dense_model(tmp_path), "--input", shape, "-o", tmp_path / "m.xml")
    assert dense_error(tmp_path / "m.xml", 5) < 1e-5


def test_outputs_from_inside(tmp_path):
    tercet("convert", "--output", "hidden", dense_model(tmp_path), "--output", "y", "-o", tmp_path / "m.xml")
    x, _ = dense_case()
    got = run_model(tmp_path / "m.xml", {"x": x})
    assert list(got) == ["hidden", "y"]
    assert relative_error(got["hidden"], x @ WEIGHTS) < 1e-5


def test_compression(tmp_path, ir):
    tercet("convert", "--compress-to-fp16", ir, "-o", tmp_path / "half.xml")
    assert (tmp_path / "half.bin").stat().st_size < 0.6 * WEIGHTS.nbytes
    assert 1e-5 < dense_error(tmp_path / "half.xml") < 1e-3


def test_weights_under_another_name(tmp_path, ir):
    weights = (tmp_path / "m.bin").rename(tmp_path / "weights.dat")
    assert dense_error(ir, 1, "--weights", weights) < 1e-5
    tercet("convert", ir, "--weights", weights, "-o", tmp_path / "again.xml")
    assert dense_error(tmp_path / "again.xml") < 1e-5


def test_saving_over_the_mapped_model(ir):
    tercet("convert", ir, "-o", ir)
    assert dense_error(ir) < 1e-5


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("absent.onnx -o old.xml", "absent.onnx: cannot read"),
        ("cut.onnx -o old.xml", "cut.onnx: "),
        ("cut.xml -o old.xml", "cut.xml: "),
        ("foreign.txt -o old.xml", "foreign.txt: this is no model"),
        ("m.xml --weights old.bin -o new.xml", "old.bin"),
        ("dense.onnx --input z[1,64] -o old.xml", "'z'"),
        ("dense.onnx --input x[1,65] -o old.xml", "'product'"),
        ("dense.onnx --input x[1,a] -o old.xml", "not a shape"),
        ("dense.onnx --input x -o old.xml", "not of the form NAME["),
        ("dense.onnx --output z -o old.xml", "'z'"),
        ("dense.onnx -o absent/m.xml", "absent/m.xml: cannot write"),
        ("dense.onnx -o blocked.xml", "blocked.bin: cannot write"),
        ("dense.onnx -o dense.onnx", "must end in .xml"),
        ("m.xml -o m.xml --compress-to-fp16", "is an input"),
        ("old.xml --weights m.bin -o m.xml", "m.bin: this file is an input"),
        ("external/dense.onnx -o external/dense.xml", "dense.bin: this file is an input"),
        ("dense.onnx", "-o is required"),
    ],
)
def test_failure_changes_no_file(tmp_path, ir, command, message):
    for name, content in {
        "old.xml": b"old",
        "old.bin": b"old",
        "foreign.txt": b"hello",
        "cut.onnx": (tmp_path / "dense.onnx").read_bytes()[:5000],
        "cut.xml": ir.read_bytes()[:500],
    }.items():
        (tmp_path / name).write_bytes(content)
    for name in "blocked.bin", "external":
        (tmp_path / name).mkdir()
    dense_model(tmp_path / "external", save_as_external_data=True, location="dense.bin")
    before = contents(tmp_path)
    assert message in error_of(tercet("convert", *command.split(), cwd=tmp_path, check=False))
    assert contents(tmp_path) == before


def test_unsupported_layers_are_listed_at_once(tmp_path):
    nodes = [
        helper.make_node("Frobnicate", ["x"], ["a"], name="first\x1b[2J"),
        helper.make_node("Relu", ["a"], ["b"], name="fine"),
        helper.make_node("Defenestrate", ["b"], ["y"], name="second"),
    ]
    model = save_model(tmp_path / "odd.onnx", nodes, [port("x", [2])], [port("y", [2])])
    error = error_of(tercet("convert", model, "-o", tmp_path / "m.xml", check=False))
    assert r"'first\x1b[2J' (Frobnicate)" in error and "'second' (Defenestrate)" in error and "'fine'" not in error
    assert list(tmp_path.iterdir()) == [model]


def test_decimal_comma_locale(tmp_path, comma_locale):
    def results(environment):
        tercet("convert", DEMO_MODEL, "-o", tmp_path / "m.xml", env=environment)
        summary = tercet("run", tmp_path / "m.xml", "-i", DEMO / "pictures/bag.png", "--scale", "1.5", env=environment)
        return (tmp_path / "m.xml").read_bytes(), summary.stdout.splitlines()[:-1]

    assert results(comma_locale) == results({})


def test_inspect(tmp_path):
    model = dense_model(tmp_path, batch=3, layer="red\x1b[31m\x9b\n\u202e")
    lines = [line.split() for line in tercet("inspect", model, "-d", "REFERENCE").stdout.splitlines()]
    for expected in [
        "input x f32 [3,64]",
        "output y f32 [3,48]",
        "MatMul 1 9,216",
        "ReLU 1",
        "Parameters: 3,072 (12,288 bytes of constants)",
        "Multiply-accumulates: 9,216",
        r"1 REFERENCE MatMul red\x1b[31m\x9b\n\u202e",
        "1 REFERENCE ReLU rectify",
    ]:
        assert expected.split() in lines


def test_inspect_shows_a_hetero_split(tmp_path):
    model = dense_model(tmp_path, layer='a"b\\N&lt;')
    flags = ["-d", "hetero:cpu,reference", "--affinity", "rectify=reference", "--graph", tmp_path / "split.dot"]
    text = tercet("inspect", model, *flags).stdout
    assert ["2", "REFERENCE", "ReLU", "rectify", "(by", "its", "affinity)"] in [
        line.split() for line in text.splitlines()
    ]
    assert "CPU runs 1 of the optimised model's 2 layers." in text
    graph = (tmp_path / "split.dot").read_text()
    assert r'n0 [label="a\"b\\N&amp;lt;\nMatMul on CPU"' in graph
    assert "n0 -> n1;" in graph and "cluster_2" in graph
    assert "-d DEVICE" in error_of(tercet("inspect", model, "--graph", tmp_path / "x.dot", check=False))


def test_inspect_unknown_sizes(tmp_path):
    model = dense_model(tmp_path, batch="n")
    assert "Multiply-accumulates: unknown" in tercet("inspect", model).stdout
    assert "Multiply-accumulates: 6,144" in tercet("inspect", model, "--input", "x[2,64]").stdout


def test_every_listed_device_runs(tmp_path):
    devices = [line.split()[0] for line in tercet("devices", env={}, cwd=tmp_path).stdout.splitlines()[1:]]
    assert {"CPU", "REFERENCE"} <= set(devices)
    x, y = dense_case()
    for device in devices:
        # A small image, since the default one's RTL takes minutes to build.
        got = run_model(dense_model(tmp_path), {"x": x}, device, "--image", TINY_IMAGE)["y"]
        np.testing.assert_allclose(got, y, atol=2e-2 if device.startswith("FPGA") else 1e-4)


def test_command_line():
    assert re.fullmatch(r"Tercet \d+\.\d+\.\d+\n", tercet("--version").stdout)
    assert "--compress-to-fp16" in tercet("convert", "--help").stdout
    assert "convert, compile, run, compare, inspect, devices" in error_of(tercet(check=False))
    assert "frobnicate" in error_of(tercet("frobnicate", check=False))
    assert tercet("run", check=False).returncode == 2
