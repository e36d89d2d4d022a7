"""Saves a model as its framework does, with inputs and the framework's own outputs. This runs in .envs/tensorflow.

A model's folder has `case.json`, `inputs.npz` and `outputs.npz`, as the corpus's do.
"""

import json
import zipfile

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

RANDOM = np.random.default_rng(0)
PLAIN_KERNELS = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def start(folder, model, inputs, outputs, **settings):
    """Gives the path for the model. `transposes` is the most that its IR may have."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, arrays in (("inputs", inputs), ("outputs", outputs)):
        with zipfile.ZipFile(folder / f"{name}.npz", "w") as archive:
            for key, array in arrays.items():
                with archive.open(f"{key}.npy", "w") as entry:
                    np.save(entry, np.asarray(array))
    (folder / "case.json").write_text(json.dumps({"model": model, "tolerance": 1e-4, **settings}))
    return folder / model


def trace(function, inputs, open_axes=()):
    """`function` takes the inputs in order. The sizes of `open_axes` stay unknown."""
    specs = [
        tf.TensorSpec([None if axis in open_axes else size for axis, size in enumerate(x.shape)], x.dtype, name)
        for name, x in inputs.items()
    ]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def save_frozen(folder, traced, inputs, lower=True, text=False, **settings):
    """With `lower`, branches and loops become the nodes of TensorFlow 1."""
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=lower)
    results = tf.nest.flatten(traced(*inputs.values()))
    outputs = {tensor.op.name: result for tensor, result in zip(frozen.outputs, results, strict=True)}
    path = start(folder, "model.pbtxt" if text else "model.pb", inputs, outputs, **settings)
    tf.io.write_graph(frozen.graph, str(folder), path.name, as_text=text)


def save_saved_model(folder, traced, inputs, owner=None, **settings):
    """`traced` gives a dict. `owner` holds its variables."""
    path = start(folder, "saved", inputs, traced(*inputs.values()), **settings)
    tf.saved_model.save(owner or tf.Module(), path, signatures=traced)


def save_tflite_bytes(folder, content, inputs, **settings):
    """The outputs are those of TFLite's interpreter. Float inputs are quantised if the model takes codes."""
    interpreter = tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=PLAIN_KERNELS)
    fed = {}
    for port in interpreter.get_input_details():
        x = inputs[port["name"].removeprefix("serving_default_").removesuffix(":0")]
        scale, zero = port["quantization"]
        if scale:
            x = np.clip(np.round(x / scale + zero), np.iinfo(port["dtype"]).min, np.iinfo(port["dtype"]).max)
        fed[port["name"]] = np.asarray(x, port["dtype"])
        interpreter.resize_tensor_input(port["index"], x.shape)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], fed[port["name"]])
    interpreter.invoke()
    outputs = {port["name"]: interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()}
    start(folder, "model.tflite", fed, outputs, **settings).write_bytes(content)


def converter_for(traced):
    return tf.lite.TFLiteConverter.from_concrete_functions([convert_variables_to_constants_v2(traced, False)])


def save_tflite(folder, traced, inputs, **settings):
    save_tflite_bytes(folder, converter_for(traced).convert(), inputs, **settings)


def save_function(folder, function, inputs, open_axes=(), formats="frozen saved tflite", **settings):
    """`function` gives a list."""
    traced = trace(lambda *given: {f"y{i:02}": y for i, y in enumerate(function(*given))}, inputs, open_axes)
    savers = {"frozen": save_frozen, "saved": save_saved_model, "tflite": save_tflite}
    for name in formats.split():
        savers[name](folder / name, traced, inputs, **settings)


def randomise(model, inputs=None):
    """Gives a Keras model biases and statistics that matter. With inputs, batch norms take theirs from them."""
    for weight in model.weights:
        name = weight.name.split("/")[-1].removesuffix(":0")
        if name in ("gamma", "moving_variance", "variance", "scale"):
            weight.assign(1 + 0.2 * np.tanh(normal(*weight.shape)))
        elif name in ("bias", "beta", "moving_mean", "mean", "alpha"):
            weight.assign(0.2 * normal(*weight.shape))
    for layer in model.layers:
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()
    if inputs is not None:
        for layer in model.layers:
            layer.momentum = 0.0
        model(inputs, training=True)


def save_keras(folder, model, inputs, formats="h5 keras", **settings):
    """`inputs` are in the model's order. The formats are h5, keras, json, saved, frozen and tflite."""
    given = [tf.constant(x) for x in inputs]
    results = tf.nest.flatten(model(given if len(given) > 1 else given[0], training=False))
    layers = [tensor._keras_history[0].name for tensor in model.outputs]
    names = [name if name not in layers[:i] else f"{name}_{layers[:i].count(name)}" for i, name in enumerate(layers)]
    inputs = {tensor._keras_history[0].name: x for tensor, x in zip(model.inputs, inputs, strict=True)}
    outputs = dict(zip(names, results, strict=True))

    def call(*xs):
        return dict(zip(names, tf.nest.flatten(model(list(xs) if len(xs) > 1 else xs[0])), strict=True))

    traced = trace(call, inputs, (0,)) if {"saved", "frozen", "tflite"} & set(formats.split()) else None
    for name in formats.split():
        if name in ("h5", "keras"):
            model.save(start(folder / name, f"model.{name}", inputs, outputs, **settings))
        elif name == "json":
            start(folder / name, "model.json", inputs, outputs, **settings).write_text(model.to_json(indent=1))
            model.save_weights(str(folder / name / "model.weights.h5"))
        elif name == "saved":
            owner = tf.Module()
            owner.held = list(traced.variables)
            save_saved_model(folder / name, traced, inputs, owner, **settings)
        else:
            {"frozen": save_frozen, "tflite": save_tflite}[name](folder / name, traced, inputs, **settings)
