"""How FPGA.rtl builds its model on first use, and keeps it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import helper
from programs import ROOT, error_of, save_arrays, tercet
from small_models import port, save_model

BARE_IMAGE = ROOT / "tests/plugins/fpga_dla/images/bare"
X = np.arange(12, dtype=np.float32).reshape(1, 3, 2, 2)


@pytest.fixture
def run_rtl(tmp_path):
    nodes = [helper.make_node("Conv", ["x", "w"], ["y"], "sum")]
    weights = {"w": np.ones((1, 3, 1, 1), np.float32)}
    model = save_model(tmp_path / "m.onnx", nodes, [port("x", X.shape)], [port("y", [1, 1, 2, 2])], weights)
    given = save_arrays(tmp_path / "in.npz", {"x": X})

    def run(name, image=BARE_IMAGE, **environment):
        environment = {"XDG_CACHE_HOME": str(tmp_path / "a cache")} | environment
        flags = ["-d", "FPGA.rtl", "--image", image, "-o", tmp_path / f"{name}.npz"]
        result = tercet("run", model, "-i", given, *flags, env=environment, check=False)
        if result.returncode != 0:
            return error_of(result)
        return np.load(tmp_path / f"{name}.npz")["y"].ravel().tolist()

    return run


def test_processes_share_one_build_and_never_load_a_damaged_or_foreign_one(tmp_path, run_rtl):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run_rtl, "abcd")) == [[12, 15, 18, 21]] * 4
    (library,) = [path for path in (tmp_path / "a cache/tercet/rtl").iterdir() if path.suffix != ".lock"]

    no_tools = {"TERCET_RTL_PATH": str(tmp_path)}
    assert run_rtl("cached", **no_tools) == [12, 15, 18, 21]

    other = shutil.copytree(BARE_IMAGE, tmp_path / "bare") / "architecture.json"
    other.write_text(json.dumps(json.loads(other.read_text()) | {"k_vec": 2}))
    assert "needs Verilator" in run_rtl("other", other.parent, **no_tools)

    library.write_bytes(library.read_bytes()[:5000])
    assert "needs Verilator" in run_rtl("damaged", **no_tools)


def test_a_missing_compiler_is_named(tmp_path, run_rtl):
    (tmp_path / "verilator").symlink_to(ROOT / ".envs/rtl/bin/verilator")
    assert "needs a C++ compiler" in run_rtl("y", TERCET_RTL_PATH=str(tmp_path))


def test_a_failed_build_shows_its_output_and_caches_nothing(tmp_path, run_rtl):
    for name in "verilator", "c++", "make":
        (tmp_path / name).write_text("#!/bin/sh\necho out of memory\necho giving up\nexit 1\n")
        (tmp_path / name).chmod(0o755)
    assert "out of memory" in run_rtl("y", TERCET_RTL_PATH=str(tmp_path))
    assert not list((tmp_path / "a cache").rglob("*.so"))
