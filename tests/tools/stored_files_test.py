"""The files that released versions wrote still open and give their outputs. stored/write.py made them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from programs import BUILD, error_of, execute, load_arrays, relative_error, tercet
from small_models import dense_case

STORED = Path(__file__).with_name("stored")
RELEASE = STORED / "0.1.0"
F32, SIXTEEN_BITS = 1e-5, 1e-2
OVERLAY = "HETERO:FPGA.emulator,CPU"


def run_stored(file, folder, *flags, limit=F32, **options):
    """Checks the outputs, and gives the report."""
    model = Path(file).name.split(".")[0]
    results = ["-o", folder / "y.npz", "--report", folder / "report.json"]
    tercet("run", file, "-i", f"{model}.inputs.npz", *results, *flags, cwd=RELEASE, **options)
    got, expected = load_arrays(folder / "y.npz"), load_arrays(RELEASE / f"{model}.outputs.npz")
    assert list(got) == list(expected)
    assert max(relative_error(got[name], expected[name]) for name in expected) < limit
    return json.loads((folder / "report.json").read_text())


def devices_by_layer(report):
    return {layer: step["device"] for step in report["counters"] for layer in step["layers"]}


@pytest.fixture(scope="module")
def other_processor():
    """An environment in which the processor has only AVX2. The exports were made with AVX-512."""
    environment = os.environ | {"LD_PRELOAD": str(BUILD / "benchmarks/avx2_only.so")}
    if execute("true", env=environment, check=False).returncode != 0:
        pytest.skip("this system cannot hide the processor's features")
    return environment


@pytest.mark.parametrize("device", ["CPU", "REFERENCE"])
@pytest.mark.parametrize("file", ["classifier.xml", "sequence.xml"])
def test_an_ir_runs(file, device, tmp_path):
    run_stored(file, tmp_path, "-d", device)


@pytest.mark.parametrize(
    ("file", "device", "limit"),
    [
        ("classifier.cpu.tercet", "CPU", F32),
        ("classifier.bf16.tercet", "CPU", SIXTEEN_BITS),
        ("sequence.cpu.tercet", "CPU", F32),
        ("dense.gpu.tercet", "GPU.0", F32),
        ("classifier.fpga.tercet", OVERLAY, SIXTEEN_BITS),
    ],
)
def test_an_export_runs_on_its_device_and_on_another(file, device, limit, tmp_path):
    assert run_stored(file, tmp_path, limit=limit)["device"] == device
    assert run_stored(file, tmp_path, "-d", "REFERENCE")["device"] == "REFERENCE"


def test_the_earliest_export_runs(tmp_path):
    x, y = dense_case()
    np.save(tmp_path / "x.npy", x)
    tercet("run", STORED / "dense-v1.tercet", "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    assert relative_error(np.load(tmp_path / "y.npy"), y) < F32


def test_an_export_keeps_its_image_and_affinities(tmp_path):
    report = run_stored("classifier.own_image.tercet", tmp_path, limit=SIXTEEN_BITS)
    assert (report["fpga"]["image"], report["fpga"]["multipliers"]) == ("image", 96)
    devices = devices_by_layer(report)
    assert (devices["слой <c>"], devices["слой <g>"]) == ("FPGA.emulator", "CPU")


def test_an_image_description_runs_a_model_and_gives_its_rtl(tmp_path):
    report = run_stored("classifier.xml", tmp_path, "-d", OVERLAY, "--image", "image", limit=SIXTEEN_BITS)
    assert report["fpga"]["multipliers"] == 96
    assert {devices_by_layer(report)[f"слой <{name}>"] for name in "cnpg"} == {"FPGA.emulator"}
    tercet("overlay", "export-rtl", RELEASE / "image", "-o", tmp_path / "rtl")
    assert (tmp_path / "rtl/dla_top.sv").is_file()


@pytest.mark.parametrize("file", ["classifier.cpu.tercet", "classifier.bf16.tercet"])
def test_an_export_from_another_processor_is_compiled_again(file, other_processor, tmp_path):
    report = run_stored(file, tmp_path, env=other_processor)
    assert (report["precompiled"], report["precision"]) == (False, "f32")


def test_a_precision_that_is_asked_for_is_never_replaced(other_processor):
    flags = ["-i", "classifier.inputs.npz", "--precision", "bf16"]
    refused = tercet("run", "classifier.bf16.tercet", *flags, cwd=RELEASE, env=other_processor, check=False)
    assert "has no precision 'bf16'" in error_of(refused)


def test_this_builds_packed_weights_serve_only_the_processor_that_they_are_for(other_processor, tmp_path):
    if "AVX-512" not in tercet("devices").stdout:
        pytest.skip("this processor has no AVX-512 to hide")
    file = tmp_path / "classifier.tercet"
    for writer, reader in (None, other_processor), (other_processor, None):
        tercet("compile", RELEASE / "classifier.xml", "-o", file, env=writer)
        assert [run_stored(file, tmp_path, env=env)["precompiled"] for env in (writer, reader)] == [True, False]
