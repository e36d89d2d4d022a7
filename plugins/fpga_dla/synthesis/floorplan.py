"""Gives the array's multipliers and the large RAMs their sites on an ECP5 85F.

Left to itself, the placer scatters each dot product's multipliers over the chip, and the design cannot be routed.
Logic follows the blocks that it talks to, so nothing else needs a site.

    y = 10  multipliers    | 0 1 2 | 0 1 2 | 0 1 2 | 0 1 2 |     the digits are a processing element's slots
    y = 22  filter caches  | PE 0  | PE 1  | PE 2  | PE 3  |
    y = 34  multipliers    | 5 4 3 | 5 4 3 | 5 4 3 | 5 4 3 |
    y = 70  banks 0 to 3   | the stream buffer |                 a column holds the same bits of every bank
    y = 82  banks 4 to 7   |                   |
"""

import re
from typing import Any

# Blocks come in groups of four, in columns that begin at these x. The plan can be laid out from either side.
FROM_LEFT = [4, 13, 22, 31, 40, 49, 58, 69, 78, 87, 96, 105, 114]
FROM_RIGHT = FROM_LEFT[::-1]
GROUP = 4
SLOTS_ACROSS = 3
MULTIPLIER_ROWS = (10, 34)
FILTER_ROW = 22
BUFFER_ROWS = (70, 82)
# The geometry that the plan is drawn for, in any format. A key that an image leaves out has this value.
GEOMETRY = {"c_vec": 4, "k_vec": 4, "tile_slots": 6, "products_per_multiplier": 1}
GEOMETRY |= {"buffer_words": 16384, "buffer_banks": 8, "filter_lines": 512}

SLOT = r"datapath\.array\.element\[(\d+)\]\.pe\.slot\[(\d+)\]"


def multiplier_site(x: int, y: int, index: int) -> str:
    offset = (0, 1, 4, 5)[index]
    return f"X{x + offset}/Y{y}/MULT18_{offset}"


def ram_site(x: int, y: int, index: int) -> str:
    return f"X{x + 2 * index}/Y{y}/EBR{index}"


def column_and_side(element: int, slot: int) -> tuple[int, int]:
    side, place = divmod(slot, SLOTS_ACROSS)
    return element * SLOTS_ACROSS + (SLOTS_ACROSS - 1 - place if side else place), side


def multiplier_sites(module: dict[str, Any], columns: list[int]) -> dict[str, str]:
    # Yosys names a multiplier after any net nearby, so each is found by the weight that it reads.
    site_by_bit = {}
    for name, net in module["netnames"].items():
        if match := re.search(rf"{SLOT}\.weights$", name):
            column, side = column_and_side(*map(int, match.groups()))
            for lane, bit in enumerate(net["bits"][:: len(net["bits"]) // GROUP]):
                site_by_bit[bit] = multiplier_site(columns[column], MULTIPLIER_ROWS[side], lane)
    return {
        name: site_by_bit[bit]
        for name, cell in module["cells"].items()
        if cell["type"] == "MULT18X18D"
        for bit in cell["connections"]["A0"] + cell["connections"]["B0"]
        if bit in site_by_bit
    }


def ram_sites(module: dict[str, Any], columns: list[int]) -> dict[str, str]:
    sites = {}
    for name in module["cells"]:
        if match := re.search(rf"{SLOT}\.filter\[0\]\.cache\.cells\.0\.(\d+)$", name):
            element, slot, half = map(int, match.groups())
            column, side = column_and_side(element, slot)
            sites[name] = ram_site(columns[column], FILTER_ROW, 2 * half + side)
        elif match := re.search(r"datapath\.buffer\.bank\[(\d+)\]\.ram\.cells\.0\.(\d+)$", name):
            bank, part = map(int, match.groups())
            sites[name] = ram_site(columns[part], BUFFER_ROWS[bank // GROUP], bank % GROUP)
    return sites


def apply(module: dict[str, Any], architecture: dict[str, Any], columns: list[int]) -> int:
    """Fixes blocks of a Yosys JSON module to their sites, and says how many. Other geometries are left alone."""
    if any(architecture.get(key, value) != value for key, value in GEOMETRY.items()):
        return 0
    sites = multiplier_sites(module, columns) | ram_sites(module, columns)
    for name, site in sites.items():
        module["cells"][name]["attributes"]["BEL"] = site
    return len(sites)
