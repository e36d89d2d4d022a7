"""The device FPGA through the programs. Expected values are ONNX Runtime's."""

import json
import re
import shutil

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from programs import BUILD, ROOT, benchmark_app, error_of, execute, relative_error, run_model, save_arrays, tercet
from small_models import DEMO, DEMO_MODEL, TINY_IMAGE, dense_case, dense_model, port, save_model

HETERO = "HETERO:FPGA,CPU"
HALF_TOLERANCE = 2e-3
LARGE = "--image", "large_fp16"
SHAPE = [1, 6, 9, 7]


def random_array(shape, seed):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def crossing_model(folder):
    """`a` feeds `b` on the CPU and `c` on the overlay, and `b` feeds `c`. Both devices read the input."""
    nodes = [
        helper.make_node("Conv", ["x", "wa"], ["ya"], "a", pads=[1] * 4),
        helper.make_node("LogSoftmax", ["ya"], ["yb"], "b", axis=1),
        helper.make_node("Add", ["ya", "yb"], ["joined"], "c"),
        helper.make_node("Conv", ["joined", "wd"], ["y"], "d"),
        helper.make_node("LogSoftmax", ["x"], ["z"], "e", axis=3),
    ]
    weights = {"wa": random_array([6, 6, 3, 3], 1) / 7, "wd": random_array([6, 6, 1, 1], 2)}
    return save_model(folder / "m.onnx", nodes, [port("x", SHAPE)], [port("y", SHAPE), port("z", SHAPE)], weights)


def run_with_report(model, inputs, device, *flags):
    path = model.with_name("report.json")
    return run_model(model, inputs, device, "--report", path, *flags), json.loads(path.read_text())


def devices_of(report):
    counters = [counter for counter in report["counters"] if counter["op"] != "Result"]
    return {layer: counter["device"] for counter in counters for layer in counter["layers"]}


@pytest.mark.parametrize("image", ["large_fp16", "small_fp16", TINY_IMAGE])
def test_values_cross_between_devices(tmp_path, image):
    model, inputs = crossing_model(tmp_path), {"x": random_array(SHAPE, 0)}
    got, report = run_with_report(model, inputs, HETERO, "--image", image)
    y, z = onnxruntime.InferenceSession(model).run(None, inputs)
    assert 1e-5 < relative_error(got["y"], y) < HALF_TOLERANCE
    assert relative_error(got["z"], z) < 1e-6
    assert devices_of(report) == dict.fromkeys("acd", "FPGA.emulator") | dict.fromkeys("be", "CPU")


def test_an_export_moves_with_an_image_that_is_within_its_folder(tmp_path):
    image = shutil.copytree(TINY_IMAGE, tmp_path / "old/images/mine")
    tercet("compile", crossing_model(tmp_path), "-o", tmp_path / "old/m.tercet", "-d", HETERO, "--image", image)
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert run_with_report(moved / "m.tercet", {"x": random_array(SHAPE, 0)}, HETERO)[1]["fpga"]["image"] == "mine"


@pytest.mark.parametrize("by_link", [False, True])
def test_an_export_reads_no_image_outside_its_folder_unless_it_is_named(tmp_path, by_link):
    exported, inputs = tmp_path / "m.tercet", {"x": random_array(SHAPE, 0)}
    image = shutil.copytree(TINY_IMAGE, tmp_path / "mine") if by_link else TINY_IMAGE
    said = tercet("compile", crossing_model(tmp_path), "-o", exported, "-d", HETERO, "--image", image).stdout
    assert ("--image again" in said) != by_link
    if by_link:
        (image / "architecture.json").unlink()
        (image / "architecture.json").symlink_to(TINY_IMAGE / "architecture.json")
    given = save_arrays(tmp_path / "x.npz", inputs)
    assert "not within its folder" in error_of(tercet("run", exported, "-i", given, check=False))
    assert run_with_report(exported, inputs, HETERO, "--image", image)[1]["fpga"]["image"] == image.name


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize("length", [0, 3])
@pytest.mark.parametrize("image", ["large_fp16", "full_fp16"])
def test_a_concat_takes_parts_that_are_empty(tmp_path, axis, length, image):
    past = [length if place == axis else size for place, size in enumerate(SHAPE)]
    nodes = [helper.make_node("Conv", ["x", "w"], ["now"]), helper.make_node("Concat", ["p", "now"], ["y"], axis=axis)]
    ports = [port("x", SHAPE), port("p", past if axis == 1 else [1, 6, "rows", 7])]
    model = save_model(tmp_path / "m.onnx", nodes, ports, [port("y", None)], {"w": random_array([6, 6, 1, 1], 1)})
    inputs = {"x": random_array(SHAPE, 0), "p": random_array(past, 2)}
    (expected,) = onnxruntime.InferenceSession(model).run(None, inputs)
    assert relative_error(run_model(model, inputs, "FPGA", "--image", image)["y"], expected) < HALF_TOLERANCE


@pytest.mark.parametrize("image", ["large_fp16", "full_fp16"])
def test_layers_make_elements_of_an_empty_tensor(tmp_path, image):
    """Windows that lie wholly in the padding give the bias, and a sum of nothing is 0."""
    nodes = [
        helper.make_node("Conv", ["p", "w", "b"], ["padded"], pads=[1, 0, 1, 0]),
        helper.make_node("Relu", ["padded"], ["rows"]),
        helper.make_node("ReduceSum", ["p", "axes"], ["sums"]),
        helper.make_node("Conv", ["x", "w"], ["now"]),
        helper.make_node("Add", ["now", "sums"], ["same"]),
        helper.make_node("Concat", ["rows", "same"], ["y"], axis=2),
    ]
    weights = {"w": random_array([6, 6, 1, 1], 1), "b": random_array([6], 3), "axes": np.array([2, 3])}
    ports = [port("x", SHAPE), port("p", [1, 6, "rows", 7])]
    model = save_model(tmp_path / "m.onnx", nodes, ports, [port("y", None), port("rows", None)], weights)
    inputs = {"x": random_array(SHAPE, 0), "p": random_array([1, 6, 0, 7], 2)}
    rows = np.broadcast_to(np.maximum(weights["b"], 0)[:, None, None], [1, 6, 2, 7])
    now = np.einsum("oi,nihw->nohw", weights["w"][..., 0, 0], inputs["x"])
    got = run_model(model, inputs, "FPGA", "--image", image)
    assert relative_error(got["rows"], rows) < HALF_TOLERANCE
    assert relative_error(got["y"], np.concatenate([rows, now], 2)) < HALF_TOLERANCE


def test_report_adds_up_all_jobs(tmp_path):
    _, report = run_with_report(crossing_model(tmp_path), {"x": random_array(SHAPE, 0)}, HETERO, *LARGE)
    totals = report["fpga"]
    assert (totals["image"], totals["cycles_from"], totals["multipliers"]) == ("large_fp16", "model", 2112)
    assert totals["macs"] == 9 * 7 * 6 * 6 * (9 + 1)
    for key in "cycles", "dram_bytes":
        assert totals[key] == sum(counter[key] for counter in report["counters"]) > 0
    sources = {(counter["device"], counter["time_from"]) for counter in report["counters"]}
    assert sources == {("FPGA.emulator", "model"), ("CPU", "host")}


def test_rtl_gives_the_emulators_bits(tmp_path):
    model, inputs = crossing_model(tmp_path), {"x": random_array(SHAPE, 0)}
    emulated, modelled = run_with_report(model, inputs, HETERO, "--image", TINY_IMAGE)
    simulated, counted = run_with_report(model, inputs, "HETERO:FPGA.rtl,CPU", "--image", TINY_IMAGE)
    assert simulated["y"].tobytes() == emulated["y"].tobytes()
    cycles = pytest.approx(modelled["fpga"]["cycles"], rel=0.05)
    assert counted["fpga"] == modelled["fpga"] | {
        "cycles_from": "rtl",
        "cycles": cycles,
        "pipelined_cycles": cycles,
        "device_cycles": {"FPGA.rtl": cycles},
    }


def test_listing_and_placing_build_no_rtl(tmp_path):
    bare = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "TERCET_RTL_PATH": str(tmp_path)}
    listed = tercet("devices", env=bare).stdout
    assert re.search(r"^FPGA\.emulator .*large_fp16, .*small_fp16\n^FPGA\.rtl ", listed, re.MULTILINE)
    model = crossing_model(tmp_path)
    assert "FPGA.rtl" in tercet("inspect", model, "-d", "HETERO:FPGA.rtl,CPU", env=bare).stdout
    assert not (tmp_path / "cache/tercet").exists()
    given = save_arrays(tmp_path / "in.npz", {"x": random_array(SHAPE, 0)})
    result = tercet("run", model, "-i", given, "-d", "HETERO:FPGA.rtl,CPU", env=bare, check=False)
    assert "verilator" in error_of(result).lower()


def test_affinity_moves_a_layer_off_the_overlay(tmp_path):
    _, report = run_with_report(crossing_model(tmp_path), {"x": random_array(SHAPE, 0)}, HETERO, "--affinity", "a=CPU")
    assert (devices_of(report)["a"], devices_of(report)["d"]) == ("CPU", "FPGA.emulator")


def failure(model, x, *flags):
    given, got = save_arrays(model.with_name("in.npz"), {"x": x}), model.with_name("out.npz")
    message = error_of(tercet("run", model, "-i", given, "-o", got, "-d", "FPGA", *flags, check=False))
    assert not got.exists()
    return message


def test_unsupported_layers_are_named_and_hetero_is_suggested(tmp_path):
    message = failure(crossing_model(tmp_path), random_array(SHAPE, 0), *LARGE)
    assert "'b'" in message and "'e'" in message and "HETERO:FPGA.emulator,CPU" in message


@pytest.mark.parametrize(
    ("value", "cause"),
    [(60000, "overflows"), (7e4, "input 'x': 70000 does not fit"), (np.nan, "nan"), (-np.inf, "-inf")],
)
def test_overflow_names_the_layer(tmp_path, value, cause):
    message = failure(dense_model(tmp_path), np.full((1, 64), value, np.float32))
    assert "layer 'product'" in message and cause in message


def test_wrong_image_lists_the_images(tmp_path):
    message = failure(dense_model(tmp_path), dense_case()[0], "--image", "medium")
    assert "'medium'" in message and "'small_fp11', 'small_fp16'" in message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"c_vec": 8', '"c_vec": 12', "'c_vec' is 12"),
        ('"k_vec": 3,', "", "'k_vec' is missing"),
        ('"k_vec": 3,', '"k_vec": 3, "k_vec": 4,', '"k_vec" is there twice'),
        pytest.param('"k_vec": 3', '"k_vec": ' + "[" * 100_000, "only numbers", id="nested"),
        ('"k_vec": 3,', '"k_vec": 3', "line 4"),
    ],
)
def test_bad_architecture_file_is_named(tmp_path, old, new, cause):
    (tmp_path / "architecture.json").write_text((TINY_IMAGE / "architecture.json").read_text().replace(old, new))
    message = failure(dense_model(tmp_path), dense_case()[0], "--image", tmp_path)
    assert "architecture.json" in message and cause in message


@pytest.mark.parametrize("spelling", ["my образ", "./my образ/", "my образ/../my образ/."])
def test_architecture_file_as_windows_saves_it(tmp_path, spelling):
    (tmp_path / "my образ").mkdir()
    text = (TINY_IMAGE / "architecture.json").read_text()
    (tmp_path / "my образ/architecture.json").write_text(f"\n{text}\n", encoding="utf-8-sig", newline="\r\n")
    model, inputs = dense_model(tmp_path), {"x": dense_case()[0]}
    _, clean = run_with_report(model, inputs, "FPGA", "--image", TINY_IMAGE)
    flags = ["-i", save_arrays(tmp_path / "in.npz", inputs), "-d", "FPGA", "--report", "report.json"]
    tercet("run", model, *flags, "--image", spelling, cwd=tmp_path)
    assert json.loads((tmp_path / "report.json").read_text())["fpga"] == clean["fpga"] | {"image": "my образ"}


def test_installation_finds_its_images(tmp_path):
    execute(ROOT / ".envs/build/bin/cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    (prefix / "share/tercet/bitstreams/small_fp16").rename(prefix / "share/tercet/bitstreams/renamed")
    given = save_arrays(tmp_path / "in.npz", {"x": dense_case()[0]})
    flags = ["-i", given, "-d", "FPGA", "--image", "Renamed"]
    assert "Overlay renamed" in execute(prefix / "bin/tercet", "run", dense_model(tmp_path), *flags, env={}).stdout


def test_benchmark_keeps_both_devices_busy_and_marks_modelled_times():
    flags = ["-i", DEMO / "pictures/bag.png", "-d", HETERO, "-hint", "throughput", "-niter", "20", "-pc"]
    printed = benchmark_app("-m", DEMO_MODEL, *flags).stdout
    assert int(re.search(r"API async, requests (\d+)", printed)[1]) >= 2
    assert "kernels are modelled cycles at 303 MHz" in printed
