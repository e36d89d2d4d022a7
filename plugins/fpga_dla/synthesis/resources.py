"""Counts the LUTs, DSP blocks and block RAMs of overlay images with Yosys, and writes each one's resources.json."""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import open_tools
from families import FAMILIES
from open_tools import ROOT
from piecewise import Synthesiser

RECORD = "resources.json"
WORK = ROOT / "build/resources"


def read_record(image: Path) -> dict[str, Any]:
    path = image / RECORD
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError):
        sys.exit(f"{path} is damaged. Delete it, and run './run resources'.")


def describe(image: Path, folder: Path) -> dict[str, Any]:
    """Writes the image's RTL, and gives the part of its record that needs no synthesis."""
    blocks = open_tools.write_overlay(image, folder)["blocks"]
    return {**open_tools.identity(folder), "blocks": blocks}


def summary(resources: dict[str, float]) -> str:
    return "{luts:,} LUTs, {dsp_blocks:,} DSP blocks, {block_rams:,} block RAMs".format(**resources)


def record(image: Path, family_name: str, folder: Path) -> str:
    family = FAMILIES[family_name]
    description = describe(image, folder)
    modules = Synthesiser(family, folder, WORK / ".cache").count_design()
    resources = family.resources(sum(modules.values(), Counter()))
    luts = {name: family.resources(cells)["luts"] for name, cells in sorted(modules.items())}
    figures = {"family": family_name, "yosys": open_tools.yosys_version(), **resources}
    figures["luts_by_module"] = {name: count for name, count in luts.items() if count}
    (image / f"{RECORD}.part").write_text(json.dumps(description | figures, indent=2) + "\n")
    (image / f"{RECORD}.part").replace(image / RECORD)
    return summary(resources)


def count_flat(image: Path, family_name: str, folder: Path) -> str:
    family = FAMILIES[family_name]
    open_tools.write_overlay(image, folder)
    cells = open_tools.count_cells(folder, [open_tools.read_overlay(folder), *family.steps("dla_top")])
    return summary(family.resources(cells["dla_top"]))


def check(image: Path, folder: Path) -> str:
    recorded = read_record(image)
    if stale := [key for key, value in describe(image, folder).items() if recorded.get(key) != value]:
        sys.exit(f"{image / RECORD} is out of date in {', '.join(stale)}. Run './run resources'.")
    return "its record matches the RTL"


def process(image: Path, options: argparse.Namespace) -> str:
    if options.check:
        with tempfile.TemporaryDirectory() as folder:
            return check(image, Path(folder))
    family = options.family or read_record(image).get("family", "ultrascale_plus")
    if family not in list(FAMILIES):
        sys.exit(f"{image / RECORD} names an unknown family. Give one with --family.")
    return f"{(count_flat if options.flat else record)(image, family, WORK / image.name)} on {family}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run resources", description=__doc__)
    parser.add_argument("images", nargs="*", metavar="IMAGE", help="a name or a folder (default: all of bitstreams/)")
    parser.add_argument("--family", choices=FAMILIES, help="default: that of the image's record, or ultrascale_plus")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--check", action="store_true", help="only check that the records match the RTL")
    action.add_argument("--flat", action="store_true", help="only print the counts of a synthesis in one piece")
    options = parser.parse_args()
    with open_tools.exit_on_failure():
        for image in [*map(open_tools.find_image, options.images)] or open_tools.all_images():
            print(f"{image.name}: {process(image, options)}", flush=True)


if __name__ == "__main__":
    main()
