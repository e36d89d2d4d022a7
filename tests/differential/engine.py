"""Tercet's Python bindings, on the libraries in build/ and not the wheel's copies of them."""

import ctypes
import importlib
import json
import os
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
IMAGES = {
    path.parent.name: json.loads(path.read_text()) for path in sorted(ROOT.glob("bitstreams/*/architecture.json"))
}

# PoCL then builds a program in a third of the time. The conformance suite runs the kernels as PoCL optimises them.
os.environ.setdefault("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")
os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loops")
sys.path += map(str, ROOT.glob("build/wheel/*-abi3-*"))
tercet = importlib.import_module("_tercet")
core = tercet.Core()

# Highway's targets, and the two functions of its library that tell and set which of them kernels may use.
_TARGETS = {"AVX-512": 1 << 8, "AVX2": 1 << 9, "SSE2": 1 << 14}
_highway = ctypes.CDLL(str(ROOT / ".envs/build/lib/libhwy.so"))
_supported = _highway["_ZN3hwy16SupportedTargetsEv"]
_supported.restype = ctypes.c_int64
_restrict = _highway["_ZN3hwy26SetSupportedTargetsForTestEl"]
_restrict.argtypes = [ctypes.c_int64]
INSTRUCTION_SETS = [name for name, target in _TARGETS.items() if _supported() & target]


@contextmanager
def instruction_set(name):
    """For compiling and running. None leaves the choice to the CPU plugin."""
    _restrict(_TARGETS[name] if name else 0)
    try:
        yield
    finally:
        _restrict(0)


def read(sample):
    return core.read_model_from_memory(sample.model().SerializeToString())


def request_for(model, device, threads=1, **options):
    return core.compile_model(model, device, tercet.CompileOptions(threads=threads, **options)).create_infer_request()
