"""What the overlay's benchmarks share: running a model on an image, and keeping the targets that were missed."""

import argparse
import json
import runpy
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from engines import EngineError, add_programs_argument, execute, require_programs
from numpy.typing import NDArray
from results import are_identical

ROOT = Path(__file__).resolve().parents[1]
DEMO_MODEL = ROOT / "samples/demo/fashion_alexnet.onnx"
EMULATOR = "FPGA.emulator"
MOST_MODEL_DEVIATION = 0.05


@dataclass(frozen=True)
class Run:
    outputs: Path
    report: dict[str, Any]

    @property
    def cycles(self) -> int:
        return self.report["fpga"]["cycles"]

    @property
    def use(self) -> float:
        return self.report["fpga"]["macs"] / (self.report["fpga"]["multipliers"] * self.cycles)

    @property
    def seconds(self) -> float:
        return self.report["infer_ms"] / 1000

    @property
    def on_the_host(self) -> list[dict[str, Any]]:
        return [counter for counter in self.report["counters"] if not counter["device"].startswith("FPGA")]

    def scores(self) -> NDArray[np.float32]:
        """The only output of a model that was given `Runner.batches`, joined again."""
        with np.load(self.outputs) as outputs:
            return np.concatenate(list(outputs.values()))


class Runner:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args = args
        self.scratch = scratch
        self.failures: list[str] = []

    @property
    def cycles_from(self) -> str:
        return "RTL" if self.args.rtl else "cycle model"

    def require(self, name: str, holds: bool, failure: str) -> None:
        if not holds:
            self.failures.append(f"{name}: {failure}")

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def tercet(self, *arguments: str | Path) -> str:
        return execute(self.args.bin_dir / "tercet", *arguments)

    def run(self, model: Path, inputs: Path, image: str | Path | None = None, device: str = EMULATOR) -> Run:
        """With no image, on the CPU alone."""
        folder = self.new_folder()
        outputs, report = folder / "outputs.npz", folder / "report.json"
        flags = ["-d", f"HETERO:{device},CPU", "--image", image] if image else []
        self.tercet("run", model, "-i", inputs, "-o", outputs, "--report", report, *flags)
        run = Run(outputs, json.loads(report.read_text()))
        if image:
            if "fpga" not in run.report:
                raise EngineError("no layer ran on the overlay")
            if heavy := [counter["layers"][0] for counter in run.on_the_host if counter["macs"]]:
                raise EngineError(f"convolutions or matrix products ran on the CPU: {', '.join(heavy)}")
        return run

    def compare_with_rtl(self, name: str, simulated: Run, emulated: Run) -> tuple[bool, float]:
        """Whether the outputs are the same, and how far the cycle model is off."""
        identical = are_identical(simulated.outputs, emulated.outputs)
        deviation = emulated.cycles / simulated.cycles - 1
        self.require(name, identical, "the RTL's outputs are not the emulator's")
        self.require(name, abs(deviation) <= MOST_MODEL_DEVIATION, f"the cycle model is off by {deviation:+.1%}")
        return identical, deviation

    def count(self, name: str, model: Path, inputs: Path, image: str) -> Run:
        """On the RTL if the command line asks for that, and else on the emulator."""
        emulated = self.run(model, inputs, image)
        if not self.args.rtl:
            return emulated
        simulated = self.run(model, inputs, image, "FPGA.rtl")
        self.compare_with_rtl(name, simulated, emulated)
        return simulated

    def batches(self, pictures: NDArray[Any], size: int) -> Path:
        """A folder of inputs, for one run after another."""
        folder = self.new_folder()
        for start in range(0, len(pictures), size):
            np.save(folder / f"{start:06}.npy", pictures[start : start + size].astype(np.float32))
        return folder


def read_fashion(folder: Path, split: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Fashion-MNIST's pictures and classes. `split` is "train" or "t10k"."""
    return runpy.run_path(str(DEMO_MODEL.with_name("train.py")))["read_split"](folder, split)


class FashionTest:
    """The 10,000 test pictures, and a model's answers to them in f32."""

    def __init__(self, runner: Runner, data: Path, model: Path) -> None:
        pictures, self.classes = read_fashion(data, "t10k")
        self.runner = runner
        self.model = model
        self.inputs = runner.batches(pictures, 100)
        self.exact = self.answers()

    def answers(self, image: str | Path | None = None) -> NDArray[np.intp]:
        return self.runner.run(self.model, self.inputs, image).scores().argmax(axis=1)

    def percent_right(self, answers: NDArray[np.intp]) -> float:
        return 100 * float(np.mean(answers == self.classes))

    def require_accuracy(self, name: str, answers: NDArray[np.intp], most_points_lost: float) -> None:
        lost = round(self.percent_right(self.exact) - self.percent_right(answers), 6)
        self.runner.require(name, lost <= most_points_lost, f"it loses {lost:.2f} points")

    def report(self, image: str, most_points_lost: float) -> None:
        answers = self.answers(image)
        ours, exact = self.percent_right(answers), self.percent_right(self.exact)
        print(f"Of {len(answers):,} test pictures, {ours:.2f}% are right on {image}, {exact:.2f}% in f32.")
        print(f"Pictures that the two classify differently: {np.sum(answers != self.exact)}.")
        self.require_accuracy(image, answers, most_points_lost)


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add_programs_argument(parser)
    parser.add_argument("--rtl", action="store_true", help="also run the RTL, and take the cycles from it; slow")
    return parser


@contextmanager
def checked_runs(parser: argparse.ArgumentParser) -> Iterator[Runner]:
    """Ends the program with a failure if a run failed or a target was missed."""
    args = parser.parse_args()
    require_programs(parser, args, "tercet")
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(args, Path(scratch))
        try:
            yield runner
        except (EngineError, OSError) as failure:
            runner.failures.append(str(failure))
    if runner.failures:
        sys.exit("\n".join(runner.failures))
