"""A program is killed, or finds the disk full, at any moment while it writes."""

import itertools
import json
import os
import re
import shutil
import signal

import numpy as np
import pytest
from onnx import helper
from programs import BIN, BUILD, error_of, execute, tercet
from small_models import port, save_model

X = np.ones((1, 160), np.float32)
OLD, NEW = 1, 2
# What each command is asked to write, and the model that then gives the result.
WRITERS = {
    "ir": (["convert", "new.onnx", "-o", "out/m.xml"], ["out/m.xml"]),
    "export": (["compile", "new.onnx", "-o", "out/m.tercet"], ["out/m.tercet"]),
    "cache": (["run", "new.onnx", "-i", "x.npy", "--cache-dir", "out"], ["new.onnx", "--cache-dir", "out"]),
}


@pytest.fixture
def folder(tmp_path):
    """Two models that differ only in their weights, and in earlier/ all that the writers made of the old one."""
    for name, weight in ("old", OLD), ("new", NEW):
        node = helper.make_node("MatMul", ["x", "w"], ["y"])
        weights = {"w": np.full((160, 160), weight, np.float32)}
        save_model(tmp_path / f"{name}.onnx", [node], [port("x", X.shape)], [port("y", X.shape)], weights)
    np.save(tmp_path / "x.npy", X)
    (tmp_path / "out").mkdir()
    for command, _ in WRITERS.values():
        tercet(*(part.replace("new", "old") for part in command), cwd=tmp_path)
    # As another program's IR, it has no digest to tell its weights by.
    xml = tmp_path / "out/m.xml"
    xml.write_text(re.sub(r'tercet_bin_\w+="\w+"', "", xml.read_text()))
    (tmp_path / "out").rename(tmp_path / "earlier")
    return tmp_path


def weight_in(folder, *model):
    """The weight that the model computes with, or else the error."""
    result = tercet("run", *model, "-i", "x.npy", "-o", "y.npy", cwd=folder, check=False)
    if result.returncode != 0:
        return error_of(result)
    (weight,) = np.unique(np.load(folder / "y.npy")) / X.size
    return weight


def at_each_step(folder, command, fault):
    """Yields the command's result with the fault at each call that changes a file, with out/ as it left it."""
    for step in itertools.count(1):
        shutil.rmtree(folder / "out", ignore_errors=True)
        shutil.copytree(folder / "earlier", folder / "out")
        shim = {"LD_PRELOAD": str(BUILD / "tests/file_faults.so"), "FAULT": fault, "FAULT_STEP": str(step)}
        result = tercet(*command, cwd=folder, env=os.environ | shim, check=False)
        if not (folder / "fault_came").exists():
            assert result.returncode == 0 and step > 4
            return
        (folder / "fault_came").unlink()
        yield result


def staged_files(folder):
    return list((folder / "out").rglob(".tercet-*"))


@pytest.mark.parametrize("writer", WRITERS)
def test_a_kill_leaves_the_old_or_the_new_and_never_a_mixture(folder, writer):
    command, model = WRITERS[writer]
    for result in at_each_step(folder, command, "kill"):
        assert result.returncode == -signal.SIGKILL
        weight = weight_in(folder, *model)
        if writer == "ir" and not (folder / "out/m.xml").exists():
            assert "m.xml: cannot read" in weight
            assert (folder / "earlier/m.xml").read_bytes() in [path.read_bytes() for path in staged_files(folder)]
        elif writer == "ir":
            is_old = (folder / "out/m.xml").read_bytes() == (folder / "earlier/m.xml").read_bytes()
            assert weight == (OLD if is_old else NEW)
        else:
            assert weight == NEW or (writer, weight) == ("export", OLD)
        assert weight_in(folder, "old.onnx", "--cache-dir", "out") == OLD


@pytest.mark.parametrize("writer", WRITERS)
def test_a_call_that_fails_for_lack_of_space_costs_no_earlier_file(folder, writer):
    command, model = WRITERS[writer]
    for result in at_each_step(folder, command, "full"):
        assert staged_files(folder) == []
        assert result.returncode == 0 or (writer != "cache" and "No space left" in error_of(result))
        assert weight_in(folder, *model) == (NEW if result.returncode == 0 else OLD)


# Runs a command with out/ on a file system that has so many kB free, and keeps what it leaves there.
SMALL_DISK = """
    mkdir -p out && mount -t tmpfs -o size=2m small out || exit 77
    cp -r earlier/. out
    head -c $(( ($(df -k --output=avail out | tail -1) - $0) * 1024 )) /dev/zero > out/filler
    "$@"
    status=$?
    rm -rf left && cp -r out left
    exit $status
"""


@pytest.mark.parametrize("writer", WRITERS)
def test_a_disk_that_fills_up(folder, writer):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", SMALL_DISK]
    if not shutil.which("unshare") or execute(*private, 0, "true", cwd=folder, check=False).returncode != 0:
        pytest.skip("this system allows no mount namespace")
    command, model = WRITERS[writer]
    model = [part.replace("out", "left") for part in model]
    for free in 0, 4, 48, 100, 512:
        result = execute(*private, free, BIN / "tercet", *command, cwd=folder, check=False)
        assert list((folder / "left").rglob(".tercet-*")) == []
        fits = free == 512
        assert result.returncode == (0 if fits or writer == "cache" else 1)
        assert result.returncode == 0 or "No space left on device" in result.stderr
        assert weight_in(folder, *model, "--report", "report.json") == (NEW if result.returncode == 0 else OLD)
        assert writer != "cache" or json.loads((folder / "report.json").read_text())["precompiled"] == fits
