"""`tercet overlay explore`."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx import helper
from programs import ROOT, error_of, load_arrays, relative_error, run_model, save_arrays, tercet
from small_models import contents, dense_model, port, save_model

SHAPE = [1, 64, 28, 28]


@pytest.fixture
def model(tmp_path):
    """A depthwise and a pointwise convolution."""
    random = np.random.default_rng(0)
    weights = {"d": random.normal(size=(64, 1, 5, 5)), "p": random.normal(size=(16, 64, 1, 1))}
    nodes = [
        helper.make_node("Conv", ["x", "d"], ["middle"], group=64, pads=[2] * 4),
        helper.make_node("Conv", ["middle", "p"], ["y"]),
    ]
    constants = {name: array.astype(np.float32) for name, array in weights.items()}
    ports = [port("x", SHAPE)], [port("y", [1, 16, 28, 28])]
    return save_model(tmp_path / "<b>&'\"\x1b.onnx", nodes, *ports, constants)


def explore(*arguments, **options):
    """Gives each row of the table as (the new image, the reference)."""
    table = tercet("overlay", "explore", *arguments, **options).stdout.partition("\n\n")[0]
    rows = (line.rsplit(maxsplit=2) for line in table.splitlines()[1:])
    return {name: tuple(int(cell.replace(",", "")) for cell in cells) for name, *cells in rows}


def cycles_in(rows):
    return [figures for name, figures in rows.items() if name.startswith("cycles")]


@pytest.mark.parametrize(("image", "family"), [("large_fp16", "UltraScale+"), ("small_fp16", "ECP5")])
def test_the_new_image_is_faster_within_the_budget_and_runs_the_model(tmp_path, model, image, family):
    rows = explore(model, "--budget", image, cwd=tmp_path)
    for limit in f"{family} LUTs", "DSP blocks", "block RAMs", "bus_bytes":
        assert rows[limit][0] <= rows[limit][1]
    ((new, old),) = cycles_in(rows)
    assert new < old

    x = {"x": np.random.default_rng(1).normal(size=SHAPE).astype(np.float32)}
    files = "-i", save_arrays(tmp_path / "x.npz", x), "-o", "y.npz", "--report", "report.json"
    tercet("run", model, "-d", "FPGA", "--image", "explored", *files, cwd=tmp_path)
    assert relative_error(load_arrays(tmp_path / "y.npz")["y"], run_model(model, x)["y"]) < 2e-3
    assert json.loads((tmp_path / "report.json").read_text())["fpga"]["cycles"] == new


def test_numbers_bound_a_design_for_several_models_and_a_second_run_gives_the_same(tmp_path, model):
    arguments = (
        model,
        dense_model(tmp_path),
        "--budget",
        "Multipliers=300, memory=900,bandwidth=24",
        "-o",
        tmp_path / "o",
    )
    rows = explore(*arguments)
    assert len(cycles_in(rows)) == 2
    assert rows["DSP blocks"][0] <= 300
    assert rows["block RAMs"][0] <= 900 / 4.5
    assert rows["bus_bytes"][0] <= 24
    first = contents(tmp_path / "o")
    explore(*arguments)
    assert contents(tmp_path / "o") == first


def test_the_chart_keeps_names_as_text(tmp_path, model):
    image = shutil.copytree(ROOT / "bitstreams/small_fp16", tmp_path / "<script>")
    rows = explore(model, "--budget", f"{image},luts=30000", "-o", tmp_path / "o")
    assert rows["ECP5 LUTs"][0] <= 30000
    chart = ElementTree.parse(tmp_path / "o/exploration.svg").getroot()
    texts = {text.text for text in chart.iterfind(".//{*}text")}
    assert {"<script>", "Speed against area for <b>&'\"\\x1b.onnx", "ECP5 LUTs"} <= texts
    assert len(chart.findall(".//{*}circle[@class='tried']")) > 30


@pytest.mark.parametrize(
    ("budget", "cause"),
    [
        ("huge", "there is no overlay image 'huge'"),
        ("multipliers=100,memory=100", "must give bandwidth=N"),
        ("large_fp16,wires=3", "multipliers"),
        ("large_fp16,memory=-1", "-1"),
        ("large_fp16,luts=1,luts=2", "'luts' twice"),
        ("large_fp16,small_fp16", "two images"),
        ("large_fp16,multipliers=3", "no design within the budget"),
    ],
)
def test_a_bad_budget_is_named_and_nothing_is_written(tmp_path, model, budget, cause):
    assert cause in error_of(tercet("overlay", "explore", model, "--budget", budget, cwd=tmp_path, check=False))
    assert list(tmp_path.iterdir()) == [model]


def test_another_image_is_not_overwritten(tmp_path, model):
    image = shutil.copytree(ROOT / "bitstreams/large_fp16", tmp_path / "mine")
    before = contents(image)
    failed = tercet("overlay", "explore", model, "--budget", image, "-o", image, check=False)
    assert "it holds an image" in error_of(failed)
    assert contents(image) == before


def test_a_model_with_nothing_for_the_overlay_is_named(tmp_path):
    model = save_model(tmp_path / "m.onnx", [helper.make_node("Sin", ["x"], ["y"])], [port("x", [4])], [port("y", [4])])
    failed = tercet("overlay", "explore", model, "--budget", "large_fp16", cwd=tmp_path, check=False)
    assert "m.onnx: no layer runs on the overlay" in error_of(failed)
