"""The tensor cores' PTX, as far as it can be checked without a card: clang compiles it, and ptxas assembles it."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from programs import ROOT, benchmark_app, error_of, execute
from small_models import port, save_model

CLANG = ROOT / ".envs/test/bin/clang"
PTXAS = ROOT / ".envs/ptxas/bin/ptxas"
FOR_NVIDIA = ["-target", "nvptx64-nvidia-nvcl", "-march=sm_80", "-nogpulib", "-O3"]
OPENCL = ["-x", "cl", "-cl-std=CL1.2", "-emit-llvm"]

pytestmark = pytest.mark.skipif(not PTXAS.exists(), reason="./run test sets up ptxas")


def ask_for_ptx(model, tile):
    """The plugin writes out its programs before it refuses a device that is not NVIDIA's."""
    settings = {"TERCET_GPU_TENSOR_CORES": "ptx", "TERCET_GPU_TILE": tile, "TERCET_GPU_DUMP": str(model.parent)}
    settings["OCL_ICD_VENDORS"] = str(ROOT / ".envs/opencl/etc/OpenCL/vendors")
    flags = ["-d", "GPU", "-infer_precision", "f16", "-niter", 0]
    return error_of(benchmark_app("-m", model, *flags, env=os.environ | settings, check=False))


def to_ptx(source, library):
    linked = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", library]
    code = execute(CLANG, *FOR_NVIDIA, *OPENCL, *linked, "-S", source, "-o", "-").stdout
    # clang makes a kernel a call to its body, where a driver makes one function.
    code = code.replace(" noinline ", " alwaysinline ").replace("dso_local void @__clang", "internal void @__clang")
    return execute(CLANG, *FOR_NVIDIA, "-x", "ir", "-S", "-", "-o", "-", input=code).stdout


def test_every_tensor_tile_assembles_without_spills(tmp_path):
    node = helper.make_node("Conv", ["x", "w", "b"], ["y"], pads=[1] * 4)
    constants = {"w": np.ones((32, 16, 3, 3), np.float32), "b": np.arange(32, dtype=np.float32)}
    model = save_model(tmp_path / "m.onnx", [node], [port("x", [1, 16, 9, 9])], [port("y", None)], constants)
    tiles = re.findall(r"tensor_\d\w+", ask_for_ptx(model, "none"))
    assert len(tiles) >= 5
    builtins, library, ptx = Path(__file__).with_name("nvptx_builtins.cl"), tmp_path / "all.bc", tmp_path / "run.ptx"
    execute(CLANG, *FOR_NVIDIA, *OPENCL, "-Xclang", "-cl-ext=+cl_khr_fp16", "-c", builtins, "-o", library)

    for tile in tiles:
        assert "needs NVIDIA's driver" in ask_for_ptx(model, tile)
        (source,) = tmp_path.glob("*tensor_gemm.cl")
        ptx.write_text(to_ptx(source, library))
        source.unlink()
        assert all(word in ptx.read_text() for word in ("mma.sync", "ldmatrix", "cp.async.cg")), tile
        # Only this target takes more than 48 KB of local memory, as the OpenCL driver does.
        report = execute(PTXAS, "-v", "-arch=sm_90a", ptx, "-o", tmp_path / "run.cubin").stderr
        assert " 0 bytes stack frame, 0 bytes spill stores" in report, f"{tile}: {report}"
