"""Finding and reading the files of Caffe, Darknet, MXNet and Kaldi, as users really have them."""

import json
import pickle
import random
import shutil
import struct

import numpy as np
import pytest
from cases import Case
from programs import benchmark_app, error_of, load_arrays, run_model, tercet

# Each case's definition and weights.
PAIRS = {
    "caffe/windows": ("deploy.prototxt", "trained.caffemodel"),
    "darknet/shortcuts": ("net.cfg", "net.weights"),
    "mxnet/gluon": ("m-symbol.json", "m-0000.params"),
}
TEXTS = {name: files[0] for name, files in PAIRS.items()} | {"kaldi/tdnnf-text-priors": "final.mdl.txt"}


@pytest.fixture
def copy(recorded, tmp_path):
    return lambda name: shutil.copytree(recorded / name, tmp_path / "модель 1")


def refusal(*arguments):
    return error_of(tercet("inspect", *arguments, check=False))


@pytest.mark.parametrize("name", PAIRS)
def test_either_file_names_the_model(name, copy, tmp_path):
    folder = copy(name)
    case = Case(folder, tmp_path)
    definition, weights = (folder / file for file in PAIRS[name])
    for arguments in ([definition], [weights], [weights, "--weights", definition]):
        case.check(case.run(*arguments))
    shouting = weights.rename(weights.with_name(weights.name.upper()))
    case.check(case.run(definition.rename(folder / "network.txt"), "--weights", shouting))
    case.check(case.run(folder / "network.txt"))


def test_weights_are_taken_only_where_there_is_no_doubt(copy):
    folder = copy("darknet/shortcuts")
    shutil.copy(folder / "net.weights", folder / "net_100.weights")
    tercet("inspect", folder / "net.cfg")
    (folder / "net.weights").rename(folder / "net_200.weights")
    assert "any of 'net_100.weights', 'net_200.weights' could belong to it" in refusal(folder / "net.cfg")
    for other in ("net_100.cfg", "net_200.cfg"):
        shutil.copy(folder / "net.cfg", folder / other)
    assert "there is no *.weights file for it in its folder; name the weights with" in refusal(folder / "net.cfg")


def test_an_output_never_replaces_weights_that_were_found(copy):
    folder = copy("darknet/shortcuts")
    arguments = ["run", folder / "net.cfg", "-i", folder / "inputs.npz", "--report", folder / "net.weights"]
    assert "writing it would destroy it" in error_of(tercet(*arguments, check=False))
    for _ in range(2):
        tercet("convert", folder / "net.cfg", "-o", folder / "net.xml")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.pkl", pickle.dumps({}), "a Python pickle"),
        ("model.h5", pickle.dumps({}), "reading one would run its code; export the model"),
        ("model.caffemodel", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.safetensors", bytes(20), "holds no network"),
        ("model.ckpt.index", bytes(20), "TensorFlow checkpoint"),
        ("model.cfg", "[net]".encode("utf-16"), "save it as UTF-8"),
        ("model.params", b"\x12\x01" + bytes(20), "no *-symbol.json file"),
        ("final.mdl", b"\0B<TransitionModel> </TransitionModel> <DIMENSION> ", "Gaussian mixtures"),
        ("final.nnet", b"<Nnet> <Splice>", "only nnet3"),
    ],
)
def test_a_foreign_file_is_named(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert cause in refusal(tmp_path / name)


def test_a_binary_graph_is_not_taken_for_text(tmp_path):
    """Its first node is 60 bytes long, so the file starts with a line feed and "<"."""
    (tmp_path / "graph.pb").write_bytes(b"\n<\n\x32" + b"n" * 50 + b"\x12\x06Absent")
    result = tercet("convert", tmp_path / "graph.pb", "--output", "n" * 50, "-o", tmp_path / "m.xml", check=False)
    assert "(Absent): this op is not supported" in error_of(result)


def test_an_option_that_cannot_apply_is_refused(recorded):
    assert "only for Kaldi" in refusal(recorded / "darknet/xnor/net.cfg", "--frame-subsampling", "3")
    assert "without its weights" in refusal(recorded / "kaldi/cnn/final.raw", "--random-weights")
    assert "no SavedModel" in refusal(recorded / "kaldi")


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \t\n\n"])
def test_text_reads_the_same_however_it_was_saved(name, line_end, copy, tmp_path):
    path = copy(name) / TEXTS[name]
    comment = "" if "kaldi" in name else "// für\n" if "mxnet" in name else "# für\n"
    path.write_bytes((comment + path.read_text()).replace("\n", line_end).encode("utf-8-sig"))
    case = Case(path.parent, tmp_path)
    case.check(case.run(case.ir))


@pytest.mark.parametrize(
    "name", [f"{case}/{file}" for case, files in PAIRS.items() for file in files] + ["kaldi/tdnn-lstm/final.mdl"]
)
def test_a_damaged_file_gives_a_model_or_a_message(name, copy):
    case, file = name.rsplit("/", 1)
    path = copy(case) / file
    content = path.read_bytes()
    generator = random.Random(1)
    if not file.endswith((".prototxt", ".cfg")):
        path.write_bytes(content[: len(content) // 2])
        assert file in refusal(path)
    for _ in range(12):
        altered = bytearray(content)
        altered[generator.randrange(len(content))] = generator.choice(b"0-9\x00\x7f\xff")
        path.write_bytes(altered)
        result = tercet("inspect", path, check=False, errors="replace")
        assert result.returncode == 0 or error_of(result)


@pytest.mark.parametrize("name", ["caffe/arithmetic", "darknet/connected", "mxnet/windows", "mxnet/recurrences"])
def test_random_weights_are_seeded(name, copy, tmp_path):
    folder = copy(name)
    case = Case(folder, tmp_path)
    (definition,) = (path for path in folder.iterdir() if path.name.endswith((".prototxt", ".cfg", "-symbol.json")))
    shapes = [word.replace("--input", "--shape") for word in case.options]
    first, second = (case.run(definition, "--random-weights", *shapes) for _ in range(2))
    assert {key: array.shape for key, array in first.items()} == {
        key: array.shape for key, array in case.expected.items()
    }
    assert all(np.array_equal(first[key], second[key]) and np.isfinite(first[key]).all() for key in first)


@pytest.mark.parametrize("joint", ["", "[shortcut]\nfrom=-3\n", "[shortcut]\nfrom=-3\nactivation=relu\n"])
def test_random_weights_keep_a_deep_network_in_range(joint, tmp_path):
    conv = "[convolutional]\nbatch_normalize=1\nfilters=64\nsize=3\npad=1\nactivation=leaky\n"
    (tmp_path / "m.cfg").write_text("[net]\nwidth=16\nheight=16\nchannels=3\n" + conv + (conv * 2 + joint) * 25)
    picture = np.random.default_rng(0).standard_normal((1, 3, 16, 16)).astype(np.float32)
    (result,) = run_model(tmp_path / "m.cfg", {"input": picture}, "CPU", "--random-weights").values()
    assert 0.05 < result.std() < 50


def test_benchmark_app_takes_the_options_of_the_formats(recorded):
    benchmark_app("-m", recorded / "darknet/xnor/net.cfg", "--random-weights", "-niter", "1")
    arguments = ["--frame-subsampling", "3", "-data_shape", "input[30,6]", "-niter", "1"]
    assert "Median" in benchmark_app("-m", recorded / "kaldi/tdnnf/final.mdl", *arguments).stdout


def test_mxnet_names_the_layer_whose_weights_do_not_fit(copy):
    path = copy("mxnet/gluon") / "m-symbol.json"
    text = path.read_text()
    path.write_text(text.replace('"num_hidden": "3"', '"num_hidden": "5"'))
    assert "(FullyConnected): it needs 'dense0_weight' with shape [5,4], but that has [3,4]" in refusal(path)
    path.write_text(text.replace("_beta", "_other"))
    assert "(BatchNorm): the weights file has no 'batchnorm" in refusal(path)
    path.write_text(text.replace('"Pooling"', '"Custom"'))
    assert "(Custom): a Custom operator is Python code, which is never run" in refusal(path)


def test_mxnet_s_topk_over_all_elements_is_not_read_as_the_last_axis(copy):
    path = copy("mxnet/gluon") / "m-symbol.json"
    symbol = json.loads(path.read_text())
    symbol["nodes"].append({"op": "topk", "name": "best", "attrs": {"axis": "None"}, "inputs": symbol["heads"][:1]})
    path.write_text(json.dumps(symbol | {"heads": [[len(symbol["nodes"]) - 1, 0]]}))
    message = refusal(path)
    assert all(word in message for word in ["'best'", "axis", "None"])


def test_mxnet_s_oldest_form_with_an_output_by_mxnet_s_name(tmp_path):
    """Its arrays have no version, and its batch norm does not list its statistics."""
    nodes = [{"op": "null", "name": name, "param": {}, "inputs": []} for name in ("data", "bn_gamma", "bn_beta")]
    nodes += [{"op": "BatchNorm", "name": "bn", "param": {"eps": "0"}, "inputs": [[0, 0], [1, 0], [2, 0]]}]
    (tmp_path / "m-symbol.json").write_text(json.dumps({"nodes": nodes, "heads": [[3, 0]]}))
    arrays = {"arg:bn_gamma": 9, "arg:bn_beta": 1, "aux:bn_moving_mean": 3, "aux:bn_moving_var": 4}
    content = struct.pack("<3Q", 0x112, 0, 4) + b"".join(struct.pack("<5If", 1, 1, 1, 0, 0, x) for x in arrays.values())
    content += struct.pack("<Q", 4) + b"".join(struct.pack("<Q", len(name)) + name.encode() for name in arrays)
    (tmp_path / "m-0001.params").write_bytes(content)
    tercet(
        "convert", tmp_path / "m-0001.params", "--input", "data[1,1]", "--output", "bn_output", "-o", tmp_path / "m.xml"
    )
    assert run_model(tmp_path / "m.xml", {"data": np.float32([[7]])})["bn_output"] == 3


def test_kaldi_lists_all_that_is_unsupported(copy):
    path = copy("kaldi/components-text") / "final.txt"
    text = path.read_text()
    path.write_text(
        text.replace("PnormComponent", "OtherComponent").replace(
            "component=d input=input", "component=d input=Switch(input, input)"
        )
    )
    message = refusal(path)
    assert "layer 'p' (OtherComponent): this component is not supported" in message
    assert "layer 'd' (DropoutComponent): the descriptor Switch(input, input) is not supported" in message
    path.write_text(text.replace("component=a input=input", "component=a input=p"))
    assert "layer 'a' (AffineComponent): its component takes dimension 6, but its input has 2" in refusal(path)


def test_any_kaldi_node_can_be_an_output(recorded, tmp_path):
    folder = recorded / "kaldi/tdnnf"
    outputs = ["--output", "prefinal", "--output", "output-xent"]
    tercet("convert", folder / "final.mdl", "--frame-subsampling", "3", *outputs, "-o", tmp_path / "m.xml")
    got = run_model(tmp_path / "m.xml", load_arrays(folder / "inputs.npz"))
    assert got["prefinal"].shape == (7, 5)
    assert np.allclose(
        got["output-xent"], got["prefinal"] - np.log(np.exp(got["prefinal"]).sum(1, keepdims=True)), atol=1e-5
    )
