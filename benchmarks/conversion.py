"""Times `tercet convert`: beside OpenVINO's ovc, on gigabytes of weights, and on graphs of many nodes."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from engines import Command, EngineError, add_programs_argument, execute, require_programs
from rounds import add_turn_arguments, take_turns

# ovc reports its use to its makers, unless the package for that cannot be imported.
OVC = "import sys; sys.modules['openvino_telemetry'] = None; from openvino.tools.ovc.main import main; sys.exit(main())"
GRAPHS = ["residual", "scales", "transposes", "shapes", "outputs", "branches", "fan", "loop"]


def measure(command: Command, folder: Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of a conversion into `folder`. A child's peak starts at that of this process,
    which therefore imports nothing large."""
    for old in folder.glob("out.*"):
        old.unlink()
    start = time.perf_counter()
    with subprocess.Popen([*command, folder / "out.xml"], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise EngineError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def medians(commands: list[Command], folder: Path, rounds: int) -> list[tuple[float, float]]:
    """Of each command, in alternation."""
    turns = take_turns([partial(measure, command, folder) for command in commands], rounds)
    return [(statistics.median(seconds for seconds, _ in runs), max(peak for _, peak in runs)) for runs in turns]


def generate(kind: str, size: int, folder: Path) -> Path:
    path = folder / f"{kind}-{size}.onnx"
    execute(sys.executable, Path(__file__).with_name("large_models.py"), kind, str(size), path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_programs_argument(parser)
    parser.add_argument("models", nargs="*", type=Path, help="ONNX files to convert beside ovc")
    parser.add_argument("--megabytes", type=int, help="convert so many weights; needs twice that of temporary space")
    parser.add_argument("--graphs", action="store_true", help="compare graphs of 10,000 and 100,000 nodes")
    add_turn_arguments(parser, rounds=3)
    args = parser.parse_args()
    require_programs(parser, args, "tercet")

    def convert(model: Path) -> Command:
        return args.bin_dir / "tercet", "convert", model, "-o"

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for model in args.models:
            ovc = sys.executable, "-c", OVC, model, "--compress_to_fp16=False", "--output_model"
            (ours, our_peak), (theirs, their_peak) = medians([convert(model), ovc], folder, args.rounds)
            size = sum(file.stat().st_size for file in model.parent.glob(f"{model.name}*")) / 1e6
            print(f"{model}, {size:.0f} MB: {ours:.3f} s and {our_peak:.0f} MB ({our_peak / size:.2f}x the file);")
            print(f"  ovc {theirs:.3f} s and {their_peak:.0f} MB: {theirs / ours:.1f}x the time")
        if args.megabytes:
            seconds, peak = measure(convert(generate("weights", args.megabytes, folder)), folder)
            print(f"{(folder / 'out.bin').stat().st_size / 1e9:.2f} GB of weights: {seconds:.1f} s and {peak:.0f} MB")
        for kind in GRAPHS if args.graphs else []:
            commands = [convert(generate(kind, nodes, folder)) for nodes in (10_000, 100_000)]
            (small, _), (large, peak) = medians(commands, folder, args.rounds)
            print(f"{kind}: {small:.3f} s, then {large:.2f} s and {peak:.0f} MB: {large / small:.1f}x", flush=True)


if __name__ == "__main__":
    main()
