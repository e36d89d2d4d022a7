"""Exports benchmark networks to ONNX, each in a folder with its inputs and ONNX Runtime's outputs."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from engines import BUILD_DIR, ONNX_RUNTIME
from networks import GROUPS, NETWORKS, Network, instantiate

TORCHSCRIPT_OPSET = 17
FIRST_OPSET_FOR_FUSED_ATTENTION = 14


def add_folder_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--networks-dir",
        type=Path,
        default=BUILD_DIR / "networks",
        help="where exports are kept (default: build/networks)",
    )


def add_network_arguments(parser: argparse.ArgumentParser, default_group: str = "twelve") -> None:
    parser.set_defaults(default_group=default_group)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(NETWORKS)}")
    parser.add_argument(
        "--group", choices=GROUPS, help=f"a whole group (default: {default_group}, unless networks are named)"
    )
    add_folder_argument(parser)
    parser.add_argument("--batch", type=int, help="in place of each network's own")
    parser.add_argument("--torchscript", action="store_true", help="use PyTorch's older exporter")
    parser.add_argument("--opset", type=int, help=f"default: PyTorch's, or {TORCHSCRIPT_OPSET} with --torchscript")


def write_onnx(network: Network, path: Path, torchscript: bool, opset: int | None) -> dict[str, Any]:
    """Returns the network's inputs as arrays."""
    model, inputs = instantiate(network)
    if opset and opset < FIRST_OPSET_FOR_FUSED_ATTENTION:
        for layer in model.modules():
            if isinstance(layer, transformers.PreTrainedModel):
                layer.set_attn_implementation("eager")
    example = inputs
    options: dict[str, Any] = {"input_names": list(inputs), "output_names": list(network.outputs), "verbose": False}
    if torchscript:
        options |= {"dynamo": False, "opset_version": opset or TORCHSCRIPT_OPSET}
        options["dynamic_axes"] = dict.fromkeys(inputs, network.unknown_axes)
    else:
        options["opset_version"] = opset
        if network.unknown_axes:
            example = network.make_inputs(2)  # This exporter takes a size of 1 for a constant.
            options["dynamic_shapes"] = (tuple(network.unknown_axes for _ in inputs),)
    torch.onnx.export(model, tuple(example.values()), path, **options)
    return {name: value.numpy() for name, value in inputs.items()}


@contextmanager
def written_aside(folder: Path) -> Iterator[Path]:
    """Gives an empty folder that takes this name once it is filled, so that it appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        aside = Path(scratch, folder.name)
        aside.mkdir()
        yield aside
        aside.rename(folder)


def export(network: Network, folder: Path, torchscript: bool, opset: int | None) -> None:
    with written_aside(folder) as aside:
        inputs = write_onnx(network, aside / "model.onnx", torchscript, opset)
        np.savez(aside / "inputs.npz", **inputs)
        ONNX_RUNTIME.run(aside / "model.onnx", aside / "inputs.npz", aside / "outputs.npz")


def exported(
    name: str, networks: Path, batch: int | None = None, torchscript: bool = False, opset: int | None = None
) -> Path:
    """The network's folder among `networks`, which is made if it is missing."""
    suffix = ("-torchscript" if torchscript else "") + (f"-opset{opset}" if opset else "")
    folder = networks / (name + suffix + (f"-batch{batch}" if batch else ""))
    if not folder.exists():
        print(f"exporting {folder}", file=sys.stderr)
        export(replace(NETWORKS[name], batch=batch or NETWORKS[name].batch), folder, torchscript, opset)
    return folder


def export_missing(parser: argparse.ArgumentParser, args: argparse.Namespace) -> list[Path]:
    """The folders of the networks that the command line selects."""
    if unknown := [name for name in args.names if name not in NETWORKS]:
        parser.error(f"no such network: {', '.join(unknown)} (--help lists them)")
    names = [*args.names, *GROUPS.get(args.group, {})] or list(GROUPS[args.default_group])
    return [
        exported(name, args.networks_dir, args.batch, args.torchscript, args.opset) for name in dict.fromkeys(names)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_network_arguments(parser)
    export_missing(parser, parser.parse_args())


if __name__ == "__main__":
    main()
