"""What benchmark_app runs, prints and writes. No test depends on how fast anything is."""

import contextlib
import csv
import json
import os
import pty
import re
import subprocess
import sys

import numpy as np
import pytest
from onnx import helper
from programs import BIN, benchmark_app, error_of, execute
from small_models import DEMO, DEMO_MODEL, dense_model, difference_model, port, save_model

CLOSING = re.compile(
    r"""\[ INFO \] Execution Devices:\['CPU'\]
\[ INFO \] Count:            (?P<count>\d+) iterations
\[ INFO \] Duration:         (?P<duration>[\d.]+) ms
\[ INFO \] Latency:
\[ INFO \]    Median:        (?P<median>[\d.]+) ms
\[ INFO \]    Average:       (?P<average>[\d.]+) ms
\[ INFO \]    Min:           (?P<min>[\d.]+) ms
\[ INFO \]    Max:           (?P<max>[\d.]+) ms
\[ INFO \] Throughput:   (?P<fps>[\d.]+) FPS
\Z"""
)


def closing(result):
    return {key: float(value) for key, value in CLOSING.search(result.stdout).groupdict().items()}


def rows(result):
    return [line.removeprefix("[ INFO ]").split() for line in result.stdout.splitlines()]


@pytest.fixture
def model(tmp_path):
    return dense_model(tmp_path)


@pytest.mark.parametrize(
    ("flags", "mode"),
    [
        ("", "hint throughput, API async"),
        ("-hint latency", "hint latency, API sync, requests 1, streams 1"),
        ("-api sync", "hint latency, API sync"),
        ("-hint latency -api async -nireq 50", "hint latency, API async, requests 50"),
        ("-hint none -nstreams CPU:1 -nthreads=1 -infer_precision cpu:f32", "streams 1, threads 1"),
    ],
)
def test_modes_and_closing_lines(model, flags, mode):
    result = benchmark_app("-m", model, "-niter", 37, *flags.split())
    assert mode in result.stdout and result.stderr == ""
    assert all(f"{step} took" in result.stdout for step in ["Read model", "Compile model", "First inference"])
    figures = closing(result)
    assert figures["count"] == 37
    assert 0 < figures["min"] <= min(figures["median"], figures["average"])
    assert max(figures["median"], figures["average"]) <= figures["max"] <= figures["duration"]
    assert figures["fps"] == pytest.approx(37 * 1000 / figures["duration"], rel=2e-3)


def test_time_and_count_are_both_reached(model):
    assert closing(benchmark_app("-m", model, "-t", "0.05", "-niter", 1))["duration"] >= 50
    assert closing(benchmark_app("-m", model, "-t", "1e-6", "-niter", 100))["count"] == 100
    assert "Count:" not in benchmark_app("-m", model, "-niter", 0).stdout


# A child's peak memory starts at its parent's, so a small process stands between.
PEAK_KILOBYTES = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"


def test_memory_for_latencies_is_bounded(tmp_path):
    command = [BIN / "benchmark_app", "-m", difference_model(tmp_path), "-api", "sync", "-nthreads", 1, "-niter"]
    short, long = (
        execute(sys.executable, "-S", "-c", PEAK_KILOBYTES, *command, count).stdout for count in (100_000, 1_500_000)
    )
    assert "1500000 iterations" in long
    assert int(long.split()[-1]) - int(short.split()[-1]) < 5000


def test_percentile(model):
    printed = benchmark_app("-m", model, "-niter", 9, "-latency_percentile", 1).stdout
    assert re.search(r" 1 percentile: +(\S+) ms", printed)[1] == re.search(r"Min: +(\S+) ms", printed)[1]
    assert "Median" not in printed


def test_batch_repeats_a_file_and_counts_frames(tmp_path, model):
    np.save(tmp_path / "x.npy", np.ones((1, 64), np.float32))
    result = benchmark_app("-m", model, "-niter", 5, "-b", 8, "-i", tmp_path / "x.npy")
    assert "Data shape: x[8,64]" in result.stdout
    assert closing(result)["fps"] == pytest.approx(40 * 1000 / closing(result)["duration"], rel=2e-3)


def test_batch_against_a_constant_reshape_works_or_names_the_layer(tmp_path):
    node = helper.make_node("Reshape", ["x", "target"], ["y"], name="flatten")
    ports = [port("x", [1, 2, 3])], [port("y", [1, 6])]
    model = save_model(tmp_path / "m.onnx", [node], *ports, {"target": np.array([1, 6])})
    result = benchmark_app("-m", model, "-niter", 1, "-b", 8, check=False)
    assert ["output", "y", "f32", "[8,6]"] in rows(result) or "'flatten'" in error_of(result)


@pytest.mark.parametrize("api", ["sync", "async"])
@pytest.mark.parametrize("shapes", ["[1,3][2,5][4,1]", "a[1,3][2,5][4,1],b[1,3][2,5][4,1]"])
def test_data_shapes_are_cycled(tmp_path, api, shapes):
    flags = ["-shape", "[?,?]", "-data_shape", shapes, "-api", api, "-niter", 10]
    table = [row for row in rows(benchmark_app("-m", difference_model(tmp_path), *flags)) if row[0].startswith("a[")]
    assert [row[:2] for row in table] == [["a[1,3],b[1,3]", "4"], ["a[2,5],b[2,5]", "3"], ["a[4,1],b[4,1]", "3"]]
    assert all(float(row[2]) > 0 and float(row[3]) > 0 for row in table)


def lookup_model(folder):
    """Fails where an index is out of range, or the mask has a zero."""
    nodes = [
        helper.make_node("Gather", ["words", "input_ids"], ["word"], name="look_up"),
        helper.make_node("Gather", ["kinds", "token_type_ids"], ["kind"]),
        helper.make_node("Add", ["word", "kind"], ["sum"]),
        helper.make_node("Div", ["sum", "attention_mask"], ["y"]),
    ]
    inputs = [port(name, [1, 50], np.int64) for name in ["input_ids", "token_type_ids", "attention_mask"]]
    tables = {"words": np.array([4, 5]), "kinds": np.array([6])}
    return save_model(folder / "lookup.onnx", nodes, inputs, [port("y", [1, 50], np.int64)], tables)


def test_made_up_integers_are_safe(tmp_path):
    assert closing(benchmark_app("-m", lookup_model(tmp_path), "-niter", 2))["count"] == 2


@pytest.mark.parametrize("api", ["sync", "async"])
def test_a_later_file_that_fails_ends_the_run(tmp_path, api):
    (tmp_path / "ids").mkdir()
    for index in range(3):
        np.save(tmp_path / f"ids/{index}.npy", np.full((1, 50), index))
    flags = ["-i", f"input_ids:{tmp_path}/ids", "-api", api, "-t", 1000]
    assert "'look_up'" in error_of(benchmark_app("-m", lookup_model(tmp_path), *flags, check=False))


def test_devices_side_by_side(tmp_path):
    flags = ["-i", DEMO / "pictures", "-niter", 2, "-json_stats", "-report_folder", tmp_path]
    heading, first, second = rows(benchmark_app("-m", DEMO_MODEL, "-d", "REFERENCE", "-d", "cpu", *flags))[-3:]
    assert " ".join(heading) == "device precision load ms first ms median ms p90 ms p99 ms FPS error"
    assert (first[0], first[-1], second[0]) == ("REFERENCE", "-", "CPU")
    report = json.loads((tmp_path / "benchmark_report_2.json").read_text())
    assert float(second[-1]) == pytest.approx(report["execution_results"]["error against the first device"], rel=0.06)
    assert float(second[-1]) < 1e-4


FORMULA = '=1+1;"a"\n\x1b[2J,é'


def test_counters_on_the_terminal(tmp_path):
    model = dense_model(tmp_path, layer=FORMULA)
    result = benchmark_app("-m", model, "-pc", "-niter", 1, "-d", "REFERENCE", "-api", "sync")
    (product,) = [row for row in rows(result) if "MatMul" in row]
    assert product[3:] == ["reference", "MatMul", r'=1+1;"a"\n\x1b[2J,é']
    assert float(product[2]) == pytest.approx(2 * 64 * 48 / float(product[0]) / 1e6, abs=0.06, rel=2e-3)
    (total,) = [row for row in rows(result) if row[-1] == "total"]
    assert total[1] == "100.0%" and total[3] == "2"
    assert "Total by kernel" not in benchmark_app("-m", model, "-pc", "false", "-niter", 1).stdout


@pytest.mark.parametrize(("kind", "key"), [("average", "avg_performance"), ("detailed", "detailed_performance")])
def test_reports_keep_names_as_text(tmp_path, kind, key):
    folder = tmp_path / "new/reports"
    flags = ["-m", dense_model(tmp_path, layer=FORMULA), "-d", "REFERENCE", "-niter", 4, "-nireq", 2]
    flags += ["-report_type", f"{kind}_counters", "-report_folder", folder]
    benchmark_app(*flags)
    benchmark_app(*flags, "-json_stats")

    results = json.loads((folder / "benchmark_report.json").read_text())["execution_results"]
    assert results["total number of iterations"] == 4 and results["latency (ms)"] > 0
    assert "total number of iterations;4\n" in (folder / "benchmark_report.csv").read_text()
    counters = json.loads((folder / f"benchmark_{kind}_counters_report.json").read_text())[key]
    assert [row["layers"] for row in counters] == [[FORMULA], ["rectify"]] * (2 if kind == "detailed" else 1)
    with (folder / f"benchmark_{kind}_counters_report.csv").open(newline="") as file:
        first = next(csv.DictReader(file, delimiter=";"))
    assert (first["layers"], first["macs"]) == ("'" + FORMULA, "3072")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-d CPU -d TPU", "'TPU'"),
        ("-t 0", "-t: '0' is not above 0"),
        ("-t 0,5", "'0,5' is not a number"),
        ("-niter many", "error: -niter: 'many' is not a whole number"),
        ("-hint fast", "'fast' is none of latency, throughput"),
        ("-latency_percentile 101", "from 1 to 100"),
        ("-infer_precision GPU:f16", "no -d selects"),
        ("-hint latency -nireq 4", "-api async"),
        ("-shape z[1,64]", "'z'"),
        ("-shape a[1,?],b[1,?]", "give them with -data_shape"),
        ("-data_shape [2,3]", "does not fit input 'a' f32 [1,3]"),
        ("-shape [?,3] -data_shape a[1,3][2,3],b[1,3][2,3][3,3]", "2 shapes and another 3"),
        ("-report_folder difference.onnx", "cannot make the folder"),
        ("-unknown", "-unknown"),
    ],
)
def test_bad_options(tmp_path, flags, message):
    model = difference_model(tmp_path)
    result = benchmark_app("-m", model, "-report_type", "no_counters", *flags.split(), cwd=tmp_path, check=False)
    assert message in error_of(result) and "Count:" not in result.stdout
    assert list(tmp_path.iterdir()) == [model]


def test_help_spells_options_as_openvino_does():
    printed = benchmark_app("-h").stdout
    assert " -niter" in printed and " -data_shape" in printed and "--niter" not in printed
    assert "-api, --api_type" in printed


def test_progress_bar_at_a_terminal_only(model):
    command = ["-m", model, "-t", "1", "-api", "sync"]
    terminal, program_end = pty.openpty()
    shown = b""
    with subprocess.Popen([BIN / "benchmark_app", *command], stdout=subprocess.DEVNULL, stderr=program_end, env={}):
        os.close(program_end)
        with contextlib.suppress(OSError):  # How Linux tells that the other end has closed.
            while chunk := os.read(terminal, 4096):
                shown += chunk
    os.close(terminal)
    assert re.search(rb"Measuring \[#+ *\] +\d+%", shown) and shown.endswith(b"\r\x1b[K")
    assert benchmark_app(*command).stderr == ""
