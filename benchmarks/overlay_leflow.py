"""Checks the small FP16 image against the cycles that Lebedev and Belecky (2021) report for LeFlow on a Cyclone V."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from onnx_graphs import Graph, floats, save
from overlay_runs import Runner, checked_runs, new_parser
from results import print_headings, print_row, relative_error

IMAGE = "small_fp16"
LEAST_GAIN = 50
# Ten layers' rounding to FP16 stays well below this.
MOST_ERROR = 5e-3


@dataclass(frozen=True)
class Case:
    name: str
    widths: tuple[int, ...]
    leflow_cycles: int
    classifies: bool = False


CASES = (
    Case("784 x 10 layer with softmax", (784, 10), 223_590, classifies=True),
    Case("vector times a 100 x 100 matrix", (100, 100), 280_303),
    Case("ten such layers", (100,) * 11, 2_808_023),
)


def write_case(case: Case, model: Path, inputs: Path) -> None:
    random = np.random.default_rng(0)
    graph = Graph()
    x = "x"
    for rows, columns in pairwise(case.widths):
        x = graph.add("MatMul", x, graph.constant(random.normal(0, rows**-0.5, (rows, columns)).astype(np.float32)))
    if case.classifies:
        x = graph.add("Add", x, graph.constant(random.normal(size=case.widths[-1]).astype(np.float32)))
        x = graph.add("Softmax", x)
    save(graph.finish([floats("x", [1, case.widths[0]])], x), model)
    np.savez(inputs, x=random.random((1, case.widths[0]), np.float32))


def measure(runner: Runner, case: Case) -> None:
    model, inputs = runner.scratch / "model.onnx", runner.scratch / "inputs.npz"
    write_case(case, model, inputs)
    run = runner.count(case.name, model, inputs, IMAGE)
    error = relative_error(run.outputs, runner.run(model, inputs).outputs)
    gain = case.leflow_cycles / run.cycles
    runner.require(case.name, error <= MOST_ERROR, f"the error is {error:.1e}")
    runner.require(case.name, gain >= LEAST_GAIN, f"it takes only {gain:.1f} times fewer cycles")
    print_row([case.name, f"{case.leflow_cycles:,}", f"{run.cycles:,}", f"{gain:.0f}", f"{error:.1e}"])


def main() -> None:
    with checked_runs(new_parser(__doc__)) as runner:
        print_headings(["network", "LeFlow's cycles", f"`{IMAGE}`'s", "times fewer", "error"])
        for case in CASES:
            measure(runner, case)
        print(f"\nCycles are from the {runner.cycles_from}. Errors are relative L2 against the CPU in f32.")


if __name__ == "__main__":
    main()
