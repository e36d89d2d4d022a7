"""How the ONNX importer connects nodes: order, names, functions, branches, reshaping and refusals."""

import re

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnx.helper import make_node
from onnx_models import (
    assert_same,
    by_onnxruntime,
    case,
    fixed,
    floats,
    ints,
    make_graph,
    make_model,
    model_of,
    normal,
    save,
    tensor_input,
)
from programs import error_of, run_model, save_arrays, tercet

X = normal(2, 3)


@pytest.fixture
def run(tmp_path):
    """The outputs of a model, converted with `flags`."""

    def convert_and_run(model, inputs, *flags):
        tercet("convert", save(model, tmp_path / "model.onnx"), "-o", tmp_path / "model.xml", *flags)
        return run_model(tmp_path / "model.xml", inputs, "REFERENCE")

    return convert_and_run


@pytest.fixture
def refusal(tmp_path):
    """The message with which a model is refused."""

    def convert(model, *flags):
        path = save(model, tmp_path / "refused/model.onnx")
        message = error_of(tercet("convert", path, "-o", path.with_suffix(".xml"), *flags, check=False))
        assert list(path.parent.iterdir()) == [path]
        assert str(path) in message
        return message

    return convert


def refused_layers(message):
    return dict(re.findall(r"^  layer '(.*?)' \(.*?\): (.*)$", message, re.MULTILINE))


def constant(name, array):
    return numpy_helper.from_array(np.asarray(array), name)


def function(name, inputs, outputs, nodes, opset=20, **options):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, outputs, nodes, opsets, **options)


def call(op, inputs, outputs, **options):
    return make_node(op, inputs, outputs, domain="local", **options)


def test_a_long_chain_in_reverse_order_imports(run):
    count = 20_001
    nodes = [make_node("Identity" if step % 1000 else "Neg", [f"t{step}"], [f"t{step + 1}"]) for step in range(count)]
    assert_same(run(make_model(nodes[::-1], ["t0"], [f"t{count}"]), {"t0": X})[f"t{count}"], -X)


def test_outputs_may_be_inputs_constants_or_one_tensor_twice(run):
    nodes = [make_node("Add", ["x", "w"], ["sum"]), make_node("Identity", ["sum"], ["same"])]
    model = make_model(nodes, ["x", "w"], ["x", "w", "sum", "same"], [constant("w", 2 * X)])
    outputs = run(model, {"x": X})
    for name, expected in {"x": X, "w": 2 * X, "sum": 3 * X, "same": 3 * X}.items():
        assert_same(outputs[name], expected, name)


def test_chosen_outputs_leave_other_layers_and_inputs_unread(run, refusal):
    nodes = [make_node("Relu", ["x"], ["features"]), make_node("Mystery", ["features", "extra"], ["y"])]
    model = make_model(nodes, ["x", "extra"], ["y"])
    outputs = run(model, {"x": X}, "--output", "features")
    assert list(outputs) == ["features"]
    assert_same(outputs["features"], np.maximum(X, 0))
    assert "no tensor 'feature' to be an output; the model's outputs are 'y'" in refusal(model, "--output", "feature")


@pytest.mark.parametrize("shape", [None, [None, None, 3]])
def test_the_user_gives_the_sizes_that_decide_a_rank(shape, run, refusal):
    model = make_model([make_node("Squeeze", ["x"], ["y"])], [tensor_input("x", shape)], ["y"])
    assert re.search(r"give (its|the) shape", refusal(model))
    assert_same(run(model, {"x": X[None]}, "--input", "x[1,2,3]")["y"], X)


def test_no_size_of_the_declared_input_is_kept(run):
    image = normal(3, 4, 7, 6)
    cases = [
        case("Flatten", image, axis=2),
        case("Softmax", image, opset=11),
        case("Hardmax", image, axis=2),
        case("Trilu", image),
        case("Size", image),
        case("ArgMax", image, axis=2, select_last_index=1),
        case("Split", image, axis=3, num_outputs=2, outputs=2),
        case("Pad", image, fixed([0, 0, 1, 2, 0, 0, 2, 1]), mode="wrap"),
        case("Einsum", image, image, equation="abcd,abcd->ac"),
        case("GroupNormalization", image, fixed(normal(4)), fixed(normal(4)), num_groups=2, opset=21),
        case("ConvTranspose", image, fixed(normal(4, 2, 3, 3)), strides=[2, 2], auto_pad="SAME_UPPER"),
        case("AveragePool", image, kernel_shape=[2, 2], dilations=[2, 2], strides=[2, 2], ceil_mode=1),
        case("Resize", image, None, fixed([1, 1, 0.6, 2]), mode="cubic", exclude_outside=1),
        case("Attention", image, image, image, is_causal=1, opset=23),
    ]
    for opset in {item.opset for item in cases}:
        group = [item for item in cases if item.opset == opset]
        declared, inputs = model_of(group, lambda _: [1, 4, 4, 4])
        outputs = run(declared, inputs, *(f"--input={name}[3,4,7,6]" for name in inputs))
        for output, expected in zip(declared.graph.output, by_onnxruntime(*model_of(group)), strict=True):
            assert_same(outputs[output.name], expected, output.name)


@pytest.mark.parametrize("device", ["REFERENCE", "CPU"])
def test_an_index_past_the_end_names_the_layer(device, tmp_path):
    inputs = ["x", tensor_input("at", [1], TensorProto.INT64)]
    path = save(make_model([make_node("Gather", ["x", "at"], ["y"], "pick")], inputs, ["y"]), tmp_path / "model.onnx")
    arrays = save_arrays(tmp_path / "in.npz", {"x": X, "at": ints([2])})
    message = error_of(tercet("run", path, "-i", arrays, "-d", device, check=False))
    assert "'pick'" in message and "index 2" in message


def test_functions_are_inlined_with_their_attributes_and_optional_inputs(run):
    leaky = make_node("LeakyRelu", ["clipped"], ["b"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", AttributeProto.FLOAT, ref_attr_name="slope"))
    nodes = [make_node("Clip", ["a", "", "limit"], ["clipped"]), leaky]
    inner = function("Inner", ["a", "limit"], ["b"], nodes, attribute_protos=[helper.make_attribute("slope", 0.5)])
    passed_on = call("Inner", ["a"], ["b"])
    passed_on.attribute.append(helper.make_attribute_ref("slope", AttributeProto.FLOAT, ref_attr_name="gain"))
    outer = function("Outer", ["a"], ["b"], [passed_on], attributes=["gain"])
    calls = [call("Inner", ["x", "top"], ["a"]), call("Outer", ["x"], ["b"], gain=3.0), call("Outer", ["x"], ["c"])]
    model = make_model(calls, ["x"], ["a", "b", "c"], [constant("top", floats(0.1))], functions=[inner, outer])
    outputs = run(model, {"x": X})
    assert_same(outputs["a"], np.where(X < 0, X / 2, np.minimum(X, 0.1)))
    assert_same(outputs["b"], np.where(X < 0, X * 3, X))
    assert_same(outputs["c"], np.where(X < 0, X / 2, X))


@pytest.mark.parametrize(
    ("depth", "calls", "cause"), [(101, 1, "nest past the limit of 100"), (60, 2, "limit of 1000000 layers")]
)
def test_functions_past_the_limits_are_refused(depth, calls, cause, refusal):
    functions = [function("F0", ["t0"], ["t1"], [make_node("Relu", ["t0"], ["t1"])])]
    for level in range(1, depth):
        body = [call(f"F{level - 1}", [f"t{step}"], [f"t{step + 1}"]) for step in range(calls)]
        functions.append(function(f"F{level}", ["t0"], [f"t{calls}"], body))
    assert cause in refusal(make_model([call(f"F{depth - 1}", ["x"], ["y"])], ["x"], ["y"], functions=functions))


def test_a_function_that_calls_itself_is_refused(refusal):
    again = function("Again", ["a"], ["b"], [call("Again", ["a"], ["b"])])
    assert "call themselves" in refusal(make_model([call("Again", ["x"], ["y"])], ["x"], ["y"], functions=[again]))


def branch_on(condition, **options):
    then = make_graph([make_node("Mul", ["outer", "two"], ["t"])], [], ["t"], [constant("two", floats(2))])
    otherwise = make_graph([], [], ["outer"])
    choice = make_node("If", [condition], ["y"], then_branch=then, else_branch=otherwise, **options)
    return [choice, make_node("Neg", ["x"], ["outer"])]


@pytest.mark.parametrize("flag", [False, True])
def test_a_constant_branch_is_inlined(flag, run):
    model = make_model([make_node("Not", ["flag"], ["c"]), *branch_on("c")], ["x"], ["y"], [constant("flag", flag)])
    assert_same(run(model, {"x": X})["y"], -X if flag else -2 * X)


def test_all_refused_layers_are_listed_and_their_readers_are_not(refusal):
    block = function("Block", ["a"], ["b"], [make_node("Multinomial", ["a"], ["b"], "inner")])
    nodes = [
        make_node("Mystery", ["x"], ["a"], "первый"),
        make_node("Relu", ["a"], ["b"], "reader"),
        make_node("Relu", ["b"], ["c"], "foreign", domain="com.example"),
        make_node("Resize", ["c"], ["d"], "crop", mode="area"),
        make_node("Cast", ["d"], ["unnamed"], to=TensorProto.STRING),
        call("Block", ["unnamed"], ["e"], name="block"),
        make_node("Add", ["e", "words"], ["f"], "last reader"),
        make_node("Relu", ["x"], ["g"], "odd", gain=2),
        make_node("Add", ["x", "nibbles"], ["h"], "narrow"),
        make_node("Add", ["x", "five"], ["i"], "mismatch"),
        make_node("Neg", ["nowhere"], ["j"], "loose"),
        make_node("Mystery", ["x"], ["unused"], "dead"),
    ]
    inputs = ["x", tensor_input("words", [1], TensorProto.STRING)]
    initializers = [helper.make_tensor("nibbles", TensorProto.INT4, [2], [1, 2]), constant("five", normal(5))]
    message = refusal(make_model(nodes, inputs, list("fghij"), initializers, functions=[block]))
    assert refused_layers(message) == {
        "words": "element type string is not supported",
        "первый": "this op is not supported",
        "foreign": "this op is not supported",
        "crop": "mode 'area' is not supported",
        "unnamed": "element type string is not supported",
        "block/inner": "this op is not supported",
        "odd": "attribute 'gain' is not supported",
        "narrow": "element type int4 is not supported",
        "mismatch": "shapes [2,3] and [5] do not broadcast",
        "loose": "it reads tensor 'nowhere', which the model does not have",
    }
    assert "(com.example.Relu)" in message


@pytest.mark.parametrize("device", ["REFERENCE", "CPU"])
def test_an_f16_model_does_not_overflow_on_the_way(device, tmp_path):
    nodes = [
        helper.make_node("MatMul", ["tens", "tens"], ["sum"]),
        helper.make_node("Sqrt", ["sum"], ["root"]),
        helper.make_node("Mish", ["twenty"], ["mish"]),
        helper.make_node("Mul", ["large", "large"], ["squares"]),
        helper.make_node("ReduceMean", ["squares"], ["mean"], keepdims=0),
        helper.make_node("Sqrt", ["mean"], ["norm"]),
    ]
    inputs = {"tens": np.full(1024, 10, np.float16), "twenty": np.float16([20]), "large": np.float16([300, -300])}
    declared = [tensor_input(name, array.shape, TensorProto.FLOAT16) for name, array in inputs.items()]
    path = save(make_model(nodes, declared, ["root", "mish", "norm"]), tmp_path / "model.onnx")
    tercet("convert", path, "-o", tmp_path / "model.xml")
    for model in [path, tmp_path / "model.xml"]:
        outputs = run_model(model, inputs, device)
        assert {name: array.item() for name, array in outputs.items()} == {"root": 320, "mish": 20, "norm": 300}


def test_meanings_that_cannot_be_kept_are_refused(refusal):
    image, channels = normal(1, 2, 4, 4), fixed(normal(2))
    causes = {
        "training mode is": case("BatchNormalization", image, *[channels] * 4, training_mode=1),
        "training mode": case("Dropout", image, fixed(0.5), np.array(True)),
        "even size": case("LRN", image, size=4),
        "mode 'max'": case("RoiAlign", image, normal(1, 4), ints([0]), mode="max"),
        "reduction 'mean'": case("ScatterND", X, ints([[0]]), X[:1], reduction="mean"),
        "0.5 cannot be combined": case("Gemm", ints([[1]]), ints([[1]]), alpha=0.5),
        "0 groups": case("Conv", image, fixed(normal(2, 2, 1, 1)), group=0),
        "'strides' must be 2 numbers": case("MaxPool", image, kernel_shape=[2, 2], strides=[0, 1]),
        "must be a float": case("Elu", image, alpha="one"),
        "input 1 is missing": case("Gather", image),
        "does not fit": case("Einsum", X, equation="ijk->i"),
    }
    reasons = refused_layers(refusal(model_of(list(causes.values()))[0]))
    for cause, reason in zip(causes, reasons.values(), strict=True):
        assert cause in reason


@pytest.mark.parametrize(
    ("nodes", "opset", "cause"),
    [
        ([("Add", "xz", "y"), ("Neg", "y", "z")], 20, "is part of a cycle"),
        ([("Neg", "x", "y"), ("Abs", "x", "y")], 20, "both write tensor 'y'"),
        ([("Neg", "x", "z")], 20, "no tensor 'y'"),
        ([("Neg", "x", "y")], 6, "opset 6 is too old"),
        ([("Neg", "x", "y")], 30, "opset 30 is too new"),
    ],
)
def test_a_faulty_graph_gets_one_line(nodes, opset, cause, refusal):
    nodes = [make_node(op, list(inputs), [output]) for op, inputs, output in nodes]
    (line,) = refusal(make_model(nodes, ["x"], ["y"], opset=opset)).splitlines()
    assert cause in line
