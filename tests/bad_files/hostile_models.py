"""Models of every format that no framework would write. Each function gives files by name; the first is the model."""

import io
import json
import struct
import zipfile

import flatbuffers
import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper, parser

# ONNX


def onnx_text(body, inputs="float[2] x", functions=""):
    header = '<ir_version: 10, opset_import: ["": 20, "own": 1]>\n'
    functions = functions.replace("function ", '<domain: "own", opset_import: ["": 20, "own": 1]>\n')
    return parser.parse_model(f"{header}g ({inputs}) => (float[] y) {{ {body} }}\n{functions}")


def onnx(*arguments, constants=None, **options):
    model = onnx_text(*arguments, **options)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in (constants or {}).items())
    return {"m.onnx": model.SerializeToString()}


def onnx_calls(depth, body, operands="a", **options):
    """Each function calls the next twice. The last computes b from a."""
    rest = operands.removeprefix("a")
    calls = "".join(
        f"function f{i} ({operands}) => (b) {{ t = own.f{i + 1}({operands}) b = own.f{i + 1}(t{rest}) }}\n"
        for i in range(depth)
    )
    return onnx(
        f"y = own.f0(x{rest})", functions=f"{calls}function f{depth} ({operands}) => (b) {{ {body} }}", **options
    )


def field(number, content):
    """A field of protobuf's with a length."""
    size, length = len(content), b""
    while size >= 128:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def onnx_with_empty_nodes(count):
    return {"m.onnx": onnx("y = Neg(x)")["m.onnx"] + field(7, field(1, b"") * count)}


def onnx_branch_that_is_handed_itself():
    """A function runs the branch that it is given, and the branch calls the function with itself."""

    def passing(node, *names):
        node.attribute.extend(AttributeProto(name=name, ref_attr_name="g", type=AttributeProto.GRAPH) for name in names)
        return node

    model = onnx_text(
        "y = own.f(x)", functions="function f <g> (a) => (b) { c = Constant<value = bool {1}>() b = If(c) }"
    )
    passing(model.functions[0].node[1], "then_branch", "else_branch")
    again = passing(helper.make_node("f", ["a"], ["r"], domain="own"), "g")
    branch = helper.make_graph([again], "g", [], [helper.make_empty_tensor_value_info("r")])
    model.graph.node[0].attribute.append(helper.make_attribute("g", branch))
    return {"m.onnx": model.SerializeToString()}


def onnx_with_external(location, count=1, size=8):
    """Adds `count` tensors, each of `size` bytes from the file's second byte on, where none is aligned."""
    model = onnx_text(f"y = Sum(x, {', '.join(f'w{i}' for i in range(count))})", "float[1] x")
    for index in range(count):
        tensor = TensorProto(name=f"w{index}", dims=[size // 4], data_type=TensorProto.FLOAT, data_location="EXTERNAL")
        tensor.external_data.add(key="location", value="./" * index + location)
        tensor.external_data.add(key="offset", value="1")
        model.graph.initializer.append(tensor)
    return {"m.onnx": model.SerializeToString(), location: bytes(size + 1)}


# IR


def ir_layer(number, kind, inputs=0, data="", inside=""):
    ports = "".join(f'<port id="{port}"/>' for port in range(inputs))
    return (
        f'<layer id="{number}" name="n{number}" type="{kind}" version="opset{8 if kind == "If" else 1}"><data {data}/>'
        f'<input>{ports}</input><output><port id="9"/></output>{inside}</layer>'
    )


def ir_graph(layers, edges):
    """An edge is its source, its reader and the reader's port."""
    links = "".join(f'<edge from-layer="{a}" from-port="9" to-layer="{b}" to-port="{port}"/>' for a, b, port in edges)
    return f"<layers>{''.join(layers)}</layers><edges>{links}</edges>"


def ir(layers, edges, weights=bytes(8)):
    return {"m.xml": f'<net version="11">{ir_graph(layers, edges)}</net>'.encode(), "m.bin": weights}


def ir_constant(shape, size=8):
    constant = ir_layer(0, "Const", data=f'element_type="f32" shape="{shape}" offset="0" size="{size}"')
    return ir([constant, ir_layer(1, "Result", 1)], [(0, 1, 0)])


def ir_branches(depth):
    def around(middle):
        layers = [ir_layer(0, "Parameter", data='element_type="boolean" shape=""'), middle, ir_layer(2, "Result", 1)]
        return layers, [(0, 1, 0), (1, 2, 0)]

    ports = '<input external_port_id="0" internal_layer_id="0"/><output external_port_id="0" internal_layer_id="2"/>'
    layer = leaf = ir_layer(1, "LogicalNot", 1)
    for _ in range(depth):
        sides = [
            f"<{side}_port_map>{ports}</{side}_port_map><{side}_body>{ir_graph(*around(inner))}</{side}_body>"
            for side, inner in (("then", layer), ("else", leaf))
        ]
        layer = ir_layer(1, "If", 1, inside="".join(sides))
    return ir(*around(layer))


# TensorFlow

PLACEHOLDER = 'attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape { dim { size: 2 } } } }'


def tf_node(name, op, *inputs, function=None):
    call = f'attr {{ key: "f" value {{ func {{ name: "{function}" }} }} }}' if function else ""
    reads = "".join(f' input: "{tensor}"' for tensor in inputs)
    return f'{{ name: "{name}" op: "{op}"{reads} {PLACEHOLDER if op == "Placeholder" else call} }}'


def tensorflow(*nodes, library=""):
    text = "".join(f"node {node}\n" for node in (tf_node("x", "Placeholder"), *nodes))
    return {"m.pbtxt": f"{text}library {{ {library} }}".encode()}


def tf_calls(depth, times, last="Identity"):
    def function(level):
        op, count = ("PartitionedCall", times) if level < depth else (last, 1)
        sources = ["a", *(f"n{index}:output:0" for index in range(count))]
        steps = "".join(f"node_def {tf_node(f'n{i}', op, sources[i], function=f'f{level + 1}')}" for i in range(count))
        header = f'signature {{ name: "f{level}" input_arg {{ name: "a" }} output_arg {{ name: "b" }} }}'
        return f'function {{ {header} {steps} ret {{ key: "b" value: "{sources[-1]}" }} }}'

    return tensorflow(
        tf_node("y", "PartitionedCall", "x", function="f0"), library="".join(map(function, range(depth + 1)))
    )


# TFLite. A table is a list of its fields: each an integer, an offset in a tuple, or None.


class FlatModel:
    ADD, WHILE = 0, 1

    def __init__(self):
        self.builder = flatbuffers.Builder()

    def table(self, *fields):
        self.builder.StartObject(len(fields))
        for slot, value in enumerate(fields):
            if isinstance(value, tuple):
                self.builder.PrependUOffsetTRelativeSlot(slot, value[0], 0)
            elif value is not None:
                self.builder.PrependInt32Slot(slot, value, 0)
        return (self.builder.EndObject(),)

    def integers(self, *values):
        return (self.builder.CreateNumpyVector(np.array(values, np.int32)),)

    def tables(self, *tables):
        self.builder.StartVector(4, len(tables), 4)
        for (offset,) in reversed(tables):
            self.builder.PrependUOffsetTRelative(offset)
        return (self.builder.EndVector(),)

    def step(self, kind, inputs, outputs, *options):
        return self.table(kind, self.integers(*inputs), self.integers(*outputs), None, self.table(*options))

    def graph(self, *steps, tensors=3, name="t"):
        """Its input is tensor 0, and its output tensor 1."""
        tensor = self.table(self.integers(1), None, None, (self.builder.CreateString(name),))
        return self.table(self.tables(*[tensor] * tensors), self.integers(0), self.integers(1), self.tables(*steps))

    def file(self, *graphs):
        kinds = self.tables(*(self.table(None, None, None, code) for code in (0, 119)))
        self.builder.Finish(self.table(3, kinds, self.tables(*graphs))[0], b"TFL3")
        return {"m.tflite": bytes(self.builder.Output())}


def tflite_cycle():
    model = FlatModel()
    return model.file(model.graph(model.step(model.ADD, [0, 2], [1]), model.step(model.ADD, [0, 1], [2])))


def tflite_conditions(depth, is_cycle=False):
    """Each loop's condition has the next loop in it."""
    model = FlatModel()
    places = [*range(1, depth + 1), 1 if is_cycle else depth + 1]
    loops = [model.graph(model.step(model.WHILE, [0], [1], place, depth + 1)) for place in places]
    return model.file(*loops, model.graph(model.step(model.ADD, [0, 0], [1])))


def tflite_shared_name(count, length):
    model = FlatModel()
    return model.file(model.graph(model.step(model.ADD, [0, 0], [1]), tensors=count, name="n" * length))


# Keras 2


def keras_layer(kind, name, *calls, **config):
    nodes = [[[source, call, 0, {}] for source, call in sources] for sources in calls]
    return {
        "class_name": kind,
        "name": name,
        "config": {"name": name, "trainable": True, **config},
        "inbound_nodes": nodes,
    }


def keras_model(name, layers, output, *calls):
    layers = [keras_layer("InputLayer", "x", batch_input_shape=[1, 2]), *layers]
    return keras_layer("Model", name, *calls, layers=layers, input_layers=[["x", 0, 0]], output_layers=[[*output, 0]])


def keras(model):
    return {"m.json": json.dumps({**model, "keras_version": "2.15.0"}).encode()}


def keras_calls(depth, times):
    """Each model calls the one in it so many times."""
    layers, output = [keras_layer("ReLU", "m", [("x", 0)])], ("m", 0)
    for _ in range(depth):
        calls = [[("x", 0)], *([("m", call)] for call in range(times - 1))]
        layers, output = [keras_model("m", layers, output, *calls)], ("m", times - 1)
    return keras(keras_model("top", layers, output))


def archive(files, claimed=None):
    """A zip archive, whose first file may claim another size."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    content = bytearray(stream.getvalue())
    if claimed:
        struct.pack_into("<I", content, content.index(b"PK\1\2") + 24, claimed)
    return bytes(content)


def keras_archive(config, claimed=None, padding=0):
    noise = np.random.default_rng(0).bytes(padding)
    return {"m.keras": archive({"config.json": config, "model.weights.h5": noise}, claimed)}


# Others


def kaldi(*lines):
    nodes = "\n".join(["input-node name=input dim=2", *lines])
    return {"m.raw": f"<Nnet3>\n{nodes}\n\n<NumComponents> 0\n</Nnet3>\n".encode()}


def darknet(sections):
    return {"m.cfg": f"[net]\nwidth=4\nheight=4\nchannels=1\n{sections}".encode()}


def caffe(layers):
    return {"m.prototxt": f'name: "m" input: "x" input_shape {{ dim: 1 dim: 2 }}\n{layers}'.encode()}


def mxnet(*nodes, heads):
    """A node is its op and its inputs, each a node and a port."""
    listed = [{"op": op, "name": f"n{index}", "inputs": inputs} for index, (op, inputs) in enumerate(nodes)]
    start = {"op": "null", "name": "x", "inputs": [], "attrs": {"__shape__": "(1, 2)"}}
    return {"m-symbol.json": json.dumps({"nodes": [start, *listed], "heads": heads}).encode()}


def write(folder, files):
    """Gives the arguments that name the model."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    first = folder / next(iter(files))
    is_bare = len(files) == 1 and first.suffix in (".json", ".cfg", ".prototxt")
    return [first, *(["--random-weights"] if is_bare else [])]
