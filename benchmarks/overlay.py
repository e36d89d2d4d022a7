"""Checks the FPGA overlay against its targets: placement, accuracy, cycles, and RTL against emulator."""

import argparse
import json
import math
import runpy
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from engines import ONNX_RUNTIME, EngineError, add_programs_argument, execute, require_programs
from export import add_network_arguments, export_missing
from half_rounding import round_to_half
from results import are_identical, describe_processor, print_row, relative_errors

DEMO = Path(__file__).resolve().parents[1] / "samples/demo"
DEMO_BATCH = 100

MOST_ERROR_RATIO = 3
MOST_MODEL_DEVIATION = 0.05
MOST_POINTS_LOST = 0.2
# These three hold for TARGET_IMAGE.
TARGET_IMAGE = "large_fp16"
LEAST_USE = {"resnet50": 0.85, "vgg16_features": 1.6, "mobilenet_v2": 0.30}
MOST_CYCLES_PER_IMAGE = {"alexnet_lrn_batch96": 297_000}
MOST_EMULATOR_SECONDS = {"resnet50": 2}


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


class Bench:
    """Prints a row for each network, and keeps the targets that were missed."""

    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args = args
        self.scratch = scratch
        self.failures: list[str] = []
        self.columns = ["on the CPU", "error", "f16's error", "ratio", "cycles an image", "use", "emulator, s"]
        self.columns += ["RTL = emulator", "model - RTL", "RTL, s"] if args.rtl else []

    def require(self, name: str, holds: bool, failure: str) -> None:
        if not holds:
            self.failures.append(f"{name}: {failure}")

    def run(self, model: Path, inputs: Path, device: str) -> Run:
        outputs, report = self.scratch / f"{device}.npz", self.scratch / "report.json"
        flags = ["-d", "CPU"] if device == "CPU" else ["-d", f"HETERO:{device},CPU", "--image", self.args.image]
        execute(self.args.bin_dir / "tercet", "run", model, "-i", inputs, "-o", outputs, "--report", report, *flags)
        run = Run(outputs, json.loads(report.read_text()))
        if device != "CPU" and "fpga" not in run.report:
            raise EngineError("no layer ran on the overlay")
        return run

    def placement(self, name: str, run: Run) -> list[str]:
        elsewhere = [counter for counter in run.report["counters"] if not counter["device"].startswith("FPGA")]
        heavy = [counter["layers"][0] for counter in elsewhere if counter["macs"]]
        self.require(name, not heavy, f"convolutions or matrix products ran on the CPU: {', '.join(heavy)}")
        return [", ".join(sorted({counter["op"] for counter in elsewhere})) or "nothing"]

    def accuracy(self, folder: Path, run: Run) -> list[str]:
        """Of the output that is worst beside the yardstick."""
        rounded, outputs, exact = self.scratch / "rounded.onnx", self.scratch / "rounded.npz", folder / "outputs.npz"
        onnx.save(round_to_half(onnx.load(folder / "model.onnx")), rounded)
        ONNX_RUNTIME.run(rounded, folder / "inputs.npz", outputs)
        pairs = zip(relative_errors(run.outputs, exact), relative_errors(outputs, exact), strict=True)
        error, yardstick = max(pairs, key=lambda pair: np.nan_to_num(pair[0] / pair[1], nan=math.inf))
        ratio = error / yardstick
        self.require(folder.name, ratio <= MOST_ERROR_RATIO, f"the error is {ratio:.2f} times f16's")
        return [f"{error:.1e}", f"{yardstick:.1e}", f"{ratio:.2f}"]

    def speed(self, folder: Path, counted: Run, emulated: Run) -> list[str]:
        with np.load(folder / "inputs.npz") as inputs:
            cycles = counted.cycles / len(next(iter(inputs.values())))
        name, use, seconds = folder.name, counted.use, emulated.seconds
        if counted.report["fpga"]["image"] == TARGET_IMAGE:
            self.require(name, use >= LEAST_USE.get(name, 0), f"the use is {use:.3f}")
            self.require(name, cycles < MOST_CYCLES_PER_IMAGE.get(name, math.inf), f"{cycles:,.0f} cycles an image")
            self.require(name, seconds <= MOST_EMULATOR_SECONDS.get(name, math.inf), f"emulated in {seconds:.2f} s")
        return [f"{cycles:,.0f}", f"{use:.3f}", f"{seconds:.2f}"]

    def agreement(self, name: str, simulated: Run, emulated: Run) -> list[str]:
        identical = are_identical(simulated.outputs, emulated.outputs)
        deviation = emulated.cycles / simulated.cycles - 1
        self.require(name, identical, "the RTL's outputs are not the emulator's")
        self.require(name, abs(deviation) <= MOST_MODEL_DEVIATION, f"the cycle model is off by {deviation:+.1%}")
        return ["yes" if identical else "no", f"{deviation:+.2%}", f"{simulated.seconds:.0f}"]

    def measure(self, folder: Path) -> None:
        model, inputs = folder / "model.onnx", folder / "inputs.npz"
        cells = []
        try:
            emulated = self.run(model, inputs, "FPGA.emulator")
            cells += self.placement(folder.name, emulated) + self.accuracy(folder, emulated)
            counted = self.run(model, inputs, "FPGA.rtl") if self.args.rtl else emulated
            cells += self.speed(folder, counted, emulated)
            if self.args.rtl:
                cells += self.agreement(folder.name, counted, emulated)
        except EngineError as failure:
            self.failures.append(f"{folder.name}: {failure}")
        print_row([folder.name, *cells, *["failed"] * (len(self.columns) - len(cells))])

    def print_table(self, folders: list[Path]) -> None:
        print_row(["network", *self.columns])
        print_row(["---", "---", *["---:"] * (len(self.columns) - 1)])
        for folder in folders:
            self.measure(folder)
        print(f"\nImage {self.args.image}. Cycles are from the {'RTL' if self.args.rtl else 'cycle model'}.")
        print("Errors are relative L2 against ONNX Runtime in f32; f16's has weights and layers' outputs rounded.")

    def score_demo(self, data: Path) -> None:
        pictures, classes = runpy.run_path(str(DEMO / "train.py"))["read_split"](data, "t10k")
        batches = self.scratch / "pictures"
        batches.mkdir()
        for start in range(0, len(pictures), DEMO_BATCH):
            np.save(batches / f"{start:06}.npy", pictures[start : start + DEMO_BATCH].astype(np.float32))
        answers = []
        for device in "CPU", "FPGA.emulator":
            with np.load(self.run(DEMO / "fashion_alexnet.onnx", batches, device).outputs) as outputs:
                scores = [outputs[f"{number}/probabilities"] for number in range(len(outputs))]
            answers.append(np.concatenate(scores).argmax(axis=1))
        exact, ours = (100 * float(np.mean(answer == classes)) for answer in answers)
        print(f"Of {len(classes):,} test pictures, {ours:.2f}% are right on the overlay, {exact:.2f}% in f32.")
        print(f"Pictures that the two classify differently: {np.sum(answers[0] != answers[1])}.")
        self.require("demo", round(exact - ours, 6) <= MOST_POINTS_LOST, f"it loses {exact - ours:.2f} points")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_network_arguments(parser, default_group="overlay")
    add_programs_argument(parser)
    parser.add_argument("--image", default=TARGET_IMAGE, help="a name or a folder (default: %(default)s)")
    parser.add_argument("--rtl", action="store_true", help="also run the RTL, and take the cycles from it; slow")
    parser.add_argument(
        "--demo",
        type=Path,
        metavar="FOLDER",
        help="in place of the networks, score the demo's model on Fashion-MNIST's files in this folder",
    )
    args = parser.parse_args()
    require_programs(parser, args, "tercet")

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args, Path(scratch))
        try:
            if args.demo:
                bench.score_demo(args.demo)
            else:
                bench.print_table(export_missing(parser, args))
        except (EngineError, OSError) as failure:
            sys.exit(str(failure))
    print(describe_processor())
    if bench.failures:
        sys.exit("\n".join(bench.failures))


if __name__ == "__main__":
    main()
