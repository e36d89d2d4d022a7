"""Asks `tercet convert` which of ONNX's ops it takes. As a program, it rewrites their table in the manual."""

import itertools
import re
import sys
import tempfile
from pathlib import Path

import onnx
from onnx import helper

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from programs import ROOT, error_of, tercet

MANUAL = ROOT / "docs/onnx.md"
TABLE = re.compile(r"(?<=onnx_op_table.py writes this table. -->\n)(\|.*\n)+")
ALL_OPS = sorted({schema.name for schema in onnx.defs.get_all_schemas_with_history() if schema.domain == ""})


def supported_ops():
    """A node of each op, with no inputs, is refused either as unknown or for what it lacks."""
    outputs = [helper.make_empty_tensor_value_info(op) for op in ALL_OPS]
    graph = helper.make_graph([helper.make_node(op, [], [op]) for op in ALL_OPS], "graph", [], outputs)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), path)
        message = error_of(tercet("convert", path, "-o", path.with_suffix(".xml"), check=False))
    return set(ALL_OPS) - set(re.findall(r"\((\w+)\): this op is not supported", message))


def manual_with(supported):
    rows = ["| | ops |", "| --- | --- |"]
    for letter, ops in itertools.groupby(sorted(supported, key=str.lower), lambda op: op[0]):
        rows.append(f"| {letter} | {' '.join(f'`{op}`' for op in ops)} |")
    text, count = TABLE.subn("\n".join([*rows, ""]), MANUAL.read_text())
    assert count == 1
    return text


if __name__ == "__main__":
    MANUAL.write_text(manual_with(supported_ops()))
