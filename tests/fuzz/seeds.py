"""Makes the fuzzers' first inputs from the files that the tests write, and from what `tercet` makes of those."""

import hashlib
import json
import re
import struct
import subprocess
import zipfile
from pathlib import Path

import onnx
from bundles import join
from google.protobuf.message import DecodeError

ROOT = Path(__file__).resolve().parents[2]
MAX_BYTES = 150_000
RANDOM = {"options": b"--random-weights"}
WHOLE_FILES = {
    ".pb": "tensorflow",
    ".pbtxt": "tensorflow",
    ".tflite": "tflite",
    ".h5": "keras",
    ".keras": "keras",
    ".raw": "kaldi",
    ".mdl": "kaldi",
    ".npy": "npy",
    ".npz": "npz",
}
PAIRS = {
    ".prototxt": ("caffe", ".caffemodel"),
    ".cfg": ("darknet", ".weights"),
    "-symbol.json": ("mxnet", ".params"),
    "model.json": ("keras", ".h5"),
}


def single_outputs(content):
    """A model for each output, since a change to one layer of many seldom leaves all the others valid."""
    try:
        model = onnx.load_from_string(content)
    except DecodeError:
        return
    graph = model.graph
    if len(graph.output) < 4 or any(attribute.HasField("g") for node in graph.node for attribute in node.attribute):
        return
    for output in graph.output:
        needed, nodes = {output.name}, []
        for node in reversed(graph.node):
            if needed & set(node.output):
                needed |= set(node.input)
                nodes.insert(0, node)
        inputs, constants = (
            [item for item in items if item.name in needed] for items in (graph.input, graph.initializer)
        )
        part = onnx.helper.make_graph(nodes, "g", inputs, [output], constants)
        yield onnx.helper.make_model(part, opset_imports=model.opset_import).SerializeToString()


def ir_bundle(path):
    """Without the digest of the weights, which would keep changed ones from the passes."""
    weights = path.with_suffix(".bin")
    text = re.sub(rb' tercet_bin_xxh3="\w*"', b"", path.read_bytes())
    return {"model.xml": text, "model.bin": weights.read_bytes() if weights.is_file() else b""}


def options_beside(path):
    case = path.with_name("case.json")
    words = json.loads(case.read_text()).get("options", []) if case.is_file() else []
    return {"options": " ".join(word.replace(" ", "").replace("[", " [") for word in words).encode()} if words else {}


def bundles_of(path):
    """Pairs of a target and an input."""
    content = path.read_bytes()
    if path.name == "saved_model.pb":
        variables = {f"variables/{file.name}": file.read_bytes() for file in path.parent.glob("variables/*")}
        yield "tensorflow", {path.name: content, **variables}
    elif path.suffix in WHOLE_FILES:
        yield WHOLE_FILES[path.suffix], {f"model{path.suffix}": content, **options_beside(path)}
    elif path.suffix == ".xml":
        yield "ir", ir_bundle(path)
    elif path.suffix == ".onnx":
        data = {file.name: file for file in path.parent.glob("*.data") if file.stat().st_size < MAX_BYTES}
        whole = {"model.onnx": content, **{name: file.read_bytes() for name, file in data.items() if file.is_file()}}
        yield from (("onnx", bundle) for bundle in [{"model.onnx": one} for one in single_outputs(content)] or [whole])
    for ending, (target, weights) in PAIRS.items():
        if path.name.endswith(ending):
            definition, options = {f"net{ending}": content}, options_beside(path)
            yield target, {**definition, "options": options.get("options", b"") + b" --random-weights"}
            for file in path.parent.glob(f"*{weights}"):
                yield target, {**definition, f"net{weights}": file.read_bytes(), **options}
    # An archive's checksums would hide what is in it.
    if path.suffix in (".keras", ".npz") and zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}
        except (zipfile.BadZipFile, OSError, EOFError):
            return
        if "config.json" in files:
            yield "keras", {"net.json": files["config.json"], **RANDOM}
            yield "keras", {"net.json": files["config.json"], "net.h5": files.get("model.weights.h5", b"")}
        yield from (("npy", {"array.npy": array}) for name, array in files.items() if name.endswith(".npy"))


def sections_of(exported):
    """See "The file" in docs/startup.md."""
    place = struct.unpack_from("<q", exported, len(exported) - 16)[0]
    (count,), sections = struct.unpack_from("<q", exported, place), {}
    place += 8
    for _ in range(count):
        (length,) = struct.unpack_from("<q", exported, place)
        name, start, size = struct.unpack_from(f"<{length}sqq", exported, place + 8)
        sections[name.decode().split("/")[-1]] = exported[start : start + size]
        place += 24 + length
    return sections


def converted(bundle, scratch, exports):
    """The IR of an ONNX model, and its exported forms."""

    def tercet(*words):
        return subprocess.run([ROOT / "build/bin/tercet", *words], capture_output=True, check=False).returncode == 0

    source, exported = scratch / "model.onnx", scratch / "model.tercet"
    source.write_bytes(bundle["model.onnx"])
    if not tercet("convert", source, "-o", scratch / "model.xml"):
        return
    yield "ir", ir_bundle(scratch / "model.xml")
    if exports and tercet("compile", source, "-d", "REFERENCE", "--threads", "1", "-o", exported):
        sections = sections_of(exported.read_bytes())
        yield "exported", {"graph": sections.pop("graph"), **sections}
        if exported.stat().st_size < 1500:
            yield "exported", {"model.tercet": exported.read_bytes()}


def write_seeds(written, folder):
    """From the files under `written`, into a folder for each target."""

    def keep(target, bundle):
        content = join(bundle)
        path = folder / target / hashlib.sha1(content).hexdigest()
        if len(content) > (2000 if target in ("npy", "npz") else MAX_BYTES) or path.exists():
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.write_bytes(content) > 0

    scratch = folder / "scratch"
    scratch.mkdir(parents=True, exist_ok=True)
    for path in sorted(written.rglob("*")):
        if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_BYTES:
            continue
        for target, bundle in bundles_of(path):
            if keep(target, bundle) and target == "onnx":
                for made in converted(bundle, scratch, exports=len(bundle["model.onnx"]) < 4000):
                    keep(*made)
    for path in [*ROOT.glob("bitstreams/*/architecture.json"), *ROOT.glob("tests/**/architecture.json")]:
        keep("architecture", {path.name: path.read_bytes()})
