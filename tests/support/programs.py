"""Starts the programs in build/bin, as a user does."""

import subprocess
import tempfile
import zipfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
BIN = BUILD / "bin"


def execute(*command, check=True, **options):
    """Gives the finished process, with its output as text. `options` go to `subprocess.run`."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300, **options}
    result = subprocess.run([str(part) for part in command], encoding="utf-8", check=False, **options)
    assert not check or result.returncode == 0, f"{result.args} ended with {result.returncode}:\n{result.stderr}"
    return result


def tercet(*args, check=True, **options):
    return execute(BIN / "tercet", *args, check=check, **options)


def benchmark_app(*args, check=True, **options):
    return execute(BIN / "benchmark_app", *args, check=check, **options)


def error_of(result):
    """The message of a program that must have failed cleanly: by an exit status, with one message."""
    assert result.returncode in (1, 2), f"ended with {result.returncode}:\n{result.stderr}"
    first, *others = result.stderr.splitlines()
    assert first.startswith(f"{Path(result.args[0]).name}: error: ")
    assert all(line.startswith("  ") for line in others), result.stderr
    return result.stderr


def save_arrays(path, arrays):
    """As `np.savez`, which refuses some names, such as "file"."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as entry:
                np.save(entry, array)
    return path


def load_arrays(path):
    with np.load(path) as archive:
        return dict(archive)


def run_model(path, inputs, device="CPU", *flags):
    """The outputs of `tercet run` by name."""
    with tempfile.TemporaryDirectory() as folder:
        given, got = Path(folder, "inputs.npz"), Path(folder, "outputs.npz")
        tercet("run", path, *(["-i", save_arrays(given, inputs)] if inputs else []), "-o", got, "-d", device, *flags)
        return load_arrays(got)


def relative_error(got, expected):
    """The L2 norm of the difference over that of `expected`, or the plain norm where that is zero."""
    got, expected = np.asarray(got, np.float64), np.asarray(expected, np.float64)
    assert got.shape == expected.shape
    return float(np.linalg.norm((got - expected).ravel()) / (np.linalg.norm(expected.ravel()) or 1))
