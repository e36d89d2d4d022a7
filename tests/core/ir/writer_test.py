"""OpenVINO reads what Tercet writes, and computes what the source model means."""

import numpy as np
import onnx
import onnxruntime
import openvino as ov
import pytest
from onnx import helper, numpy_helper
from openvino_models import CORE, Network, assert_same, assert_written_well, op, run_openvino
from programs import error_of, run_model, tercet

PICTURE = {"x": Network().values(2, 3, 8, 7)}
BOXES = {"boxes": np.float32([[[0, 0, 1, 1], [0, 0, 1, 2], [5, 5, 6, 6]]]), "scores": np.float32([[[0.9, 0.8, 0.7]]])}


def check_against_onnx_runtime(folder, nodes, inputs, outputs, constants, opset=19):
    """Leaves written.xml in the folder."""
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in inputs.items()
    ]
    initializers = [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "g", declared, [onnx.ValueInfoProto(name=name) for name in outputs], initializers)
    path = folder / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9), path)
    expected = dict(zip(outputs, onnxruntime.InferenceSession(path).run(outputs, inputs), strict=True))
    assert_written_well(path, inputs, expected)


def rounded_pool(kernel, pads, **others):
    return {"kernel_shape": kernel, "strides": [2, 3], "pads": pads, "ceil_mode": 1, **others}


@pytest.mark.parametrize(
    ("op_type", "inputs", "constants", "attributes"),
    [
        ("AveragePool", PICTURE, [], rounded_pool([3, 3], [0, 0, 0, 0], count_include_pad=1)),
        ("AveragePool", PICTURE, [], rounded_pool([3, 2], [1, 1, 1, 1], count_include_pad=1)),
        ("AveragePool", PICTURE, [], rounded_pool([11, 2], [1, 0, 1, 1], count_include_pad=1)),
        ("MaxPool", PICTURE, [], rounded_pool([9, 2], [0, 1, 0, 1])),
        ("LRN", PICTURE, [], {"size": 3, "alpha": 0.4, "bias": 0.5}),
        ("Clip", PICTURE, [np.float32(-np.inf), np.float32(0.5)], {}),
        ("Conv", PICTURE, [Network().values(2, 3, 2, 2)], {"auto_pad": "SAME_LOWER"}),
        ("ConvTranspose", PICTURE, [Network().values(3, 2, 3, 3)], {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
        ("GatherElements", PICTURE, [np.int64([[[[0, 2], [1, 0]]]])], {"axis": -3}),
        ("TopK", {"x": np.float32([1, 3, 3, 0, 3, 3])}, [np.int64([3])], {}),
        ("BitShift", {"x": np.uint8([1, 200, 255]), "by": np.uint8([7, 1, 3])}, [], {"direction": "LEFT"}),
        ("NonMaxSuppression", BOXES, [np.int64([3]), np.float32([0.5])], {}),
        ("NonMaxSuppression", BOXES, [np.int64([3]), np.float32([0])], {}),
        ("NonMaxSuppression", BOXES | {"most": np.int64([3]), "overlap": np.float32([0.5])}, [], {}),
    ],
)
def test_ops_that_openvino_reads_differently(op_type, inputs, constants, attributes, tmp_path):
    named = {f"c{index}": array for index, array in enumerate(constants)}
    outputs = ["y", "indices"] if op_type == "TopK" else ["y"]
    node = helper.make_node(op_type, [*inputs, *named], outputs, **attributes)
    check_against_onnx_runtime(tmp_path, [node], inputs, outputs, named)


def test_attention_with_a_soft_cap_and_a_query_that_sees_no_key(tmp_path):
    inputs = {name: Network().values(1, 2, 3, 4) for name in "qkv"} | {"mask": np.tri(3, k=-1, dtype=bool)}
    node = helper.make_node("Attention", list(inputs), ["y"], softcap=2.0)
    check_against_onnx_runtime(tmp_path, [node], inputs, ["y"], {}, opset=23)


def test_a_gather_of_unknown_sizes_is_cut_once_however_often_it_is_saved(tmp_path):
    network = Network()
    x, places = network.input(3, 3, declared=[-1, -1]), network.given([[2, 0], [1, 1]], declared=[-1, -1])
    path = network.save([op("GatherElements", 6, x, places, axis=0)], tmp_path / "model.xml")
    tercet("convert", path, "-o", path)
    assert_written_well(path, network.data, {"y0": network.data["x0"][[[2, 0], [1, 1]], [0, 1]]})
    assert (tmp_path / "written.xml").read_text().count('type="Slice"') == 1


def test_names_of_outputs_that_share_a_tensor(tmp_path):
    odd = 'a,b <&"> 名'
    nodes = [
        helper.make_node("Relu", ["in, put"], [odd], name="same"),
        helper.make_node("Identity", [odd], ["twin"]),
        helper.make_node("Identity", ["in, put"], ["echo"]),
        helper.make_node("Identity", ["fixed"], ["fixed twin"]),
    ]
    outputs = ["twin", odd, "echo", "in, put", "fixed", "fixed twin"]
    check_against_onnx_runtime(tmp_path, nodes, {"in, put": np.float32([-1, 2])}, outputs, {"fixed": np.float32([7])})
    model = CORE.read_model(tmp_path / "written.xml")
    assert [port.names for port in model.outputs] == [{name} for name in outputs]
    assert model.input().names >= {"in, put"}


@pytest.fixture
def converted(tmp_path):
    """A product with weights as Tercet writes it, and its inputs."""
    network = Network()
    source = network.save([op("MatMul", 1, network.input(2, 40), network.values(40, 30))], tmp_path / "source.xml")
    tercet("convert", source, "-o", tmp_path / "model.xml")
    return tmp_path / "model.xml", network.data


@pytest.mark.parametrize("compress", [False, True])
def test_a_file_that_openvino_saved_again_is_accepted(converted, compress):
    path, inputs = converted
    again = path.with_name("again.xml")
    ov.save_model(CORE.read_model(path), again, compress_to_fp16=compress)
    assert_same(run_model(again, inputs, "REFERENCE"), run_openvino(again, inputs), "Tercet")


def test_compressed_weights_mean_the_same_to_openvino(converted):
    path, inputs = converted
    small = path.with_name("small.xml")
    tercet("convert", path, "-o", small, "--compress-to-fp16")
    assert small.with_suffix(".bin").stat().st_size == 40 * 30 * 2
    assert_same(run_model(small, inputs, "REFERENCE"), run_openvino(small, inputs), "Tercet")


def test_a_mismatched_pair_is_refused_and_nothing_is_written(converted):
    path, _ = converted
    path.with_suffix(".bin").write_bytes(bytes(40 * 30 * 4))
    before = sorted(path.parent.iterdir())
    message = error_of(tercet("convert", path, "-o", path.with_name("out.xml"), check=False))
    assert "model.bin does not hold the weights" in message
    assert sorted(path.parent.iterdir()) == before
