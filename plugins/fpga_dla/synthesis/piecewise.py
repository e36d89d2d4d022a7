"""Counts the overlay's cells by synthesising each distinct piece of each distinct module once.

Results are kept under the digest of what was synthesised and how, so other images and later runs reuse them.
"""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import open_tools
import pieces
from families import Family

Cells = Counter[str]

# Finds the constant bits, the registers' enables and resets and the RAMs' ports, which cutting would hide.
SIMPLIFY = ["opt -purge", "wreduce", "memory -nomap", "opt -full", "wreduce", "opt_clean"]


def elaborate(folder: Path) -> list[tuple[str, str]]:
    """For each instance, its module's name, and its own logic as RTLIL in which nothing tells instances apart."""
    steps = ["expose -evert t:dla_*", "setattr -unset src", "write_rtlil instances.il"]
    open_tools.yosys(folder, [open_tools.read_overlay(folder, "--keep-hierarchy"), *steps], "instances")
    instances = []
    for name, body in re.findall(r"^module \\(\w+)\S*\n(.*?)^end$", (folder / "instances.il").read_text(), re.M | re.S):
        numbers: dict[str, int] = defaultdict(lambda: len(numbers))  # noqa: B023
        instances.append((name, re.sub(r"\$\d+", lambda match: f"${numbers[match[0]]}", body)))  # noqa: B023
    return instances


class Synthesiser:
    def __init__(self, family: Family, folder: Path, cache: Path) -> None:
        self.family, self.folder, self.cache = family, folder, cache
        cache.mkdir(parents=True, exist_ok=True)
        self.method = repr([open_tools.yosys_version(), family.steps(None)])

    def cached(self, texts: Iterable[str], method: str, count: Callable[[list[str]], list[Cells]]) -> dict[str, Cells]:
        paths = {text: self.cache / hashlib.sha256((method + text).encode()).hexdigest() for text in texts}
        if missing := [text for text, path in paths.items() if not path.exists()]:
            for text, cells in zip(missing, count(missing), strict=True):
                (self.folder / "entry").write_text(json.dumps(cells))
                (self.folder / "entry").replace(paths[text])
        return {text: Counter(json.loads(path.read_bytes())) for text, path in paths.items()}

    def count_pieces(self, texts: list[str]) -> list[Cells]:
        modules = ",\n".join(f'"piece{index}": {text}' for index, text in enumerate(texts))
        (self.folder / "pieces.json").write_text(f'{{"modules": {{{modules}}}}}')
        library = f"{self.family.command} -run :{self.family.first_step}"
        steps = [library, "read_json pieces.json", *self.family.steps(None)]
        found = open_tools.count_cells(self.folder, steps)
        return [found.get(f"piece{index}", Counter()) for index in range(len(texts))]

    def simplify(self, body: str) -> dict[str, Any]:
        (self.folder / "module.il").write_text(f"module \\top\n{body}end\n")
        open_tools.yosys(self.folder, ["read_rtlil module.il", *SIMPLIFY, "write_json module.json"], "module")
        return json.loads((self.folder / "module.json").read_bytes())["modules"]["top"]

    def count_modules(self, bodies: list[str]) -> list[Cells]:
        cut = [pieces.count_pieces(self.simplify(body)) for body in bodies]
        cells = self.cached((text for module in cut for text in module), self.method, self.count_pieces)
        totals: list[Cells] = [Counter() for _ in cut]
        for total, module in zip(totals, cut, strict=True):
            for text, copies in module.items():
                total.update({cell: count * copies for cell, count in cells[text].items()})
        return totals

    def count_design(self) -> dict[str, Cells]:
        """The cells of the RTL in the folder, by module, over all its instances."""
        instances = elaborate(self.folder)
        method = repr([self.method, SIMPLIFY, Path(pieces.__file__).read_text()])
        cells = self.cached((body for _, body in instances), method, self.count_modules)
        totals: dict[str, Cells] = defaultdict(Counter)
        for name, body in instances:
            totals[name].update(cells[body])
        return totals
