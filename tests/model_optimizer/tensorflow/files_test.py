"""Files as people write, edit and damage them, and what must be refused."""

import json
import random
import shutil
import zipfile

import numpy as np
import pytest
from programs import error_of, load_arrays, run_model, tercet

X = np.arange(8, dtype=np.float32).reshape(1, 2, 2, 2) - 3


def converted(tmp_path, *model):
    tercet("convert", *model, "-o", tmp_path / "cut.xml")
    return tmp_path / "cut.xml"


def refusal(tmp_path, *model):
    message = error_of(tercet("convert", *model, "-o", tmp_path / "m.xml", check=False))
    assert not (tmp_path / "m.xml").exists()
    return message


def node(name, op, *inputs, **attributes):
    reads = "".join(f'  input: "{tensor}"\n' for tensor in inputs)
    settings = "".join(f'  attr {{ key: "{key}" value {{ {value} }} }}\n' for key, value in attributes.items())
    return f'node {{\n  name: "{name}"\n  op: "{op}"\n{reads}{settings}}}\n'


def constant(name, shape, values, kind="float"):
    sizes = " ".join(f"dim {{ size: {size} }}" for size in shape)
    dtype = "DT_FLOAT" if kind == "float" else "DT_INT32"
    return node(name, "Const", value=f"tensor {{ dtype: {dtype} tensor_shape {{ {sizes} }} {kind}_val: {values} }}")


def text_graph(tmp_path, *nodes):
    (tmp_path / "graph.pbtxt").write_text("".join(nodes))
    return tmp_path / "graph.pbtxt"


UNSHAPED = node("x", "Placeholder", dtype="type: DT_FLOAT")
SHAPED = node("x", "Placeholder", dtype="type: DT_FLOAT", shape="shape { dim { size: -1 } }")
POOL = node(
    "y", "MaxPool", "x", ksize="list { i: [1, 2, 1, 1] }", strides="list { i: [1, 1, 1, 1] }", padding='s: "VALID"'
)


@pytest.mark.parametrize(
    "change",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: "\n# pools\n" + text.replace(" ", "\t ")],
)
def test_a_text_graph_reads_however_it_is_saved(tmp_path, change):
    got = run_model(text_graph(tmp_path, change(UNSHAPED + POOL)), {"x:0": X})
    np.testing.assert_array_equal(got["y"], X.max(1, keepdims=True))


def test_ops_of_old_graphs(tmp_path):
    """A constant's last element repeats."""
    settings = {"variance_epsilon": "f: 1", "scale_after_normalization": "b: false"}
    graph = text_graph(
        tmp_path,
        node("x", "Placeholder", dtype="type: DT_FLOAT", shape="shape {}"),
        POOL,
        constant("three", [2], [3]),
        constant("shift", [4], [1, 2]),
        constant("axis", [], [3], "int"),
        node("norm", "BatchNormWithGlobalNormalization", "y", "three", "three", "three", "three", **settings),
        node("joined", "Concat", "axis", "norm", "y"),
        node("z", "Add", "joined", "shift"),
    )
    y = X.max(1, keepdims=True)
    np.testing.assert_allclose(run_model(graph, {"x": X})["z"], np.concatenate([(y - 3) / 2 + 3, y], 3) + [1, 2, 2, 2])


def test_a_graph_is_cut_behind_what_is_not_supported(tmp_path):
    graph = text_graph(
        tmp_path,
        node("bytes", "Placeholder", dtype="type: DT_STRING", shape="shape {}"),
        node("picture", "DecodeJpeg", "bytes"),
        node("y", "Relu", "picture"),
        node("z", "Erfinv", "y"),
    )
    message = refusal(tmp_path, graph)
    assert all(
        part in message for part in ("'bytes'", "DT_STRING", "'picture' (DecodeJpeg)", "--input", "'z' (Erfinv)")
    )
    got = run_model(converted(tmp_path, graph, "--input", "picture:0[1,2,2,2]", "--output", "y:0"), {"picture": X})
    np.testing.assert_array_equal(got["y:0"], np.maximum(X, 0))


def calling_itself():
    step = 'name: "again" op: "PartitionedCall" input: "a" attr { key: "f" value { func { name: "f" } } }'
    header = 'signature { name: "f" input_arg { name: "a" } output_arg { name: "b" } }'
    function = f'{header} node_def {{ {step} }} ret {{ key: "b" value: "again:output:0" }}'
    return node("y", "PartitionedCall", "x", f='func { name: "f" }') + f"library {{ function {{ {function} }} }}"


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        (UNSHAPED + node("y", "Relu", "x"), "leaves its rank open"),
        (SHAPED + node("y", "Relu", "lost"), "layer 'y' reads tensor 'lost'"),
        (SHAPED + node("a", "Add", "x", "b") + node("b", "Relu", "a") + node("y", "Relu", "b"), "cycle"),
        (SHAPED + node("w", "VariableV2") + node("y", "Add", "x", "w"), "not frozen"),
        (SHAPED + constant("w", [2], [1, 2, 3]) + node("y", "Add", "x", "w"), "'w' (Const): 3 elements do not fit"),
        (SHAPED + node("y", "PyFunc", "x"), "it calls Python"),
        (SHAPED + node("y", "Merge", "x", "x"), "'y' (Merge): this op is not supported"),
        (SHAPED + calling_itself(), "nested past the limit"),
        (SHAPED + "node { name: 3 }", "line 7"),
    ],
)
def test_a_faulty_graph_is_refused(tmp_path, nodes, cause):
    assert cause in refusal(tmp_path, text_graph(tmp_path, nodes))


def test_a_long_chain_needs_no_deep_stack(tmp_path):
    chain = [node(f"n{i + 1}", "Identity", f"n{i}") for i in range(50_000)]
    graph = text_graph(tmp_path, SHAPED, node("n0", "Neg", "x"), *chain)
    np.testing.assert_array_equal(run_model(graph, {"x": X.ravel()})["n50000"], -X.ravel())


def test_signatures_are_chosen_by_their_outputs(written, tmp_path):
    model = written / "signatures/saved"
    assert "'count/calls', 'look_up/rows'" in refusal(tmp_path, model)
    assert "changes a variable" in refusal(tmp_path, model, "--output", "count/calls")


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("variables.data-00000-of-00001", lambda data: bytes(len(data)), "checksum is wrong"),
        ("variables.data-00000-of-00001", lambda data: data[:10], "variables.data-00000-of-00001"),
        ("variables.index", lambda data: data[:20] + b"?" + data[21:], "variables.index: the file is damaged"),
        ("variables.index", lambda data: data[:-3], "variables.index: the file is cut short"),
    ],
)
def test_a_damaged_checkpoint_is_refused(written, tmp_path, part, change, cause):
    model = shutil.copytree(written / "first_version/variables/saved/saved", tmp_path / "saved")
    (model / "variables" / part).write_bytes(change((model / "variables" / part).read_bytes()))
    message = refusal(tmp_path, model)
    assert cause in message and "layer 'old'" in message


@pytest.mark.parametrize("suffix", ["keras", "h5"])
def test_python_in_a_keras_model_is_refused_by_name(written, tmp_path, suffix):
    model = written / f"refused/python.{suffix}"
    message = refusal(tmp_path, model)
    assert "'plus' (Lambda): it holds Python code" in message and "'twice' (Doubling)" in message
    assert run_model(converted(tmp_path, model, "--output", "kept"), {"x": X.reshape(2, 4)})["kept"].shape == (2, 2)


def test_what_a_keras_file_does_not_hold_is_refused(written, tmp_path):
    folder = written / "refused"
    assert "class 'Subclassed'" in refusal(tmp_path, folder / "subclassed.keras")
    assert "only weights" in refusal(tmp_path, folder / "other.weights.h5")
    assert "is a link" in refusal(tmp_path, folder / "plain.json", "--weights", folder / "link.h5")
    assert "other files" in refusal(tmp_path, folder / "plain.json", "--weights", folder / "storage.h5")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            '"units": 3',
            '"units": 5',
            "'first' (Dense): its kernel has shape [4,3], but its input and settings need [4,5]",
        ),
        ('"use_bias": true', '"use_bias": false', "'first' (Dense): the file has 2 weights"),
        ('"units": 3', '"units": "3"', "'units' must be an integer"),
        ('"linear"', '"wavy"', "activation 'wavy'"),
        ('"units": 3', '"units": 3,,', "line"),
    ],
)
@pytest.mark.parametrize("version", ["keras2", "keras3"])
def test_keras_weights_must_fit_their_description(written, tmp_path, version, old, new, cause):
    case = written / "sequential" / version / "json"
    (tmp_path / "net.json").write_text((case / "model.json").read_text().replace(old, new))
    assert cause in refusal(tmp_path, tmp_path / "net.json", "--weights", case / "model.weights.h5")


def test_a_keras_model_reads_after_editing_and_repacking(written, tmp_path):
    case = written / "sequential/keras3/keras"
    with zipfile.ZipFile(case / "model.keras") as source, zipfile.ZipFile(tmp_path / "Net.KERAS", "w", 8) as edited:
        description = json.dumps(json.loads(source.read("config.json")), indent=3).replace("\n", "\r\n")
        edited.writestr("config.json", "\ufeff// edited\r\n" + description)
        edited.writestr("model.weights.h5", source.read("model.weights.h5"))
    got = run_model(tmp_path / "Net.KERAS", load_arrays(case / "inputs.npz"))
    np.testing.assert_allclose(got["last"], load_arrays(case / "outputs.npz")["last"], rtol=1e-5)


def test_a_keras_description_takes_random_weights(written, tmp_path):
    case = written / "channels_last/keras3/pictures/json"
    shutil.copy(case / "model.json", tmp_path)
    (got,) = run_model(tmp_path / "model.json", load_arrays(case / "inputs.npz"), "CPU", "--random-weights").values()
    assert 0.01 < got.std() < 100


def test_the_op_layers_of_early_keras_2(tmp_path):
    def op_layer(name, op, source, constants, **attributes):
        config = {"name": name, "node_def": {"op": op, "input": ["a", "b"], "attr": attributes}, "constants": constants}
        return {
            "class_name": "TensorFlowOpLayer",
            "name": name,
            "config": config,
            "inbound_nodes": [[[source, 0, 0, {}]]],
        }

    layers = [
        {
            "class_name": "InputLayer",
            "name": "x",
            "config": {"batch_input_shape": [None, 2, 2, 2]},
            "inbound_nodes": [],
        },
        op_layer("less", "Sub", "x", {"0": 1.0}),
        op_layer("mean", "Mean", "less", {"1": [1, 2]}, keep_dims={"b": True}),
    ]
    config = {"layers": layers, "input_layers": [["x", 0, 0]], "output_layers": [["mean", 0, 0]]}
    (tmp_path / "net.json").write_text(
        json.dumps({"class_name": "Model", "config": config, "keras_version": "2.2.4-tf"})
    )
    got = run_model(tmp_path / "net.json", {"x": X}, "CPU", "--random-weights")
    np.testing.assert_array_equal(got["mean"], (1 - X).mean((1, 2), keepdims=True))


def test_a_text_that_is_not_there_is_empty(written, tmp_path):
    """A text is stored as its length and the address of its heap, and address 0 stands for none."""
    data = (written / "sequential/keras2/h5/model.h5").read_bytes()
    (tmp_path / "model.h5").write_bytes(data.replace(data.index(b"GCOL").to_bytes(8, "little"), bytes(8)))
    assert "model.h5" in refusal(tmp_path, tmp_path / "model.h5")


def test_a_heap_whose_free_space_has_no_size_is_refused(written, tmp_path):
    data = bytearray((written / "sequential/keras2/h5/model.h5").read_bytes())
    entry = data.index(b"GCOL") + 16
    data[entry : entry + 16] = bytes(16)
    (tmp_path / "model.h5").write_bytes(data)
    assert "damaged" in refusal(tmp_path, tmp_path / "model.h5")


@pytest.mark.parametrize(
    "model",
    [
        "quantised/int8/model.tflite",
        "sparse/model.tflite",
        "first_version/flow/frozen/model.pb",
        "sequential/keras2/h5/model.h5",
        "sequential/keras3/keras/model.keras",
    ],
)
def test_damage_never_crashes(written, tmp_path, model):
    data, damaged = (written / model).read_bytes(), tmp_path / (written / model).name
    damaged.write_bytes(data[: len(data) // 2 + 1])
    assert damaged.name in refusal(tmp_path, damaged)
    draw = random.Random(1)
    for _ in range(12):
        changed = bytearray(data)
        for place in draw.sample(range(len(data)), 4):
            changed[place] = draw.choice([0, 1, 127, 255])
        damaged.write_bytes(changed)
        assert tercet("convert", damaged, "-o", tmp_path / "any.xml", check=False, errors="replace").returncode in (
            0,
            1,
        )
