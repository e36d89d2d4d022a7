"""The lists of address_map.hpp."""

import re
from pathlib import Path

HEADER = Path(__file__).with_suffix(".hpp").read_text()
CONSTANTS = {name: int(value, 0) for name, value in re.findall(r"  X\((\w+), +(\w+)\)", HEADER)}
REGISTERS = re.findall(r"X\((\w+)\)", HEADER.partition("#define TERCET_BOARD_REGISTERS")[2])
