"""Checks the FPGA overlay against its targets: placement, accuracy, cycles, and RTL against emulator."""

import math
from pathlib import Path

import numpy as np
import onnx
from engines import ONNX_RUNTIME, EngineError
from export import add_network_arguments, export_missing
from half_rounding import round_to_half
from overlay_runs import DEMO_MODEL, FashionTest, Run, Runner, checked_runs, new_parser
from results import describe_processor, print_headings, print_row, relative_errors

MOST_ERROR_RATIO = 3
MOST_POINTS_LOST = 0.2
# These three hold for TARGET_IMAGE.
TARGET_IMAGE = "large_fp16"
LEAST_USE = {"resnet50": 0.85, "vgg16_features": 1.6, "mobilenet_v2": 0.30}
MOST_CYCLES_PER_IMAGE = {"alexnet_lrn_batch96": 297_000}
MOST_EMULATOR_SECONDS = {"resnet50": 2}


class NetworkTable:
    """Prints a row for each network."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.args = runner.args
        self.require = runner.require
        self.columns = ["on the CPU", "error", "f16's error", "ratio", "cycles an image", "use", "emulator, s"]
        self.columns += ["RTL = emulator", "model - RTL", "RTL, s"] if self.args.rtl else []

    def accuracy(self, folder: Path, run: Run) -> list[str]:
        """Of the output that is worst beside the yardstick."""
        scratch = self.runner.scratch
        rounded, outputs, exact = scratch / "rounded.onnx", scratch / "rounded.npz", folder / "outputs.npz"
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

    def measure(self, folder: Path) -> None:
        job = folder / "model.onnx", folder / "inputs.npz", self.args.image
        cells = []
        try:
            emulated = self.runner.run(*job)
            cells += [", ".join(sorted({counter["op"] for counter in emulated.on_the_host})) or "nothing"]
            cells += self.accuracy(folder, emulated)
            counted = self.runner.run(*job, "FPGA.rtl") if self.args.rtl else emulated
            cells += self.speed(folder, counted, emulated)
            if self.args.rtl:
                identical, deviation = self.runner.compare_with_rtl(folder.name, counted, emulated)
                cells += ["yes" if identical else "no", f"{deviation:+.2%}", f"{counted.seconds:.0f}"]
        except EngineError as failure:
            self.runner.failures.append(f"{folder.name}: {failure}")
        print_row([folder.name, *cells, *["failed"] * (len(self.columns) - len(cells))])

    def print(self, folders: list[Path]) -> None:
        print_headings(["network", *self.columns], text_columns=2)
        for folder in folders:
            self.measure(folder)
        print(f"\nImage {self.args.image}. Cycles are from the {self.runner.cycles_from}.")
        print("Errors are relative L2 against ONNX Runtime in f32; f16's has weights and layers' outputs rounded.")


def main() -> None:
    parser = new_parser(__doc__)
    add_network_arguments(parser, default_group="overlay")
    parser.add_argument("--image", default=TARGET_IMAGE, help="a name or a folder (default: %(default)s)")
    parser.add_argument(
        "--demo",
        type=Path,
        metavar="FOLDER",
        help="in place of the networks, score the demo's model on Fashion-MNIST's files in this folder",
    )
    with checked_runs(parser) as runner:
        if runner.args.demo:
            FashionTest(runner, runner.args.demo, DEMO_MODEL).report(runner.args.image, MOST_POINTS_LOST)
        else:
            NetworkTable(runner).print(export_missing(parser, runner.args))
        print(describe_processor())


if __name__ == "__main__":
    main()
