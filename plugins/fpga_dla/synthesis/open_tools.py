"""The steps from RTL to a routed design on an ECP5, with Yosys and YoWASP's nextpnr."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import floorplan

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


def write_overlay(image: Path, folder: Path) -> dict[str, Any]:
    """Writes the image's RTL, and gives its architecture."""
    subprocess.run([ROOT / "build/bin/write_rtl", image, folder], check=True)
    return json.loads((image / "architecture.json").read_bytes())


def synthesise(folder: Path, top: str = "dla_top") -> None:
    """Writes netlist.json. Any other top module than the overlay's is read from the Verilog file of its name."""
    sources = ["dla_pkg.sv", *sorted(path.name for path in folder.glob("*.sv") if path.name != "dla_pkg.sv")]
    steps = [
        f"read_slang -I . --top dla_top {' '.join(sources)}",
        *([] if top == "dla_top" else [f"read_verilog {top}.v"]),
        # The next steps trade speed that is not needed for area: a delay goal in ps, no wide LUTs, and sums of several
        # terms on carry chains.
        "scratchpad -set abc9.D 12000",
        f"synth_ecp5 -nowidelut -top {top} -run :map_ram",
        "maccmap -unmap",
        "synth_ecp5 -nowidelut -run map_ram: -json netlist.json",
    ]
    subprocess.run([TOOLS / "yosys", "-q", "-l", "yosys.log", "-p", "; ".join(steps)], cwd=folder, check=True)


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
