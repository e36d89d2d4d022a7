"""Writes the files of one release, as `python write.py BIN FOLDER` with that release's programs in BIN.

A folder is never written again: it stands for the files that users of its release have. Expected outputs are ONNX
Runtime's.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime  # noqa: E402

HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
CLASSIFIER = """
classifier (float[N, 3, 16, 16] picture) => (float[N, 10] scores, float[N, 8, 4, 4] features) {
  c = Conv <pads = [1, 1, 1, 1]> (picture, first, bias)
  r = Relu (c)
  n = LRN <size = 3> (r)
  p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (n)
  d = Conv <pads = [1, 1, 1, 1], group = 8> (p, depthwise)
  s = Sigmoid (d)
  a = Add (s, p)
  features = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (a)
  f = Flatten (features)
  g = Gemm <transB = 1> (f, dense)
  scores = Softmax (g)
}"""
SEQUENCE = """
sequence (int64[T] tokens, int64 steps, bool negate) => (float[T, 8] states, float[T, 8] result) {
  e = Gather (table, tokens)
  n = LayerNormalization (e, gain, bias)
  one = Constant <value = int64[1] {1}> ()
  u = Unsqueeze (n, one)
  y = LSTM <hidden_size = 8> (u, gates, recurrence)
  size = Shape (n)
  states = Reshape (y, size)
  always = Constant <value = bool {1}> ()
  looped = Loop (steps, always, states) <body = step (int64 i, bool go, float[T, 8] h) => (bool on, float[T, 8] next) {
    m = MatMul (h, mix)
    next = Tanh (m)
    on = Identity (go)
  }>
  result = If (negate) <then_branch = yes () => (float[T, 8] minus) { minus = Neg (looped) },
                        else_branch = no () => (float[T, 8] error) { error = Erf (looped) }>
}"""
# A GPU's export holds a binary for each kernel, so it gets a model of one.
DENSE = "dense (float[2, 16] x) => (float[2, 8] y) { y = MatMul (x, mix) }"
RANDOM = np.random.default_rng(0)


def write_source(folder, text, weights, inputs):
    """Gives the ONNX file, and leaves the inputs and the expected outputs in the current folder."""
    model = parser.parse_model(HEADER + text)
    for node in model.graph.node:
        node.name = f"слой <{node.output[0]}>"
    for name, shape in weights.items():
        # Exact in f16, so that a compressed IR has the same outputs.
        values = (RANDOM.standard_normal(shape) / 4).astype(np.float16).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    path = folder / f"{model.graph.name}.onnx"
    onnx.save(model, path)
    outputs = onnxruntime.InferenceSession(path).run(None, inputs)
    np.savez(f"{path.stem}.inputs.npz", **inputs)
    np.savez(f"{path.stem}.outputs.npz", **{port.name: y for port, y in zip(model.graph.output, outputs, strict=True)})
    return path


def write_files(programs, sources):
    def tercet(*args):
        # PoCL writes its cache's path into a binary.
        subprocess.run([programs / "tercet", *args], check=True, env=os.environ | {"POCL_CACHE_DIR": str(sources)})

    classifier = write_source(
        sources,
        CLASSIFIER,
        {"first": (8, 3, 3, 3), "bias": (8,), "depthwise": (8, 1, 3, 3), "dense": (10, 128)},
        {"picture": RANDOM.standard_normal((2, 3, 16, 16)).astype(np.float32)},
    )
    sequence = write_source(
        sources,
        SEQUENCE,
        {"table": (20, 8), "gain": (8,), "bias": (8,), "gates": (1, 32, 8), "recurrence": (1, 32, 8), "mix": (8, 8)},
        {"tokens": np.array([3, 19, 0, -1, 7]), "steps": np.array(3), "negate": np.array(False)},
    )
    dense = write_source(sources, DENSE, {"mix": (16, 8)}, {"x": RANDOM.standard_normal((2, 16)).astype(np.float32)})
    Path("image").mkdir()
    for name in "architecture.json", "manifest.json":
        shutil.copy(programs / "../share/tercet/bitstreams/small_fp16" / name, "image")

    tercet("convert", classifier, "-o", "classifier.xml")
    tercet("convert", sequence, "-o", "sequence.xml", "--compress-to-fp16")
    tercet("compile", sequence, "-o", "sequence.cpu.tercet")
    tercet("compile", dense, "-o", "dense.gpu.tercet", "-d", "GPU")
    for name, *flags in [
        ["cpu", "--hint", "throughput", "--threads", "64", "--streams", "32"],
        ["bf16", "--precision", "bf16"],
        ["fpga", "-d", "HETERO:FPGA,CPU"],
        ["own_image", "-d", "HETERO:FPGA,CPU", "--image", "image", "--affinity", "слой <g>=CPU"],
    ]:
        tercet("compile", classifier, "-o", f"classifier.{name}.tercet", *flags)


if __name__ == "__main__":
    programs = Path(sys.argv[1]).resolve()
    os.chdir(sys.argv[2])
    with tempfile.TemporaryDirectory() as sources:
        write_files(programs, Path(sources))
