"""Checks Tercet's results against ONNX Runtime's, and times it beside OpenVINO and ONNX Runtime in f32."""

import argparse
import math
import statistics
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from engines import (
    ONNX_RUNTIME,
    OPENVINO,
    Engine,
    EngineError,
    add_programs_argument,
    execute,
    require_programs,
    tercet_engine,
)
from export import add_network_arguments, export_missing
from results import describe_processor, print_row, relative_error

ERROR_LIMIT = 1e-4
ERROR_COLUMNS = ["error, ONNX", "error, IR", "error, IR in OpenVINO"]
PEERS = [OPENVINO, ONNX_RUNTIME]


def measure_errors(folder: Path, bin_dir: Path) -> list[float]:
    """In the order of ERROR_COLUMNS."""
    with tempfile.TemporaryDirectory() as scratch:

        def error_of(engine: Engine, model: Path) -> float:
            got = Path(scratch) / f"{engine.name}-{model.name}.npz"
            engine.run(model, folder / "inputs.npz", got)
            return relative_error(got, folder / "outputs.npz")

        tercet, onnx, ir = tercet_engine(bin_dir), folder / "model.onnx", Path(scratch) / "model.xml"
        execute(bin_dir / "tercet", "convert", onnx, "-o", ir)
        return [error_of(tercet, onnx), error_of(tercet, ir), error_of(OPENVINO, ir)]


def measure_latencies(folder: Path, engines: list[Engine], rounds: int, seconds: float) -> list[float]:
    """Each engine's median of its rounds' medians, in ms. The engines take turns to go first."""
    medians: dict[Engine, list[float]] = {engine: [] for engine in engines}
    for number in range(rounds):
        first = number % len(engines)
        for engine in engines[first:] + engines[:first]:
            medians[engine].append(engine.median_ms(folder / "model.onnx", folder / "inputs.npz", seconds))
    return [statistics.median(medians[engine]) for engine in engines]


def print_table(folders: list[Path], args: argparse.Namespace) -> list[str]:
    """Measures each network and prints its row. Returns what went wrong."""
    engines = [tercet_engine(args.bin_dir), *PEERS]
    columns = [*(f"{engine.name}, ms" for engine in engines), "faster peer / Tercet"] if args.timing else []
    columns += ERROR_COLUMNS if args.check else []
    print_row(["network", *columns])
    print_row(["---", *["---:"] * len(columns)])
    ratios, failures = [], []
    for folder in folders:
        cells = []
        try:
            if args.timing:
                ours, *theirs = measure_latencies(folder, engines, args.rounds, args.seconds)
                ratios.append(min(theirs) / ours)
                cells += [*(f"{ms:.2f}" for ms in (ours, *theirs)), f"{ratios[-1]:.2f}x"]
            if args.check:
                for column, error in zip(ERROR_COLUMNS, measure_errors(folder, args.bin_dir), strict=True):
                    cells.append(f"{error:.1e}")
                    if math.isnan(error) or error > ERROR_LIMIT:
                        failures.append(f"{folder.name}: {column}: {error:.2e} is not within {ERROR_LIMIT:.0e}")
        except EngineError as failure:
            failures.append(f"{folder.name}: {failure}")
        print_row([folder.name, *cells, *["failed"] * (len(columns) - len(cells))])
    print()
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"Geometric mean of the ratios: {mean:.2f}x ({len(ratios)} of {len(folders)} networks).")
        print(f"Times are the median of {args.rounds} alternating rounds' medians, {args.seconds:g} s each, in f32.")
    if args.check:
        print(f"Errors are relative L2 against ONNX Runtime; the limit is {ERROR_LIMIT:.0e}.")
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_network_arguments(parser)
    add_programs_argument(parser)
    parser.add_argument("--rounds", type=int, default=5, help="turns for each engine (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=0.8, help="length of a turn (default: %(default)s)")
    skip = parser.add_mutually_exclusive_group()
    skip.add_argument("--no-check", dest="check", action="store_false", help="only time")
    skip.add_argument("--no-timing", dest="timing", action="store_false", help="only check results")
    args = parser.parse_args()
    if args.rounds < 1 or not 0 < args.seconds < math.inf:
        parser.error("--rounds and --seconds must be above zero")
    require_programs(parser, args, "tercet", *(["benchmark_app"] if args.timing else []))

    try:
        tercet_version = execute(args.bin_dir / "tercet", "--version").split()[-1]
        failures = print_table(export_missing(parser, args), args)
    except EngineError as failure:
        sys.exit(str(failure))
    print(f"Tercet {tercet_version}, OpenVINO {version('openvino')}, ONNX Runtime {version('onnxruntime')}.")
    print(describe_processor())
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
