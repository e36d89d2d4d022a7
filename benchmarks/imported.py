"""Checks published models against PyTorch and quantised ones against f32, and times them beside the peers."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from compare import error_of, measure_latencies
from engines import BUILD_DIR, ONNX_RUNTIME, OPENVINO, Engine, add_programs_argument, require_programs, tercet_engine
from export import export, written_aside
from networks import NETWORKS
from published_models import EXPORTERS, export_model
from quantized_models import RECIPES, quantize
from results import ERROR_LIMIT, describe_processor, print_headings, print_row, relative_error
from rounds import duration

GROUPS = {"published": list(EXPORTERS), "int8": list(RECIPES)}
# Engines round differently, so a quantised model's error is held to that of the peers.
INT8_ERROR_FACTOR = 1.2


def prepared(name: str, networks_dir: Path) -> Path:
    """The model's folder."""
    folder = networks_dir / Path(name).name
    if folder.exists():
        return folder
    with written_aside(folder) as aside:
        if name in EXPORTERS:
            export_model(name, aside)
        else:
            source = networks_dir / RECIPES[name].network
            if not source.exists():
                export(NETWORKS[source.name], source, torchscript=False, opset=None)
            quantize(RECIPES[name], source, aside)
    return folder


def stepping_error(engine: Engine, folder: Path) -> float:
    """Of the logits of a decoder that is fed its own cache and its own likeliest token."""
    inputs, steps = dict(np.load(folder / "inputs.npz")), []
    with tempfile.TemporaryDirectory() as scratch:
        given, got = Path(scratch, "given.npz"), Path(scratch, "got.npz")
        for _ in np.load(folder / "steps.npz")["logits"]:
            np.savez(given, **inputs)
            engine.run(folder / "model.onnx", given, got)
            inputs = {name.replace("present", "past"): array for name, array in np.load(got).items()}
            steps.append(inputs.pop("logits"))
            inputs["token"] = steps[-1].argmax(-1)
        np.savez(got, logits=np.stack(steps))
        return relative_error(got, folder / "steps.npz")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of: {', '.join([*GROUPS, *EXPORTERS, *RECIPES])}"
    )
    parser.add_argument("--networks-dir", type=Path, default=BUILD_DIR / "networks", help="default: build/networks")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each engine, or 0 (default: %(default)s)")
    parser.add_argument("--seconds", type=duration, default=0.4, help="length of a turn (default: %(default)s)")
    parser.add_argument("--no-check", dest="check", action="store_false", help="only time")
    add_programs_argument(parser)
    args = parser.parse_args()
    require_programs(parser, args, "tercet", "benchmark_app")
    names = [name for given in args.names or GROUPS for name in GROUPS.get(given, [given])]
    if unknown := [name for name in names if name not in EXPORTERS | RECIPES]:
        parser.error(f"no such model: {', '.join(unknown)} (--help lists them)")

    engines = [tercet_engine(args.bin_dir), OPENVINO, ONNX_RUNTIME]
    titles = [*(f"{engine.name}, ms" for engine in engines), "faster peer / Tercet"] if args.rounds > 0 else []
    titles += [f"{engine.name}'s error" for engine in engines if args.check]
    folders = {name: prepared(name, args.networks_dir) for name in names}
    print_headings(["model", *titles])
    failures = []
    for name, folder in folders.items():
        cells = [name]
        if args.rounds > 0:
            times = measure_latencies(folder, engines, args.rounds, args.seconds)
            cells += [*(f"{ms:.2f}" for ms in times), f"{min(times[1:]) / times[0]:.2f}x"]
        if args.check:
            errors = [error_of(engine, folder / "model.onnx", folder) for engine in engines]
            if (folder / "steps.npz").exists():
                errors[0] = np.max([errors[0], stepping_error(engines[0], folder)])
            cells += [f"{error:.1e}" for error in errors]
            limit = INT8_ERROR_FACTOR * min(errors[1:]) if name in RECIPES else ERROR_LIMIT
            if not errors[0] <= limit:
                failures.append(f"{name}: the error {errors[0]:.2e} is not within {limit:.2e}")
        print_row(cells)
    print(f"\n{describe_processor()}")
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
