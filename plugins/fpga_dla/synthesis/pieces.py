"""Cuts a module's word-level netlist into small pieces of logic, and counts those that are alike.

A piece is a RAM, or connected logic between registers. Cells that treat each bit by itself are sliced first, and a
signal with many readers joins nothing. So the lanes of a wide module fall apart, however its source was written.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# A net's number, or a constant: "0", "1" or "x".
Bit = int | str
Ports = dict[str, list[Bit]]

MOST_JOINED_READERS = 8
RAM = "$mem_v2"
BITWISE = {"$not", "$and", "$or", "$xor", "$xnor"}
MULTIPLEXERS = {"$mux", "$pmux", "$bmux"}


@dataclass(eq=False)
class Cell:
    type: str
    parameters: dict[str, Any]
    inputs: Ports
    outputs: Ports

    @property
    def is_register(self) -> bool:
        return "Q" in self.outputs

    @property
    def is_logic(self) -> bool:
        return not self.is_register and self.type != RAM


def nets_of(ports: Ports) -> list[int]:
    return [bit for bits in ports.values() for bit in bits if isinstance(bit, int)]


def slices_of(cell: Cell) -> Iterator[Cell]:
    width = len(cell.outputs.get("Y", []))
    if cell.is_register:
        for index, bit in enumerate(cell.outputs["Q"]):
            yield Cell(cell.type, {}, cell.inputs | {"D": [cell.inputs["D"][index]]}, {"Q": [bit]})
    elif cell.type in MULTIPLEXERS or (cell.type in BITWISE and all(len(x) == width for x in cell.inputs.values())):
        parameters = cell.parameters | {key: 1 for key in cell.parameters if "WIDTH" in key and key != "S_WIDTH"}
        for index, bit in enumerate(cell.outputs["Y"]):
            inputs = {port: bits if port == "S" else bits[index::width] for port, bits in cell.inputs.items()}
            yield Cell(cell.type, parameters, inputs, {"Y": [bit]})
    else:
        yield cell


def cells_of(module: dict[str, Any]) -> Iterator[Cell]:
    for cell in module["cells"].values():
        inputs, outputs = (
            {port: bits for port, bits in cell["connections"].items() if cell["port_directions"][port] == direction}
            for direction in ("input", "output")
        )
        yield from slices_of(Cell(cell["type"], cell["parameters"], inputs, outputs))


class Netlist:
    """The cells of a Yosys JSON module that its outputs depend on."""

    def __init__(self, module: dict[str, Any]) -> None:
        self.driver = {net: cell for cell in cells_of(module) for net in nets_of(cell.outputs)}
        ports = {name: port["bits"] for name, port in module["ports"].items() if port["direction"] == "output"}
        self.outputs = set(nets_of(ports))
        self.readers: dict[int, set[Cell]] = defaultdict(set)
        self.cells: dict[Cell, None] = {}
        waiting = sorted(self.outputs)
        while waiting:
            cell = self.driver.get(waiting.pop())
            if cell is not None and cell not in self.cells:
                self.cells[cell] = None
                for net in nets_of(cell.inputs):
                    self.readers[net].add(cell)
                    waiting.append(net)

    def joining_driver(self, net: Bit) -> Cell | None:
        cell = self.driver.get(net) if isinstance(net, int) and len(self.readers[net]) <= MOST_JOINED_READERS else None
        return cell if cell and cell.is_logic else None

    def neighbours(self, cell: Cell) -> Iterator[Cell]:
        for net in nets_of(cell.inputs) + nets_of(cell.outputs) if cell.is_logic else []:
            if driver := self.joining_driver(net):
                yield driver
                yield from (reader for reader in self.readers[net] if reader.is_logic)

    def pieces(self) -> Iterator[set[Cell]]:
        placed: set[Cell] = set()
        for first in self.cells:
            if first.is_register or first in placed:
                continue
            piece, waiting = {first}, [first]
            while waiting:
                found = set(self.neighbours(waiting.pop())) - piece
                piece |= found
                waiting += found
            placed |= piece
            yield piece

    def text_of(self, piece: set[Cell]) -> str:
        """The piece as a JSON module, with its cells and nets numbered in the order of a walk from its outputs."""
        made = sorted(net for cell in piece for net in nets_of(cell.outputs))
        results = [net for net in made if net in self.outputs or not self.readers[net] <= piece]
        order: dict[Cell, None] = {}
        waiting = list(results)
        while waiting:
            cell = self.driver.get(waiting.pop())
            if cell is not None and cell in piece and cell not in order:
                order[cell] = None
                waiting += nets_of(cell.inputs)
        # Yosys starts at 2.
        numbers: dict[int, int] = defaultdict(lambda: len(numbers) + 2)
        cells = {
            f"${index}": {
                "type": cell.type,
                "parameters": cell.parameters,
                "connections": {
                    port: [numbers[bit] if isinstance(bit, int) else bit for bit in bits]
                    for port, bits in (cell.inputs | cell.outputs).items()
                },
            }
            for index, cell in enumerate(order)
        }
        given = sorted(numbers[net] for net in numbers.keys() - made)
        ports = {
            "given": {"direction": "input", "bits": given},
            "results": {"direction": "output", "bits": sorted(numbers[net] for net in results)},
        }
        return json.dumps({"ports": ports, "cells": cells})


def count_pieces(module: dict[str, Any]) -> Counter[str]:
    netlist = Netlist(module)
    return Counter(map(netlist.text_of, netlist.pieces()))
