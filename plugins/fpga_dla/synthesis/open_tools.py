"""The steps from RTL to a routed design on an ECP5, with Yosys and YoWASP's nextpnr."""

import hashlib
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import floorplan
from families import ECP5

ROOT = Path(__file__).resolve().parents[3]
TOOLS = Path(sys.executable).parent
# The router never gives up on a congested design.
STEP_SECONDS = 2 * 3600
CELL_NAMES = {"TRELLIS_COMB": "LUTs", "TRELLIS_FF": "flip-flops", "MULT18X18D": "multipliers", "DP16KD": "block RAMs"}


@contextmanager
def exit_on_failure() -> Iterator[None]:
    try:
        yield
    except subprocess.TimeoutExpired:
        sys.exit(f"nextpnr did not finish in {STEP_SECONDS} s")
    except subprocess.CalledProcessError as error:
        sys.exit(f"{Path(error.cmd[0]).name} failed")
    except OSError as error:
        sys.exit(str(error))


def all_images() -> list[Path]:
    return sorted(path.parent for path in ROOT.glob("bitstreams/*/architecture.json"))


def find_image(image: str) -> Path:
    """The folder of a name in any letter case, which comes before a folder of the same name."""
    return next((path for path in all_images() if path.name.lower() == image.lower()), Path(image).resolve())


def write_overlay(image: Path, folder: Path) -> dict[str, Any]:
    """Writes the image's RTL, and gives its architecture."""
    for stale in folder.glob("dla_*"):
        stale.unlink()
    subprocess.run([ROOT / "build/bin/write_rtl", image, folder], check=True)
    return json.loads((image / "architecture.json").read_bytes())


def code_of(path: Path) -> str:
    """Without comments, since LiteX's hold the date."""
    return " ".join(re.sub(r"//.*|/\*(?s:.*?)\*/", "", path.read_text()).split())


def sources_in_use(folder: Path) -> set[Path]:
    """The files that the top module leads to, other than through a block that the image leaves out."""
    left_out = {f"dla_{name.lower()}" for name in re.findall(r"HAS_(\w+) = 0;", code_of(folder / "dla_config.svh"))}
    unreached = {path.stem: path for path in folder.glob("dla_*") if path.stem not in left_out}
    reached = [unreached.pop("dla_top")]
    for path in reached:
        reached += [unreached.pop(name) for name in unreached.keys() & re.findall(r"dla_\w+", code_of(path))]
    return set(reached)


def identity(folder: Path, *others: str) -> dict[str, str]:
    """What the overlay in `folder` is, with the other files."""
    digest = hashlib.sha256()
    for path in [*sorted(sources_in_use(folder)), *(folder / name for name in others)]:
        digest.update(f"{path.name} {code_of(path)}".encode())
    (architecture_hash,) = re.findall(r"ARCHITECTURE_HASH = 32'h(\w+)", code_of(folder / "dla_config.svh"))
    return {"architecture_hash": architecture_hash.lower(), "rtl_sha256": digest.hexdigest()}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def yosys_version() -> str:
    return output_of(TOOLS / "yosys", "-V").split()[1]


def yosys(folder: Path, steps: list[str], log: str = "yosys") -> None:
    subprocess.run([TOOLS / "yosys", "-q", "-l", f"{log}.log", "-p", "; ".join(steps)], cwd=folder, check=True)


def count_cells(folder: Path, steps: list[str]) -> dict[str, Counter[str]]:
    """Each module's cells by type, after the steps."""
    yosys(folder, [*steps, "tee -q -o cells.json stat -json"])
    modules = json.loads((folder / "cells.json").read_bytes())["modules"]
    return {name.removeprefix("\\"): Counter(module["num_cells_by_type"]) for name, module in modules.items()}


def read_overlay(folder: Path, *options: str) -> str:
    sources = ["dla_pkg.sv", *sorted(path.name for path in folder.glob("*.sv") if path.name != "dla_pkg.sv")]
    return " ".join(["read_slang -I . --top dla_top --unroll-limit 100000", *options, *sources])


def synthesise(folder: Path, top: str = "dla_top") -> None:
    """Writes netlist.json. Any other top module than the overlay's is read from the Verilog file of its name."""
    others = [] if top == "dla_top" else [f"read_verilog {top}.v"]
    yosys(folder, [read_overlay(folder), *others, *ECP5.steps(top), "write_json netlist.json"])


def fix_sites(folder: Path, architecture: dict[str, Any], columns: list[int]) -> None:
    netlist = json.loads((folder / "netlist.json").read_bytes())
    (top,) = (module for module in netlist["modules"].values() if "top" in module["attributes"])
    print(f"The floorplan fixes {floorplan.apply(top, architecture, columns)} blocks", flush=True)
    (folder / "netlist.json").write_text(json.dumps(netlist))


def nextpnr(folder: Path, step: str, options: list[str]) -> None:
    command = [str(TOOLS / "yowasp-nextpnr-ecp5"), "--timing-allow-fail", "--quiet", "--log", f"{step}.log"]
    subprocess.run([*command, *options], cwd=folder, check=True, timeout=STEP_SECONDS)


def placer_options(seed: int) -> list[str]:
    # The default placer is several times slower on this design.
    return ["--json", "netlist.json", "--placer", "static", "--seed", str(seed)]


def read_report(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Prints and gives the resources and the clocks of nextpnr's report.json."""
    report = json.loads((folder / "report.json").read_bytes())
    resources = {name: report["utilization"][cell] for cell, name in CELL_NAMES.items()}
    for name, count in resources.items():
        print(f"{name}: {count['used']} of {count['available']} ({count['used'] / count['available']:.1%})")
    clocks = {}
    for net, clock in report["fmax"].items():
        name = net.removeprefix("$glbnet$").removesuffix("$TRELLIS_IO_IN")
        clocks[name] = {"needed_mhz": round(clock["constraint"], 2), "achieved_mhz": round(clock["achieved"], 2)}
        print(f"{name}: {clock['achieved']:.1f} MHz, where {clock['constraint']:.1f} are needed")
    return resources, clocks


def meets_timing(clocks: dict[str, Any]) -> bool:
    return all(clock["achieved_mhz"] >= clock["needed_mhz"] for clock in clocks.values())
