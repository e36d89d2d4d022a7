"""ONNX's branches, loops and sequences, against ONNX Runtime. The models are written in ONNX's text form."""

import numpy as np
import pytest
from onnx import parser
from onnx_models import assert_same, by_onnxruntime, floats, ints, normal, save
from openvino_models import run_openvino
from programs import error_of, run_model, save_arrays, tercet

X = normal(4, 3)
YES, NO = np.array(True), np.array(False)


def model_of(text, opset=18):
    return parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> graph {text}')


def check(model, requests, folder, in_openvino=True):
    """Runs each request from the ONNX file and from its IR."""
    source, written = save(model, folder / "model.onnx"), folder / "model.xml"
    tercet("convert", source, "-o", written)
    for inputs in requests:
        results = {"source": run_model(source, inputs), "IR": run_model(written, inputs, "REFERENCE")}
        if in_openvino and inputs is requests[0]:
            results["OpenVINO"] = run_openvino(written, inputs)
        for output, expected in zip(model.graph.output, by_onnxruntime(model, inputs), strict=True):
            for who, outputs in results.items():
                assert_same(outputs[output.name], expected, f"{who}: {output.name}")


def failure(model, inputs, folder):
    arrays = save_arrays(folder / "inputs.npz", inputs)
    return error_of(tercet("run", save(model, folder / "model.onnx"), "-i", arrays, check=False))


BRANCHES = """(float[N,3] x, bool c) => (float[] y, float[] z, float[] again) <float[3,2] w = {1, 2, 3, 4, 5, 6}> {
  r = Relu(x)
  y, z = If(c) <
    then_branch = a () => (float[] p, float[] q) { p = MatMul(r, w) q = Identity(x) },
    else_branch = b () => (float[] p, float[] q) {
      s = ReduceSum<keepdims = 0>(x)
      zero = Constant<value = float {0}>()
      d = Less(s, zero)
      p = If(d) <then_branch = e () => (float[] n) { n = Neg(r) },
                 else_branch = f () => (float[] n) { n = Concat<axis = 1>(r, x) }>
      q = Identity(w)
    }>
  again = Identity(y)
}"""

WHILE = """(float[2] x, float limit, bool start) => (float[] y, float[] all, float[] same) <float[2] k = {2, 3}> {
  y, same, all = Loop("", start, x, k) <body = b (int64 i, bool c, float[] v, float[] f)
      => (bool on, float[] next, float[] kept, float[] piece) {
    next = Mul(v, f)
    top = ReduceMax<keepdims = 0>(next)
    on = Less(top, limit)
    kept = Identity(f)
    step = Cast<to = 1>(i)
    piece = Add(next, step)
  }>
}"""

GROWING = """(float[1,3] x, int64 n) => (float[] y, float[] p, float[] q) <int64[1] axes = {0}> {
  m = Neg(x)
  y, p, q = Loop(n, "", x, x, m) <body = b (int64 i, bool c, float[] v, float[] a, float[] b)
      => (bool on, float[] next, float[] b2, float[] a2) {
    on = Identity(c)
    mean = ReduceMean(v, axes)
    turned = Sin(mean)
    next = Concat<axis = 0>(v, turned)
    a2 = Identity(a)
    b2 = Identity(b)
  }>
}"""

NESTED = """(float[N,3] x) => (float[] y) <int64 zero = {0}, int64 three = {3}, float start = {0}> {
  shape = Shape(x)
  rows = Gather(shape, zero)
  y = Loop(rows, "") <body = outer (int64 i, bool c) => (bool on, float[] sum) {
    on = Identity(c)
    row = Gather(x, i)
    sum = Loop(three, "", start) <body = inner (int64 j, bool d, float[] s) => (bool on2, float[] s2) {
      on2 = Identity(d)
      e = Gather(row, j)
      late = Greater(j, i)
      s2 = If(late) <then_branch = a () => (float[] t) { t = Add(s, e) },
                     else_branch = b () => (float[] t) { t = Sub(s, e) }>
    }>
  }>
}"""

SCAN = """(float[3] h, float[N,3] x, float[3,N] t) => (float[] last, float[] y, float[] z) {
  last, y, z = Scan(h, x, t) <num_scan_inputs = 2, scan_input_axes = [0, -1], scan_input_directions = [0, 1],
      scan_output_axes = [1, 0], scan_output_directions = [0, 1],
      body = b (float[] s, float[] a, float[] b) => (float[] next, float[] p, float[] q) {
    m = Mul(s, a)
    next = Add(m, b)
    p = Tanh(next)
    q = Identity(m)
  }>
}"""

APPENDED = """(float[N,3] x, int64 n) => (float[] stack, float[] cat, int64 count) <int64[1] zero = {0}> {
  empty = SequenceEmpty()
  first = SequenceConstruct(x)
  rows, heads = Loop(n, "", empty, first) <body = b (int64 i, bool c, seq(float[]) r, seq(float[]) h)
      => (bool on, seq(float[]) r2, seq(float[]) h2) {
    on = Identity(c)
    row = Gather(x, i)
    r2 = SequenceInsert(r, row)
    stop = Unsqueeze(i, zero)
    head = Slice(x, zero, stop)
    h2 = SequenceInsert(h, head)
  }>
  stack = ConcatFromSequence<axis = -1, new_axis = 1>(rows)
  cat = ConcatFromSequence<axis = 0>(heads)
  count = SequenceLength(heads)
}"""

FILTERED = """(float[N,3] x) => (float[] y) <float zero = {0}> {
  rows = SplitToSequence<keepdims = 0>(x)
  n = SequenceLength(rows)
  empty = SequenceEmpty()
  kept = Loop(n, "", empty) <body = b (int64 i, bool c, seq(float[]) k) => (bool on, seq(float[]) k2) {
    on = Identity(c)
    row = SequenceAt(rows, i)
    sum = ReduceSum<keepdims = 0>(row)
    drop = Less(sum, zero)
    k2 = If(drop) <then_branch = a () => (seq(float[]) s) { s = Identity(k) },
                   else_branch = b () => (seq(float[]) s) { s = SequenceInsert(k, row) }>
  }>
  y = ConcatFromSequence<axis = 0, new_axis = 1>(kept)
}"""

REREAD = """(float[3] x, int64 n) => (float[] y) <int64 last = {-1}> {
  first = SequenceConstruct(x, x)
  all = Loop(n, "", first) <body = b (int64 i, bool c, seq(float[]) s) => (bool on, seq(float[]) s2) {
    on = Identity(c)
    a = SequenceAt(s, i)
    b = SequenceAt(s, last)
    sum = Add(a, b)
    s2 = SequenceInsert(s, sum)
  }>
  y = ConcatFromSequence<axis = 0>(all)
}"""

EDITED = """(float[N,3] x, int64 at) => (float[] a, float[] b, float[] c, float[] d)
    <int64 three = {3}, int64 one = {1}, int64[2] sizes = {1, 2}> {
  chunks = SplitToSequence(x, three)
  a = SequenceAt(chunks, at)
  columns = SplitToSequence<axis = 1>(x, sizes)
  longer = SequenceInsert(columns, x, one)
  b = SequenceAt(longer, at)
  shorter = SequenceErase(longer)
  c = ConcatFromSequence<axis = 1>(shorter)
  rows = SplitToSequence(x)
  fewer = SequenceErase(rows, at)
  d = ConcatFromSequence<axis = 1>(fewer)
}"""

POSITIVE = floats([1, 2])
# The last entry says whether OpenVINO can run the IR: it wants the pieces of a loop's output equal in size.
CASES = {
    "branches": (BRANCHES, [{"x": X, "c": YES}, {"x": abs(X), "c": NO}, {"x": -abs(X[:1]), "c": NO}], True),
    "while": (WHILE, [{"x": POSITIVE, "limit": floats(limit), "start": YES} for limit in (100, 0)], True),
    "growing": (GROWING, [{"x": X[:1], "n": ints(n)} for n in (5, 0)], True),
    "nested": (NESTED, [{"x": X}], True),
    "scan": (SCAN, [{"h": X[0], "x": X, "t": normal(3, 4)}], True),
    "appended": (APPENDED, [{"x": X, "n": ints(4)}], False),
    "filtered": (FILTERED, [{"x": floats([[-1, 0, 0], [1, 2, 3], [0, 0, -4], [4, 5, 6]])}], False),
    "reread": (REREAD, [{"x": X[0], "n": ints(4)}], True),
    "edited": (EDITED, [{"x": X, "at": ints(at)} for at in (1, -2)], True),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnxruntime(name, tmp_path):
    text, requests, in_openvino = CASES[name]
    check(model_of(text), requests, tmp_path, in_openvino)


def test_a_loop_that_never_starts_gives_its_first_values(tmp_path):
    outputs = run_model(save(model_of(WHILE), tmp_path / "m.onnx"), {"x": POSITIVE, "limit": floats(9), "start": NO})
    assert_same(outputs["y"], POSITIVE)
    assert outputs["all"].shape == (0, 2)


@pytest.mark.parametrize("name", ["branches", "nested"])
def test_reshaping_reaches_into_bodies(name, tmp_path):
    text, requests, _ = CASES[name]
    path = save(model_of(text.replace("float[N,3] x", "float[2,3] x")), tmp_path / "model.onnx")
    got = run_model(path, requests[0], "CPU", "--shape", "x[4,3]")
    assert_same(got["y"], by_onnxruntime(model_of(text), requests[0])[0])


def test_bodies_survive_the_cache_and_an_export(tmp_path):
    model = model_of(BRANCHES)
    path = save(model, tmp_path / "model.onnx")
    tercet("compile", path, "-o", tmp_path / "model.blob")
    for inputs in CASES["branches"][1]:
        cached = run_model(path, inputs, "CPU", "--cache-dir", tmp_path / "cache")
        for outputs in (cached, run_model(tmp_path / "model.blob", inputs)):
            assert_same(outputs["y"], by_onnxruntime(model, inputs)[0])


def test_a_loop_carries_f16(tmp_path):
    text = WHILE.replace("float", "float16").replace("to = 1", "to = 10").replace("{2, 3}", "{16384, 16896}")
    inputs = {"x": np.float16([1, 2]), "limit": np.array(100, np.float16), "start": YES}
    assert_same(run_model(save(model_of(text), tmp_path / "model.onnx"), inputs)["y"], np.float16([16, 162]))


# What PyTorch exports for x.squeeze(1) on an axis of unknown size.
SQUEEZED = """(float[2,N] x) => (float[] y) <int64 one = {1}, int64[1] axis = {1}> {
  shape = Shape(x)
  size = Gather(shape, one)
  c = Equal(size, one)
  [squeeze] s = If(c) <then_branch = a () => (float[] t) { t = Squeeze(x, axis) },
                       else_branch = b () => (float[] t) { t = Identity(x) }>
  y = Unsqueeze(s, axis)
}"""


def test_branches_of_two_ranks_load_and_never_give_the_wrong_one(tmp_path):
    model, wide = model_of(SQUEEZED), normal(2, 3)
    check(model, [{"x": wide[:, :1]}], tmp_path)
    assert "squeeze" in failure(model, {"x": wide}, tmp_path)
    assert "squeeze" in error_of(tercet("run", tmp_path / "model.xml", "-i", tmp_path / "inputs.npz", check=False))
    assert_same(run_model(tmp_path / "model.onnx", {"x": wide}, "CPU", "--shape", "x[2,3]")["y"], wide[:, None])


@pytest.mark.parametrize("reader", ["y = Shape(s)", "r = Relu(s) y = Size(r)"])
def test_the_shape_of_a_branch_of_another_rank_is_never_the_wrong_one(tmp_path, reader):
    model = model_of(f"""(float[4,3] x, bool c) => (int64[] y) <int64[1] axis = {{0}}> {{
      [pick] s = If(c) <then_branch = a () => (float[] t) {{ u = Unsqueeze(x, axis) t = Concat<axis = 0>(u, u) }},
                        else_branch = b () => (float[] t) {{ t = Neg(x) }}>
      {reader}
    }}""")
    check(model, [{"x": X, "c": NO}], tmp_path)
    assert "pick" in failure(model, {"x": X, "c": YES}, tmp_path)
    assert "pick" in error_of(tercet("run", tmp_path / "model.xml", "-i", tmp_path / "inputs.npz", check=False))


def test_a_branch_for_other_sizes_fails_only_when_it_is_taken(tmp_path):
    model = model_of("""(float[4,3] x, bool c) => (float[] y) <float[2,2] w = {1, 2, 3, 4}> {
      y = If(c) <then_branch = a () => (float[] t) { t = Neg(x) },
                 else_branch = b () => (float[] t) { [product] t = MatMul(x, w) }>
    }""")
    assert "product" in failure(model, {"x": X, "c": NO}, tmp_path)
    assert_same(run_model(tmp_path / "model.onnx", {"x": X, "c": YES})["y"], -X)


def test_an_error_in_a_loop_names_the_iteration_and_the_layer(tmp_path):
    model = model_of(APPENDED.replace("row = Gather", "[pick] row = Gather"))
    message = failure(model, {"x": X, "n": ints(9)}, tmp_path)
    assert "iteration 4" in message and "pick" in message


def test_unknown_ops_of_both_branches_are_listed(tmp_path):
    model = model_of(BRANCHES.replace("MatMul", "com.microsoft.FusedMatMul").replace("Neg", "Mystery"))
    message = failure(model, {"x": X, "c": YES}, tmp_path)
    assert "(2)" in message and "(com.microsoft.FusedMatMul)" in message and "(Mystery)" in message


def nest(depth):
    inner = "t0 = Neg(x)"
    for level in range(depth):
        inner = f"""t{level + 1} = If(c) <then_branch = a () => (float[] t{level}) {{ {inner} }},
                                          else_branch = b () => (float[] e) {{ e = Relu(x) }}>"""
    return model_of(f"(float[4,3] x, bool c) => (float[] t{depth}) {{ {inner} }}")


def test_the_limit_of_nesting(tmp_path):
    assert "limit of 16 levels" in failure(nest(17), {"x": X, "c": YES}, tmp_path)
    check(nest(16), [{"x": X, "c": YES}], tmp_path, in_openvino=False)


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_a_model_is_cut_at_inner_tensors_of_any_type(suffix, tmp_path):
    model = model_of("""(float[4,3] x, float[2] p) => (float[] y) {
      ids = Cast<to = 7>(p)
      r = Relu(x)
      rows = Gather(r, ids)
      y = Neg(rows)
    }""")
    tercet("convert", save(model, tmp_path / "model.onnx"), "-o", tmp_path / "model.xml")
    flags = "--input", "ids[3]", "--input", "r[4,3]", "--output", "rows"
    tercet("convert", (tmp_path / "model").with_suffix(suffix), "-o", tmp_path / "cut.xml", *flags)
    assert_same(run_model(tmp_path / "cut.xml", {"ids": ints([3, 0, 1]), "r": X})["rows"], X[[3, 0, 1]])


def test_a_cut_leaves_out_the_unsupported_layers_before_it(tmp_path):
    path = save(model_of("(string s) => (float[] y) { x = Decode(s) y = Neg(x) }"), tmp_path / "model.onnx")
    assert_same(run_model(path, {"x": X}, "CPU", "--shape", "x[4,3]")["y"], -X)
