"""Times Tercet beside other engines, and checks its results against ONNX Runtime's."""

import argparse
import statistics
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from engines import (
    OPENVINO,
    PEER_NAMES,
    Engine,
    EngineError,
    Setting,
    add_programs_argument,
    execute,
    peer_engine,
    require_programs,
    tercet_engine,
)
from export import add_network_arguments, export_missing
from results import ERROR_LIMIT, describe_processor, print_headings, print_row, relative_error
from rounds import add_turn_arguments, median_turns


@dataclass(frozen=True)
class Contest:
    ours: Setting = field(default_factory=Setting)
    peers: tuple[str, ...] = ("openvino", "onnxruntime")
    peer_precision: str = "f32"
    avx2: bool = False


CONTESTS = {
    "latency": Contest(),
    "throughput": Contest(Setting(throughput=True)),
    "one-thread": Contest(Setting(threads=1)),
    "avx2": Contest(avx2=True),
    "mobile": Contest(peers=("ncnn", "mnn")),
    "bfp16": Contest(Setting("bfp16"), ("openvino",), "bf16"),
    "bf16": Contest(Setting("bf16"), ("openvino",), "bf16"),
}


def engines_of(contest: Contest, bin_dir: Path) -> list[Engine]:
    """Tercet, and then the peers."""
    ours = contest.ours
    if contest.avx2:
        ours = replace(ours, prefix=("env", f"LD_PRELOAD={bin_dir.parent / 'benchmarks/avx2_only.so'}"))
    theirs = replace(ours, precision=contest.peer_precision)
    return [tercet_engine(bin_dir, ours), *(peer_engine(package, theirs) for package in contest.peers)]


def error_of(engine: Engine, model: Path, folder: Path) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        engine.run(model, folder / "inputs.npz", Path(scratch, "got.npz"))
        return relative_error(Path(scratch, "got.npz"), folder / "outputs.npz")


def measure_errors(folder: Path, contest: Contest, bin_dir: Path) -> dict[str, float]:
    """By the column's title."""
    ours, *theirs = engines_of(contest, bin_dir)
    errors = {"error": error_of(ours, folder / "model.onnx", folder)}
    if contest == CONTESTS["latency"]:
        with tempfile.TemporaryDirectory() as scratch:
            ir = Path(scratch, "model.xml")
            execute(bin_dir / "tercet", "convert", folder / "model.onnx", "-o", ir)
            errors |= {"error, IR": error_of(ours, ir, folder), "error, IR in OpenVINO": error_of(OPENVINO, ir, folder)}
    elif contest.peers != CONTESTS["latency"].peers:
        errors |= {f"{peer.name}'s error": error_of(peer, folder / "model.onnx", folder) for peer in theirs}
    return errors


def measure_latencies(folder: Path, engines: list[Engine], rounds: int, seconds: float) -> list[float]:
    """Each engine's median of its rounds' times, in ms."""
    with ExitStack() as stack:
        turns = [stack.enter_context(engine.turns(folder / "model.onnx", folder / "inputs.npz")) for engine in engines]
        return median_turns([partial(turn, seconds) for turn in turns], rounds)


def print_table(folders: list[Path], args: argparse.Namespace) -> list[str]:
    """Measures each network and prints its row. Returns what went wrong."""
    contest = CONTESTS[args.contest]
    engines = engines_of(contest, args.bin_dir)
    ratios, failures, titled = [], [], False
    for folder in folders:
        cells = {"network": folder.name}
        try:
            if args.timing:
                times = measure_latencies(folder, engines, args.rounds, args.seconds)
                ratios.append(min(times[1:]) / times[0])
                cells |= {f"{engine.name}, ms": f"{ms:.2f}" for engine, ms in zip(engines, times, strict=True)}
                cells["faster peer / Tercet"] = f"{ratios[-1]:.2f}x"
            for title, error in (measure_errors(folder, contest, args.bin_dir) if args.check else {}).items():
                cells[title] = f"{error:.1e}"
                if title.startswith("error") and contest.ours.precision == "f32" and not error <= ERROR_LIMIT:
                    failures.append(f"{folder.name}: {title}: {error:.2e} is not within {ERROR_LIMIT:.0e}")
        except EngineError as failure:
            failures.append(f"{folder.name}: {failure}")
            continue
        if not titled:
            print_headings(cells)
            titled = True
        print_row(cells.values())
    print()
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"Geometric mean of the ratios: {mean:.2f}x ({len(ratios)} of {len(folders)} networks).")
        print(f"Times are the median of {args.rounds} alternating rounds of {args.seconds:g} s.")
    if args.check:
        print(f"Errors are relative L2 against ONNX Runtime; the limit in f32 is {ERROR_LIMIT:.0e}.")
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_network_arguments(parser)
    add_programs_argument(parser)
    parser.add_argument("--contest", choices=CONTESTS, default="latency", help="default: %(default)s")
    add_turn_arguments(parser, rounds=5, seconds=0.4)
    skip = parser.add_mutually_exclusive_group()
    skip.add_argument("--no-check", dest="check", action="store_false", help="only time")
    skip.add_argument("--no-timing", dest="timing", action="store_false", help="only check results")
    args = parser.parse_args()
    require_programs(parser, args, "tercet", *(["benchmark_app"] if args.timing else []))
    if CONTESTS[args.contest].avx2:
        require_programs(parser, args, "../benchmarks/avx2_only.so")

    try:
        tercet_version = execute(args.bin_dir / "tercet", "--version").split()[-1]
        failures = print_table(export_missing(parser, args), args)
    except EngineError as failure:
        sys.exit(str(failure))
    peers = (f"{PEER_NAMES[package]} {version(package)}" for package in CONTESTS[args.contest].peers)
    print(f"Tercet {tercet_version}, {', '.join(peers)}.")
    print(describe_processor())
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
