"""The GPU plugin through the programs: what it says of faults, what it builds and when, and beside other devices."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from programs import BIN, ROOT, benchmark_app, error_of, execute, load_arrays, relative_error, save_arrays, tercet
from small_models import DEMO_MODEL, dense_case, dense_model, port, save_model

POCL_ONLY = {"OCL_ICD_VENDORS": str(ROOT / ".envs/opencl/etc/OpenCL/vendors")}
OCLGRIND_DRIVER = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")


def on_pocl(**variables):
    return {"env": os.environ | POCL_ONLY | {name: str(value) for name, value in variables.items()}}


def run(model, inputs, device, *flags, **options):
    """Gives the outputs and the report."""
    given, got, report = (model.with_name(name) for name in ("given.npz", "got.npz", "report.json"))
    tercet(
        "run", model, "-d", device, "-i", save_arrays(given, inputs), "-o", got, "--report", report, *flags, **options
    )
    return load_arrays(got), json.loads(report.read_text())


def products_of(report):
    return [counter["kernel"] for counter in report["counters"] if counter["macs"]]


def built_kernels(folder):
    return sorted(folder.rglob("*.so"))


def test_pocl_is_found_with_no_variable_set(tmp_path):
    assert "Portable Computing Language" in tercet("devices", env={"HOME": str(tmp_path)}).stdout
    x, y = dense_case()
    outputs, report = run(dense_model(tmp_path), {"x": x}, "GPU", env={"HOME": str(tmp_path)})
    assert report["device"] == "GPU.0" and relative_error(outputs["y"], y) < 1e-6


@pytest.mark.parametrize(
    ("variables", "message"),
    [({"OCL_ICD_VENDORS": "."}, "no OpenCL platform is installed"), ({"POCL_DEVICES": "none"}, "has a device")],
)
def test_without_a_device_the_others_work(tmp_path, variables, message):
    options = on_pocl(**variables) | {"cwd": tmp_path}
    model, (x, y) = dense_model(tmp_path), dense_case()
    assert message in tercet("devices", **options).stdout
    assert message in error_of(benchmark_app("-m", model, "-d", "GPU", check=False, **options))
    outputs, report = run(model, {"x": x}, "AUTO", **options)
    assert report["device"] == "CPU" and relative_error(outputs["y"], y) < 1e-6


@pytest.mark.skipif(not OCLGRIND_DRIVER.exists(), reason="Oclgrind is not installed")
def test_an_empty_platform_and_a_missing_driver_are_passed_over(tmp_path):
    vendors = Path(shutil.copytree(POCL_ONLY["OCL_ICD_VENDORS"], tmp_path / "vendors"))
    (vendors / "gone.icd").write_text(str(tmp_path / "gone.so"))
    (vendors / "second.icd").write_text(str(OCLGRIND_DRIVER))
    listed = tercet("devices", **on_pocl(OCL_ICD_VENDORS=vendors, POCL_DEVICES="none")).stdout
    (line,) = (line for line in listed.splitlines() if line.startswith("GPU"))
    assert line.startswith("GPU.0") and "Oclgrind" in line


def test_the_cpu_needs_no_opencl(tmp_path):
    loaded = benchmark_app("-m", dense_model(tmp_path), "-d", "CPU", "-niter", 1, env={"LD_DEBUG": "files"}).stderr
    assert "device_cpu" in loaded and "OpenCL" not in loaded


def test_a_failed_build_gives_the_compilers_log(tmp_path):
    options = on_pocl(POCL_EXTRA_BUILD_FLAGS="-Dkernel=nonsense")
    result = benchmark_app("-m", dense_model(tmp_path), "-d", "GPU", check=False, **options)
    assert result.returncode == 1
    assert all(part in result.stderr for part in ("dense.onnx", "could not build the kernel", "nonsense"))


def test_too_little_memory(tmp_path):
    nodes = [helper.make_node("Add", ["a", "b"], ["sum"]), helper.make_node("ReduceMax", ["sum"], ["y"])]
    model = save_model(tmp_path / "m.onnx", nodes, [port("a", [30000, 1]), port("b", [30000])], [port("y", [1, 1])])
    result = benchmark_app("-m", model, "-d", "GPU", "-niter", 1, check=False, **on_pocl(POCL_MEMORY_LIMIT=1))
    assert "too little memory for a block of 3600 MB" in error_of(result)


def test_requests_of_any_length_build_nothing(tmp_path):
    model, options = dense_model(tmp_path, "length"), on_pocl(POCL_CACHE_DIR=tmp_path / "pocl")
    benchmark_app("-m", model, "-d", "GPU", "-data_shape", "[1,64]", "-niter", 0, **options)
    built = built_kernels(tmp_path / "pocl")
    lengths = "".join(f"[{length},64]" for length in (1, 2, 7, 33, 500, 70000))
    benchmark_app("-m", model, "-d", "GPU", "-data_shape", lengths, "-niter", 6, "-nireq", 1, **options)
    assert built and built_kernels(tmp_path / "pocl") == built


def test_the_cache_spares_the_compiler_and_mends_itself(tmp_path):
    model, (x, y), cache = dense_model(tmp_path), dense_case(), tmp_path / "cache"

    def compiles(name):
        """Whether PoCL, with no cache of its own, is given any source."""
        options = on_pocl(POCL_CACHE_DIR=tmp_path / name, POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES=1)
        outputs, _ = run(model, {"x": x}, "GPU", "--cache-dir", cache, **options)
        assert relative_error(outputs["y"], y) < 1e-6
        return any((tmp_path / name).rglob("*.cl"))

    assert compiles("first") and not compiles("second")
    for path in filter(lambda path: path.is_file(), cache.rglob("*")):
        path.write_bytes(path.read_bytes()[:-9])
    assert compiles("third") and not compiles("fourth")


def test_a_tuned_tile_is_kept(tmp_path):
    model, (x, y), cache = dense_model(tmp_path, 3), dense_case(3), ["--cache-dir", tmp_path / "cache"]
    outputs, tuned = run(model, {"x": x}, "GPU", "--tune", *cache)
    assert relative_error(outputs["y"], y) < 1e-6
    (tile,) = products_of(tuned)
    assert any(
        tile.encode() in path.read_bytes()
        for path in cache[1].rglob("*")
        if path.is_file() and path.stat().st_size < 999
    )
    assert products_of(run(model, {"x": x}, "GPU", *cache)[1]) == [tile]


@pytest.mark.parametrize(
    ("device", "used", "tolerance"),
    [("HETERO:GPU,CPU", {"GPU.0"}, 1e-5), ("HETERO:FPGA,GPU,CPU", {"FPGA.emulator", "GPU.0", "CPU"}, 2e-3)],
)
def test_beside_other_devices(tmp_path, device, used, tolerance):
    model = tmp_path / "m.onnx"
    shutil.copy(DEMO_MODEL, model)
    inputs = {"image": np.random.default_rng(0).uniform(0, 255, (1, 1, 28, 28)).astype(np.float32)}
    first = next(node.name for node in onnx.load(model).graph.node if node.op_type == "Conv")
    image = ["--image", "large_fp16"] if "FPGA" in device else []
    outputs, report = run(model, inputs, device, "--affinity", f"{first}=GPU", *image)
    assert {counter["device"] for counter in report["counters"]} == used
    (got,), (expected,) = outputs.values(), onnxruntime.InferenceSession(model).run(None, inputs)
    assert relative_error(got, expected) < tolerance


def test_an_op_without_a_kernel_goes_to_the_cpu_or_to_core(tmp_path):
    nodes = [
        helper.make_node("MatMul", ["x", "x"], ["square"]),
        helper.make_node("ScatterND", ["square", "places", "row"], ["y"], reduction="add"),
    ]
    constants = {"places": np.array([[1]]), "row": np.ones((1, 2), np.float32)}
    model = save_model(tmp_path / "m.onnx", nodes, [port("x", [2, 2])], [port("y", [2, 2])], constants)
    for device, other in ("GPU", "REFERENCE"), ("HETERO:GPU,CPU", "CPU"):
        outputs, report = run(model, {"x": np.float32([[1, 2], [3, 4]])}, device)
        assert outputs["y"].tolist() == [[7, 10], [16, 23]]
        assert {counter["device"] for counter in report["counters"]} == {"GPU.0", other}


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="Oclgrind is not installed")
def test_oclgrind_finds_no_race_or_stray_access(tmp_path):
    """A few quick parts of the conformance suite. The manual has the command for all of it."""
    log = tmp_path / "oclgrind.log"
    checker = ["oclgrind", "--data-races", "--uniform-writes", "--local-mem-size", 98304, "--log", log]
    tests = "--gtest_filter=*.UncommonLinks:*.SquareDepthwiseConvolution:*.Pooling:*.Normalizations:*.Indexing"
    settings = {"TERCET_CONFORMANCE_DEVICE": "GPU", "TERCET_GPU_SEPARATE_BUFFERS": "1"}
    assert "[  PASSED  ] 5 tests" in execute(*checker, BIN / "tercet_tests", tests, env=os.environ | settings).stdout
    assert log.read_text() == ""
