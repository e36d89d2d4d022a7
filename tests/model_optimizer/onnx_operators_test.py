"""Each ONNX operator against an independent engine. The cases of one table and opset share a model."""

import functools
import re

import onnx
import onnx_network_cases as network
import onnx_quantized_cases as quantized
import onnx_value_cases as value
import pytest
from onnx import helper
from onnx_models import assert_same, expected_outputs, make_model, model_of, output_names, save
from programs import ROOT, error_of, run_model, tercet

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


def test_the_manual_lists_the_ops_that_import_and_each_has_a_case(tmp_path):
    ops = sorted({schema.name for schema in onnx.defs.get_all_schemas_with_history() if schema.domain == ""})
    path = save(make_model([helper.make_node(op, [], [op]) for op in ops], [], ops), tmp_path / "model.onnx")
    message = error_of(tercet("convert", path, "-o", tmp_path / "model.xml", check=False))
    supported = set(ops) - set(re.findall(r"\((\w+)\): this op is not supported", message))

    section = (ROOT / "docs/converting.md").read_text().split("## Supported ops")[1].split("\n#")[0]
    listed = set(re.findall(r"`(\w+)`", section))
    assert supported == listed
    assert supported - {item.op for items in TABLES.values() for item in items} == {"If"}
