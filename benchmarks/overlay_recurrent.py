"""Checks recurrent layers on the overlay: weights that stay on chip, use at batch 1, and a pipeline of two devices."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx_graphs import Graph, floats, save
from overlay_runs import Run, Runner, checked_runs, new_parser
from results import print_headings, print_row, relative_error

IMAGE = "recurrent_fp16"
MOST_ERROR = 5e-3
LEAST_PIPELINE_GAIN = 1.8


@dataclass(frozen=True)
class Case:
    op: str
    features: int
    units: int
    layers: int = 1
    steps: int = 100
    batch: int = 1
    least_use: float = 0

    def __str__(self) -> str:
        layers = f"{self.layers} x " if self.layers > 1 else ""
        return f"{layers}{self.op} {self.features} to {self.units}, {self.steps} steps, batch {self.batch}"


CASES = (
    Case("LSTM", 512, 512, least_use=0.7),
    Case("LSTM", 512, 512, steps=10, least_use=0.7),
    Case("LSTM", 512, 512, batch=8),
    Case("LSTM", 512, 1024, steps=5),
    Case("LSTM", 256, 256),
    Case("LSTM", 40, 128, layers=2),
    Case("GRU", 512, 512),
    Case("GRU", 768, 768),
)
PIPELINED = Case("LSTM", 512, 512, layers=4)


def write_case(runner: Runner, case: Case) -> tuple[Path, Path]:
    """The model as PyTorch exports it, and its inputs."""
    random = np.random.default_rng(0)
    graph = Graph()
    x, rows = "x", (4 if case.op == "LSTM" else 3) * case.units
    for features in [case.features, *[case.units] * (case.layers - 1)]:
        shapes = (1, rows, features), (1, rows, case.units), (1, 2 * rows)
        weights = [graph.constant(random.normal(0, shape[-1] ** -0.5, shape).astype(np.float32)) for shape in shapes]
        of_gru = {"linear_before_reset": 1} if case.op == "GRU" else {}
        x = graph.add("Squeeze", graph.add(case.op, x, *weights, hidden_size=case.units, **of_gru), graph.constant([1]))
    model, inputs = runner.scratch / "model.onnx", runner.scratch / "inputs.npz"
    shape: list[int | str] = [case.steps, case.batch, case.features]
    save(graph.finish([floats("x", shape)], x), model)
    np.savez(inputs, x=random.standard_normal((case.steps, case.batch, case.features), np.float32))
    return model, inputs


def report(runner: Runner, name: str, case: Case, run: Run, exact: Run) -> float:
    """Gives the cycles of the busiest device."""
    totals, error = run.report["fpga"], relative_error(run.outputs, exact.outputs)
    cycles = totals.get("pipelined_cycles", run.cycles)
    runner.require(name, error <= MOST_ERROR, f"the error is {error:.1e}")
    runner.require(name, run.use >= case.least_use, f"the use is {run.use:.3f}")
    runner.require(name, not case.least_use or totals["weight_bytes"] == 0, "it reads weights from memory")
    print_row([name, f"{cycles / case.steps:,.0f}", f"{run.use:.3f}", f"{totals['weight_bytes']:,}", f"{error:.1e}"])
    return cycles


def main() -> None:
    with checked_runs(new_parser(__doc__)) as runner:
        print_headings(["layers", "cycles a step", "use", "weight bytes read", "error"])
        for case in CASES:
            files = write_case(runner, case)
            report(runner, str(case), case, runner.count(str(case), *files, IMAGE), runner.run(*files))
        files = write_case(runner, PIPELINED)
        exact = runner.run(*files)
        one, two = (
            report(runner, f"{PIPELINED}, on {devices}", PIPELINED, runner.run(*files, IMAGE, devices), exact)
            for devices in ("FPGA.0", "FPGA.0,FPGA.1")
        )
        runner.require("two devices", one >= LEAST_PIPELINE_GAIN * two, f"they give only {one / two:.2f} times one")
        print(f"\nTwo devices give {one / two:.2f} times the throughput of one, by the cycle model.")
        print(f"Other cycles are from the {runner.cycles_from}. Errors are relative L2 against the CPU in f32.")


if __name__ == "__main__":
    main()
