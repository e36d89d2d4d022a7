"""Starts Tercet and its peers. Each job is a process of its own, so no engine's threads outlive its turn."""

import argparse
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

BUILD_DIR = Path(__file__).resolve().parents[1] / "build"

Command = tuple[str | Path, ...]


class EngineError(Exception):
    """An engine failed, or gave something that cannot be compared."""


def execute(*command: str | Path) -> str:
    """Returns the program's standard output."""
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout
    except subprocess.CalledProcessError as error:
        line = shlex.join(map(str, command))
        raise EngineError(f"{line} ended with status {error.returncode}\n{error.stderr or error.stdout}") from error


@dataclass(frozen=True)
class Engine:
    name: str
    run_command: Command  # Both are followed by the model's path.
    time_command: Command

    def run(self, model: Path, inputs: Path, outputs: Path) -> None:
        execute(*self.run_command, model, "-i", inputs, "-o", outputs)

    def median_ms(self, model: Path, inputs: Path, seconds: float) -> float:
        text = execute(*self.time_command, model, "-i", inputs, "-t", str(seconds))
        if median := re.search(r"Median:\s+([\d.]+) ms", text):
            return float(median[1])
        raise EngineError(f"{self.name} printed no median:\n{text}")


def add_programs_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bin-dir", type=Path, default=BUILD_DIR / "bin", help="Tercet's programs (default: build/bin)"
    )


def require_programs(parser: argparse.ArgumentParser, args: argparse.Namespace, *programs: str) -> None:
    args.bin_dir = args.bin_dir.resolve()
    for program in programs:
        if not (args.bin_dir / program).is_file():
            parser.error(f"{args.bin_dir / program} is missing: ./run build makes it")


def tercet_engine(bin_dir: Path) -> Engine:
    benchmark = (bin_dir / "benchmark_app", "-d", "CPU", "-hint", "latency", "-m")
    return Engine("Tercet", (bin_dir / "tercet", "run"), benchmark)


def peer_engine(name: str, package: str) -> Engine:
    command = (sys.executable, Path(__file__).with_name("peers.py"), package)
    return Engine(name, command, command)


OPENVINO = peer_engine("OpenVINO", "openvino")
ONNX_RUNTIME = peer_engine("ONNX Runtime", "onnxruntime")
