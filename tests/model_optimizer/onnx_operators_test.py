"""Each ONNX operator against an independent engine. The cases of one table and opset share a model."""

import functools
import re
from pathlib import Path

import onnx_network_cases as network
import onnx_op_table as op_table
import onnx_quantized_cases as quantized
import onnx_rare_cases as rare
import onnx_value_cases as value
import pytest
from onnx_models import assert_same, expected_outputs, model_of, output_names, save
from programs import run_model, tercet

TABLES = {
    "elementwise": value.ELEMENTWISE,
    "axes": value.AXES,
    "shapes": value.SHAPES,
    "indexing": value.INDEXING,
    "convolutions": network.CONVOLUTIONS,
    "pools": network.POOLS,
    "normalizations": network.NORMALIZATIONS,
    "resizes": network.RESIZES,
    "sampling": network.SAMPLING,
    "attention": network.ATTENTION,
    "signals": rare.SIGNALS,
    "losses": rare.LOSSES,
    "rare": rare.OTHERS,
    "quantization": quantized.QUANTIZATION,
}
GROUPS = {}
for table, items in TABLES.items():
    for item in items:
        GROUPS.setdefault(f"{table}-{item.opset}", []).append(item)


@functools.cache
def expected_of(group):
    return [expected_outputs(item) for item in GROUPS[group]]


def check(group, outputs):
    for index, (item, expected) in enumerate(zip(GROUPS[group], expected_of(group), strict=True)):
        for name, array in zip(output_names(index, item), expected, strict=True):
            assert_same(outputs[name], array, f"{name}: {item}")


@pytest.mark.parametrize("device", ["REFERENCE", "CPU"])
@pytest.mark.parametrize("sizes", ["known", "unknown"])
@pytest.mark.parametrize("group", GROUPS)
def test_outputs_are_right_directly_and_through_ir(group, sizes, device, tmp_path):
    model, inputs = model_of(GROUPS[group], lambda array: array.shape if sizes == "known" else [None] * array.ndim)
    path = save(model, tmp_path / "model.onnx")
    check(group, run_model(path, inputs, device))
    tercet("convert", path, "-o", tmp_path / "model.xml")
    check(group, run_model(tmp_path / "model.xml", inputs, device))


def test_the_manual_lists_the_ops_that_import_and_each_has_a_case():
    supported = op_table.supported_ops()
    assert op_table.MANUAL.read_text() == op_table.manual_with(supported), f"run {op_table.__file__}"
    others = "".join(
        Path(__file__).with_name(f"onnx_{kind}_test.py").read_text() for kind in ("control_flow", "recurrent")
    )
    assert supported <= {item.op for items in TABLES.values() for item in items} | set(re.findall(r"\w+", others))
