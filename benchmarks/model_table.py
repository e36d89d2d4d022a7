"""Times a list of ONNX models beside the peers, after checking their outputs against ONNX Runtime's."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from engines import ONNX_RUNTIME, OPENVINO, Engine, EngineError, add_programs_argument, require_programs, tercet_engine
from results import ERROR_LIMIT, describe_processor, print_headings, print_row, relative_error
from rounds import add_turn_arguments, median_turns

# A model's name, file and inputs.
Case = tuple[str, Path, Path]


def agrees(engine: Engine, model: Path, inputs: Path, expected: Path) -> bool:
    got = expected.with_name("got.npz")
    try:
        engine.run(model, inputs, got)
        return relative_error(got, expected) <= ERROR_LIMIT
    except EngineError:
        return False


def time_models(description: str, models: Callable[[Path], Iterator[Case]]) -> None:
    """A script's main function. `models` gets a folder to write in."""
    parser = argparse.ArgumentParser(description=description)
    add_programs_argument(parser)
    add_turn_arguments(parser, rounds=3, seconds=0.5)
    parser.add_argument("--only", default="", help="the models whose names hold this text")
    args = parser.parse_args()
    require_programs(parser, args, "tercet", "benchmark_app")
    tercet = tercet_engine(args.bin_dir)
    engines = [tercet, ONNX_RUNTIME, OPENVINO]

    print(describe_processor(), "Median ms.\n")
    print_headings(["model", *(engine.name for engine in engines), "speed-up over the best peer"])
    with tempfile.TemporaryDirectory() as folder:
        expected = Path(folder, "expected.npz")
        for name, model, inputs in models(Path(folder)):
            if args.only not in name:
                continue
            ONNX_RUNTIME.run(model, inputs, expected)
            if not agrees(tercet, model, inputs, expected):
                raise EngineError(f"Tercet fails on {name}, or differs from ONNX Runtime")
            timed = engines if agrees(OPENVINO, model, inputs, expected) else engines[:-1]
            times = median_turns([partial(each.median_ms, model, inputs, args.seconds) for each in timed], args.rounds)
            cells = [f"{time:.3g}" for time in times] + ["fails"] * (len(engines) - len(timed))
            print_row([name, *cells, f"{min(times[1:]) / times[0]:.2f}"])
