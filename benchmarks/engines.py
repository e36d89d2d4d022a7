"""Starts Tercet and its peers. Each job is a process of its own, so no engine's threads outlive its turn."""

import argparse
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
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
class Setting:
    precision: str = "f32"
    threads: int = 0  # 0 takes all cores.
    throughput: bool = False  # Many requests at once: a time is then the duration over their count.
    prefix: Command = ()  # Goes before the engine's command.


def time_in(text: str, engine: str, throughput: bool) -> float:
    """The ms of one inference, from the closing lines of benchmark_app, which the peers print too."""
    figures = dict(re.findall(r"(Median|Count|Duration):\s+([\d.]+)", text))
    try:
        return float(figures["Duration"]) / float(figures["Count"]) if throughput else float(figures["Median"])
    except KeyError:
        raise EngineError(f"{engine} printed no time:\n{text}") from None


@dataclass(frozen=True)
class Engine:
    name: str
    run_command: Command  # Both are followed by the model's path.
    time_command: Command
    throughput: bool = False
    stays_loaded: bool = False  # It takes each turn's seconds from its standard input.

    def run(self, model: Path, inputs: Path, outputs: Path) -> None:
        execute(*self.run_command, model, "-i", inputs, "-o", outputs)

    def median_ms(self, model: Path, inputs: Path, seconds: float) -> float:
        return time_in(execute(*self.time_command, model, "-i", inputs, "-t", str(seconds)), self.name, self.throughput)

    @contextmanager
    def turns(self, model: Path, inputs: Path) -> Iterator[Callable[[float], float]]:
        """Gives a function that times one turn. An engine that is slow to load is kept, stopped, between turns."""
        if not self.stays_loaded:
            yield partial(self.median_ms, model, inputs)
            return
        command = [*self.time_command, model, "-i", inputs, "--turns"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

            def turn(seconds: float) -> float:
                assert process.stdin and process.stdout
                process.send_signal(signal.SIGCONT)
                print(seconds, file=process.stdin, flush=True)
                # MNN prints lines of its own.
                line = next((line for line in process.stdout if line.startswith(("Median:", "Count:"))), "")
                process.send_signal(signal.SIGSTOP)
                return time_in(line, self.name, self.throughput)

            try:
                turn(0)
                yield turn
            finally:
                process.kill()


def add_programs_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bin-dir", type=Path, default=BUILD_DIR / "bin", help="Tercet's programs (default: build/bin)"
    )


def require_programs(parser: argparse.ArgumentParser, args: argparse.Namespace, *programs: str) -> None:
    args.bin_dir = args.bin_dir.resolve()
    for program in programs:
        if not (args.bin_dir / program).is_file():
            parser.error(f"{args.bin_dir / program} is missing: ./run build makes it")


DEFAULTS = Setting()


def tercet_engine(bin_dir: Path, setting: Setting = DEFAULTS) -> Engine:
    run = (*setting.prefix, bin_dir / "tercet", "run", "--precision", setting.precision)
    flags = ("-hint", "throughput" if setting.throughput else "latency", "-infer_precision", setting.precision)
    threads = ("-nthreads", str(setting.threads)) if setting.threads else ()
    return Engine(
        "Tercet", run, (*setting.prefix, bin_dir / "benchmark_app", *flags, *threads, "-m"), setting.throughput
    )


PEER_NAMES = {"openvino": "OpenVINO", "onnxruntime": "ONNX Runtime", "ncnn": "ncnn", "mnn": "MNN"}


def peer_engine(package: str, setting: Setting = DEFAULTS) -> Engine:
    flags = ("--precision", setting.precision, "--threads", str(setting.threads))
    command = (*setting.prefix, sys.executable, Path(__file__).with_name("peers.py"), package, *flags)
    timing = (*command, "--throughput") if setting.throughput else command
    return Engine(PEER_NAMES[package], command, timing, setting.throughput, stays_loaded=True)


OPENVINO = peer_engine("openvino")
ONNX_RUNTIME = peer_engine("onnxruntime")
