"""Past a limit, a model is refused within 2 s of the processor's time and 2 GB of address space."""

import resource

import hostile_models as models
import numpy as np
import pytest
from programs import error_of, tercet

MILLION = 1_000_000
MEMORY = "MiB of memory for files of its size"
ONE = "one = Constant<value = float {1}>()"
NO_ARRAYS = b"\x12\x01" + bytes(30)


def capped(*words):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))

    return tercet(*words, check=False, preexec_fn=cap)


def convert(files, folder):
    return capped("convert", *models.write(folder, files), "-o", folder / "out.xml")


def chain(step, count, first="x"):
    """`step` computes {b} from {a}. The last result is t."""
    names = [first, *(f"t{index}" for index in range(count - 1)), "t"]
    return " ".join(step.format(a=a, b=b) for a, b in zip(names, names[1:], strict=False))


def sequence_of(count):
    inserts = chain("{b} = SequenceInsert({a}, x)", count, "s")
    return models.onnx(f"s = SequenceEmpty() {inserts} y = ConcatFromSequence<axis = 0>(t)")


REFUSED = {
    # Layers and nodes
    "ONNX's layers": (lambda: models.onnx_with_empty_nodes(20 * MILLION), "limit of 1000000 layers"),
    "ONNX's calls": (lambda: models.onnx_calls(60, "b = Neg(a)"), "limit of 1000000 layers"),
    "the nodes of layers": (
        lambda: models.onnx_calls(16, chain("{b} = Selu({a})", 8, "a") + " b = Neg(t)"),
        "nodes, with its functions inlined",
    ),
    "IR's layers": (lambda: models.ir(["<layer/>" * (4 * MILLION + 1)], []), "limit of 4000000 layers"),
    "TensorFlow's layers": (lambda: {"m.pb": models.field(1, b"") * 20 * MILLION}, "limit of 1000000 layers"),
    "TensorFlow's layers as text": (
        lambda: models.tensorflow(*[models.tf_node("y", "Neg", "x")] * MILLION),
        "limit of 1000000 layers",
    ),
    "TensorFlow's calls": (lambda: models.tf_calls(30, 2, "Neg"), "limit of 1000000 layers"),
    "Keras's calls": (lambda: models.keras_calls(12, 8), "limit of 100000 layers"),
    "Darknet's sections": (lambda: models.darknet("[max]\n" * MILLION), "limit of 100000 sections"),
    "Kaldi's nodes": (lambda: models.kaldi(*(f"input-node name=n{i}" for i in range(10_000))), "limit of 10000 nodes"),
    "MXNet's results": (
        lambda: (
            models.mxnet(*[("relu", [[0, 0]])] * 2000, heads=[[i + 1, 65_535] for i in range(2000)])
            | {"m.params": NO_ARRAYS}
        ),
        MEMORY,
    ),
    # Nesting
    "ONNX's functions": (lambda: models.onnx_calls(101, "b = Neg(a)"), "limit of 100"),
    "IR's branches": (lambda: models.ir_branches(1000), "limit of 16 levels"),
    "TensorFlow's functions": (lambda: models.tf_calls(101, 1), "limit of 100 levels"),
    "TensorFlow's braces": (lambda: {"m.pbtxt": b"node { " + b"a { " * MILLION}, "too deep"),
    "TFLite's subgraphs": (lambda: models.tflite_conditions(20_000), "limit of 16 levels"),
    "Keras's models": (lambda: models.keras_calls(17, 1), "limit of 16 levels"),
    "Keras's brackets": (lambda: {"m.json": b'{"class_name": ' + b"[" * 50 * MILLION}, "limit of 200 levels"),
    "MXNet's brackets": (lambda: {"m-symbol.json": b'{"nodes": /*"*/' + b"[" * 50 * MILLION}, "limit of 200 levels"),
    "Caffe's braces": (lambda: models.caffe("a {" * MILLION), "limit of 32"),
    "Kaldi's descriptors": (
        lambda: models.kaldi(f"output-node name=output input={'IfDefined(' * 9999}input{')' * 9999}"),
        "limit of 32",
    ),
    # Ranks and sizes
    "an input's rank": (lambda: models.onnx("y = Neg(x)", f"float{[1] * 17} x"), "rank 17 is past the limit of 16"),
    "a constant's rank": (lambda: models.ir_constant(",".join("1" * 17)), "rank 17 is past the limit of 16"),
    "a result's rank": (
        lambda: models.onnx("y = Unsqueeze(x, axes)", constants={"axes": np.arange(16)}),
        "rank 17 is past the limit of 16",
    ),
    "a result's elements": (
        lambda: models.onnx("y = Tile(x, times)", constants={"times": np.array([2**40])}),
        "limit of 2^40 elements",
    ),
    "a constant that its file lacks": (lambda: models.ir_constant(2**38, 2**40), "m.bin is too short"),
    "copies of one region": (lambda: models.onnx_with_external("w.data", 900, 4 * MILLION), MEMORY),
    "copies of one name": (lambda: models.tflite_shared_name(100_000, MILLION), MEMORY),
    "copies of one key": (
        lambda: models.caffe(f"{'k' * MILLION}: [{'1,' * 100_000}]") | {"m.caffemodel": b"\n\0"},
        MEMORY,
    ),
    "copies of one sequence": (lambda: sequence_of(20_000), MEMORY),
    "random weights": (lambda: models.darknet("[connected]\noutput=2000000000\n"), "limit of 2^30 elements"),
    # Archives
    "a size that no packing explains": (lambda: models.keras_archive(b"{}", 4 * 10**9), "claims more bytes"),
    "an unpacked size": (lambda: models.keras_archive(b"{}", 10**9, MILLION), MEMORY),
    "an unpacked description": (lambda: models.keras_archive(b"[" + b"{}," * 20 * MILLION), MEMORY),
    # Constant folding
    "folding": (
        lambda: models.onnx_calls(
            12, "s = MatMul(w, w) b = Add(a, s)", "a, w", constants={"w": np.ones(100_000, "f4")}
        ),
        "steps of computation",
    ),
    # Cycles
    "a cycle in ONNX": (lambda: models.onnx("y = Add(x, z) z = Neg(y)"), "cycle"),
    "a cycle of ONNX's functions": (
        lambda: models.onnx("y = own.f(x)", functions="function f (a) => (b) { b = own.f(a) }"),
        "call themselves",
    ),
    "a cycle of ONNX's branches": (models.onnx_branch_that_is_handed_itself, "call themselves"),
    "a cycle in IR": (
        lambda: models.ir([models.ir_layer(0, "Abs", 1), models.ir_layer(1, "Result", 1)], [(0, 0, 0), (0, 1, 0)]),
        "cycle",
    ),
    "a cycle in TensorFlow": (
        lambda: models.tensorflow(models.tf_node("a", "Add", "x", "a"), models.tf_node("y", "Neg", "a")),
        "cycle",
    ),
    "a cycle in TFLite": (models.tflite_cycle, "cycle"),
    "a cycle of TFLite's subgraphs": (lambda: models.tflite_conditions(2, is_cycle=True), "calls itself"),
    "a cycle in Keras": (
        lambda: models.keras(models.keras_model("m", [models.keras_layer("Add", "a", [("x", 0), ("a", 0)])], ("a", 0))),
        "cycle",
    ),
    "a cycle in Caffe": (
        lambda: models.caffe(
            'layer { type: "Eltwise" bottom: "x" bottom: "b" top: "a" } layer { type: "ReLU" bottom: "a" top: "b" }'
            'layer { type: "ReLU" bottom: "b" top: "y" }'
        ),
        "cycle",
    ),
    "a cycle in Darknet": (lambda: models.darknet("[route]\nlayers=1\n[route]\nlayers=0\n"), "no layer before it"),
    "a cycle in MXNet": (lambda: models.mxnet(("relu", [[1, 0]]), heads=[[1, 0]]), "no such node comes before"),
    "a cycle in Kaldi": (
        lambda: models.kaldi(
            "dim-range-node name=a input-node=a dim-offset=0 dim=2", "output-node name=output input=a"
        ),
        "cycle",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_is_refused(name, tmp_path):
    make, cause = REFUSED[name]
    assert cause in error_of(convert(make(), tmp_path))
    assert not list(tmp_path.glob("out.*"))


BIG = {"shape": np.array([1024, 1024])}
LEFT_TO_THE_DEVICE = {
    "a large result": lambda: models.onnx(
        "w = ConstantOfShape(shape) y = Add(x, w)", "float[1] x", constants={"shape": np.array([2**39])}
    ),
    "a constant that doubles": lambda: models.onnx(
        f"{ONE} w = Expand(one, shape) {chain('{b} = Concat<axis = 0>({a}, {a})', 19, 'w')} y = Add(x, t)",
        "float[1] x",
        constants=BIG,
    ),
    "many results": lambda: models.onnx(
        f"{ONE} w = Expand(one, shape) {chain('{b} = Add({a}, one)', 5000, 'w')} y = Add(x, t)",
        "float[1] x",
        constants=BIG,
    ),
    "a slow kernel": lambda: models.onnx(
        f"{ONE} w = Expand(one, shape) t = MaxPool<kernel_shape = [512, 512]>(w) y = Add(x, t)",
        "float[1] x",
        constants={"shape": np.array([1, 1, 1024, 1024])},
    ),
    "a slow kernel with a small result": lambda: models.onnx(
        "t = RoiAlign<sampling_ratio = 16384, output_height = 8, output_width = 8>(w, box, image) y = Add(x, t)",
        "float[1] x",
        constants={"w": np.ones((1, 1, 2, 2), "f4"), "box": np.float32([[0, 0, 1, 1]]), "image": np.array([0])},
    ),
    "an endless loop": lambda: models.onnx(
        f"{ONE} yes = Constant<value = bool {{1}}>() t = Loop(, yes, one) <body = b (int64 i, bool c, float v) => "
        "(bool d, float u) { d = Identity(c) u = Neg(v) }> y = Add(x, t)"
    ),
}


@pytest.mark.parametrize("name", LEFT_TO_THE_DEVICE)
def test_is_not_folded(name, tmp_path):
    result = convert(LEFT_TO_THE_DEVICE[name](), tmp_path)
    assert result.returncode == 0, result.stderr


def test_an_array_that_no_packing_explains_is_refused(tmp_path):
    (model,) = models.write(tmp_path, models.onnx("y = Neg(x)", "float[n] x"))
    header = b"\x93NUMPY\1\0\x42\0{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000,), }"
    (tmp_path / "x.npy").write_bytes(header)
    (tmp_path / "x.npz").write_bytes(models.archive({"x.npy": header}, len(header) + 4 * 10**9))
    assert "cut short" in error_of(capped("run", model, "-i", tmp_path / "x.npy"))
    assert "claims more bytes" in error_of(capped("run", model, "-i", tmp_path / "x.npz"))
