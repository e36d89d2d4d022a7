"""Takes an overlay image through Yosys and nextpnr for an ECP5 85F, and checks its clock and size."""

import argparse
import sys

import floorplan
import open_tools
from open_tools import ROOT

# The rest is for the system around the overlay.
LUT_SHARE = 0.55
# The slowest speed grade, in the one package with a pin for each of the overlay's ports.
DEVICE = ["--85k", "--speed", "6", "--package", "CABGA756"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run synthesise", description=__doc__)
    parser.add_argument("image", nargs="?", default="small_fp16", help="a name or a folder (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="for the placer")
    arguments = parser.parse_args()
    image = open_tools.find_image(arguments.image)
    folder = ROOT / "build/synthesis" / image.name
    print(f"Logs go to {folder}", flush=True)
    with open_tools.exit_on_failure():
        architecture = open_tools.write_overlay(image, folder)
        target = [*DEVICE, "--freq", str(architecture["clock_mhz"])]
        open_tools.synthesise(folder)
        open_tools.fix_sites(folder, architecture, floorplan.FROM_LEFT)
        placing = [*open_tools.placer_options(arguments.seed), "--no-route", "--write", "placed.json"]
        open_tools.nextpnr(folder, "place", target + placing)
        routing = ["--json", "placed.json", "--no-pack", "--no-place", "--report", "report.json"]
        open_tools.nextpnr(folder, "route", target + routing)
    resources, clocks = open_tools.read_report(folder)
    if not open_tools.meets_timing(clocks) or resources["LUTs"]["used"] > LUT_SHARE * resources["LUTs"]["available"]:
        sys.exit(f"The image must reach {architecture['clock_mhz']} MHz in at most {LUT_SHARE:.0%} of the LUTs.")


if __name__ == "__main__":
    main()
