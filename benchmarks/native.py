"""Builds and runs the programs of drivers/, which time each engine through its own C or C++ API."""

import importlib.util
import statistics
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from engines import BUILD_DIR, EngineError, execute
from peers import Arrays  # Importing it also turns the peers' telemetry off, for the drivers too.
from results import ERROR_LIMIT
from rounds import take_turns

ROOT = BUILD_DIR.parent
SOURCES = ROOT / "benchmarks/drivers"
COMPILER = ROOT / ".envs/build/bin/x86_64-conda-linux-gnu-clang++"


def package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise EngineError(f"the package {name} is not installed")
    return Path(spec.origin).parent


def build_driver(engine: str) -> Path:
    """`engine` is tercet, openvino or onnxruntime."""
    program = BUILD_DIR / "drivers" / engine
    program.parent.mkdir(exist_ok=True)
    if engine == "tercet":
        library, headers = BUILD_DIR / "lib/libtercet.so", ROOT / "include"
    else:
        folder = package_folder(engine)
        library, headers = next(folder.glob(f"*/lib{engine.replace('vino', 'vino_c')}.so.*")), folder / "include"
    if engine == "onnxruntime":  # Its wheel lacks the name that programs load it by.
        (program.parent / "libonnxruntime.so.1").unlink(missing_ok=True)
        (program.parent / "libonnxruntime.so.1").symlink_to(library)
    sources = [SOURCES / "main.cpp", SOURCES / f"{engine}.cpp"]
    needs = [*sources, SOURCES / "driver.hpp", *headers.glob("tercet/*.hpp")]
    if not program.exists() or any(path.stat().st_mtime > program.stat().st_mtime for path in needs):
        folders = f"{library.parent}:{program.parent}:{BUILD_DIR / 'lib'}"
        flags = ["-std=c++20", "-O2", f"-I{ROOT}", f"-I{headers}", f"-Wl,-rpath,{folders},--allow-shlib-undefined"]
        execute(COMPILER, *flags, *sources, library, "-o", program)
    return program


@dataclass(frozen=True)
class Figures:
    first_ms: float
    peak_mb: float
    steady_ms: float


@dataclass(frozen=True)
class Case:
    model: Path
    inputs: Arrays
    output: str
    expected: Arrays
    error_limit: float = ERROR_LIMIT


def run_driver(program: Path, case: Case, cache: Path | None, seconds: float) -> Figures:
    """One new process. Throws unless its first result is the expected one."""
    expected = case.expected[case.output]
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "result")
        words: list[str | Path] = [case.model, cache or "", str(seconds), case.output, str(expected.size), result]
        for number, (name, array) in enumerate(case.inputs.items()):
            array.tofile(Path(scratch, str(number)))
            kind = f"{array.dtype.kind}{8 * array.itemsize}"
            words += [name, kind, ",".join(map(str, array.shape)), Path(scratch, str(number))]
        figures = Figures(*map(float, execute(program, *words).split()))
        error = np.linalg.norm(np.fromfile(result, np.float32) - expected.ravel()) / np.linalg.norm(expected)
    if not error <= case.error_limit:
        raise EngineError(f"{program.name} is off by {error:.1e} on {case.model}")
    return figures


def alternate(case: Case, runs: list[tuple[Path, bool]], rounds: int, seconds: float = 0) -> list[Figures]:
    """The medians of each driver, with a warm cache or with none."""
    with tempfile.TemporaryDirectory(dir=BUILD_DIR) as folder:
        jobs = [(program, Path(folder, program.name) if cached else None) for program, cached in runs]
        for program, cache in jobs:
            if cache:
                run_driver(program, case, cache, 0)
        turns = take_turns([partial(run_driver, program, case, cache, seconds) for program, cache in jobs], rounds)
    return [
        Figures(*(statistics.median(getattr(turn, name) for turn in own) for name in Figures.__annotations__))
        for own in turns
    ]
