"""What only TFLite has: its kinds of quantisation, sparse weights, fused layers and custom operators."""

import flatbuffers.flexbuffers
import keras
import numpy as np
import tensorflow as tf
import tf_keras
from keras_cases import small_network
from saving import converter_for, normal, randomise, save_tflite_bytes, start, trace
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils


def case_quantised(folder):
    """TFLite rounds in fixed point, and at other steps than a float reference does. The tolerances allow for that."""
    port = tf_keras.Input([16, 16, 3])
    model = tf_keras.Model(port, small_network(tf_keras.layers, port))
    randomise(model)
    inputs = {"x": normal(2, 16, 16, 3)}
    traced = trace(lambda x: model(x), inputs)
    wide = [tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8, tf.lite.OpsSet.TFLITE_BUILTINS]
    for name, tolerance in (("f16", 1e-4), ("dynamic", 2e-2), ("int8", 3e-2), ("uint8", 3e-2), ("int16", 1e-2)):
        converter = converter_for(traced)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if name == "f16":
            converter.target_spec.supported_types = [tf.float16]
        elif name != "dynamic":
            converter.representative_dataset = lambda: [[inputs["x"]]]
        if name == "int16":
            converter.target_spec.supported_ops = wide
        if name.endswith("int8"):
            converter.inference_input_type = converter.inference_output_type = getattr(tf, name)
        save_tflite_bytes(folder / name, converter.convert(), inputs, tolerance=tolerance, transposes=1)


def case_unsigned_throughout(folder):
    """The first scheme: training marks each range, and weights and activations are all uint8."""
    v1 = tf.compat.v1

    def ranged(x, low, high):
        return tf.quantization.fake_quant_with_min_max_args(x, low, high)

    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.float32, [1, 8, 8, 3], "x")
        y = tf.nn.conv2d(x, ranged(0.3 * normal(3, 3, 3, 8), -1, 0.8), 2, "SAME") + normal(8)
        y = tf.nn.depthwise_conv2d(
            ranged(tf.nn.relu6(y), 0, 6), ranged(0.3 * normal(3, 3, 8, 1), -0.7, 1), [1] * 4, "SAME"
        )
        y = tf.reshape(tf.nn.avg_pool2d(ranged(y, -5, 6), 2, 2, "VALID"), [1, -1])
        y = ranged(y @ ranged(0.2 * normal(32, 10), -0.6, 0.5), -4, 4)
        converter = v1.lite.TFLiteConverter.from_session(session, [x], [y])
    converter.inference_type = tf.uint8
    converter.quantized_input_stats = {"x": (128, 40)}
    save_tflite_bytes(folder, converter.convert(), {"x": normal(1, 8, 8, 3)}, tolerance=1e-2, transposes=1)


def case_sparse(folder):
    scattered = normal(1, 1, 16, 24) * (normal(1, 1, 16, 24) > 1)
    in_blocks = normal(24, 8) * np.repeat(normal(6, 8) > 1, 4, 0)
    inputs = {"x": normal(1, 2, 2, 16)}
    converter = converter_for(
        trace(lambda x: tf.reshape(tf.nn.conv2d(x, scattered, 1, "SAME"), [4, 24]) @ in_blocks, inputs)
    )
    converter.optimizations = [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]
    content = converter.convert()
    tensors = flatbuffer_utils.read_model_from_bytearray(content).subgraphs[0].tensors
    assert sum(tensor.sparsity is not None for tensor in tensors) == 2
    save_tflite_bytes(folder, content, inputs)


def case_recurrent(folder):
    """Keras 2's LSTM becomes one operator, which clips its cell at 10. Other layers become loops."""
    for name, package in (("fused", tf_keras), ("loops", keras)):
        layers = package.layers
        rising = layers.LSTM(
            4, return_sequences=True, bias_initializer=package.initializers.Constant(3.0), unit_forget_bias=False
        )
        model = package.Sequential([package.Input([24, 3], 2), rising, layers.GRU(3, return_sequences=True)])
        inputs = {"x": 3 * normal(2, 24, 3)}
        save_tflite_bytes(
            folder / name, converter_for(trace(lambda x, model=model: model(x), inputs)).convert(), inputs
        )


def made(kind, **fields):
    entry = kind()
    vars(entry).update(fields)
    return entry


def tensor_type(dtype):
    return getattr(schema.TensorType, np.dtype(dtype).name.upper())


def one_operator(code, inputs, constants, outputs, variables=(), **fields):
    """Its operands are the inputs, the constants, and variables of these shapes. `outputs` have a type and a shape."""
    arrays = {**inputs, **constants}
    buffers = [made(schema.BufferT, data=np.frombuffer(x.tobytes(), np.uint8)) for x in constants.values()]
    tensors = [
        made(
            schema.TensorT, name=key, type=tensor_type(x.dtype), shape=list(x.shape), buffer=max(i + 1 - len(inputs), 0)
        )
        for i, (key, x) in enumerate(arrays.items())
    ]
    tensors += [
        made(schema.TensorT, name=f"state{i}", shape=shape, isVariable=True) for i, shape in enumerate(variables)
    ]
    operands, results = list(range(len(tensors))), list(range(len(tensors), len(tensors) + len(outputs)))
    tensors += [
        made(schema.TensorT, name=f"y{i}", type=tensor_type(dtype), shape=shape)
        for i, (dtype, shape) in enumerate(outputs)
    ]
    step = made(schema.OperatorT, inputs=operands, outputs=results, **fields)
    graph = made(schema.SubGraphT, tensors=tensors, inputs=list(range(len(inputs))), outputs=results, operators=[step])
    model = made(
        schema.ModelT, version=3, operatorCodes=[code], subgraphs=[graph], buffers=[schema.BufferT(), *buffers]
    )
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def custom_model(name, options, inputs, constants, output_count):
    """One custom operator, which no converter in TensorFlow's package writes."""
    code = made(schema.OperatorCodeT, builtinCode=32, deprecatedBuiltinCode=32, customCode=name)
    return one_operator(code, inputs, constants, [(np.float32, [])] * output_count, customOptions=list(options))


def case_rare_operators(folder):
    """Built-in operators that the converter seldom writes, or rewrites as others."""

    def save(name, inputs, constants=(), outputs=((np.float32, []),), variables=(), options=None, **settings):
        number = getattr(schema.BuiltinOperator, name)
        version = 2 if name in ("BROADCAST_TO", "FAKE_QUANT") else 1
        code = made(schema.OperatorCodeT, builtinCode=number, deprecatedBuiltinCode=min(number, 127), version=version)
        fields = {}
        if options:
            fields["builtinOptionsType"] = getattr(schema.BuiltinOptions, options)
            fields["builtinOptions"] = made(getattr(schema, f"{options}T"), **settings)
        inputs = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs)}
        constants = {f"c{i}": np.asarray(x) for i, x in enumerate(constants)}
        save_tflite_bytes(folder / name, one_operator(code, inputs, constants, outputs, variables, **fields), inputs)

    x, n, f = 3 * normal(2, 1, 5), np.int32, np.float32
    for name in ("HARD_SWISH", "RELU_0_TO_1", "ZEROS_LIKE"):
        save(name, [x])
    save("RANK", [x], outputs=[(n, [])])
    save("NOT_EQUAL", [n([1, 2, 3]), n([2])], outputs=[(bool, [])])
    save("LOGICAL_NOT", [x > 0], outputs=[(bool, [])])
    save("BITWISE_XOR", [n([12, -7]), n([10, 3])], outputs=[(n, [])])
    save("SQUEEZE", [x], options="SqueezeOptions", squeezeDims=[-2])
    save("BROADCAST_TO", [x], [n([3, 2, 4, 5])])
    save("BROADCAST_ARGS", [n([2, 1, 5]), n([4, 1])], outputs=[(n, [])])
    save("EMBEDDING_LOOKUP", [n([3, 0, 3])], [normal(4, 6)])
    save("DYNAMIC_UPDATE_SLICE", [normal(4, 5, 3), normal(2, 3, 3), n([1, 4, 0])])
    save("SPARSE_TO_DENSE", [n([[0, 1], [2, 3]])], [n([3, 4]), f([5, 6]), f(-1)], options="SparseToDenseOptions")
    save("FAKE_QUANT", [x], options="FakeQuantOptions", min=-1.3, max=2.5, numBits=5)
    window = {"strideW": 2, "strideH": 1, "filterWidth": 3, "filterHeight": 2}
    save("L2_POOL_2D", [normal(1, 5, 6, 2)], options="Pool2DOptions", **window)
    save(
        "UNIDIRECTIONAL_SEQUENCE_RNN",
        [normal(5, 2, 3)],
        [normal(4, 3), 0.5 * normal(4, 4), normal(4)],
        variables=[[2, 4]],
        options="SequenceRNNOptions",
        timeMajor=True,
        fusedActivationFunction=schema.ActivationFunctionType.TANH,
    )
    corners = normal(12, 2)
    found = [np.concatenate([corners, corners + 1.5], 1), normal(12)]
    limits = [n(9), f(0.3), f(-0.5)]
    save("NON_MAX_SUPPRESSION_V4", found, limits, [(n, []), (n, [])])
    save("NON_MAX_SUPPRESSION_V5", found, [*limits, f(0)], [(n, []), (f, []), (n, [])])


def case_detection(folder):
    inputs = {"offsets": normal(1, 40, 4), "scores": normal(1, 40, 4)}
    anchors = {"anchors": np.concatenate([0.5 + 0.2 * normal(40, 2), np.full((40, 2), 0.3, np.float32)], 1)}
    options = {"max_detections": 10, "max_classes_per_detection": 1, "detections_per_class": 4, "num_classes": 3}
    options |= {
        "nms_score_threshold": 0.3,
        "nms_iou_threshold": 0.4,
        "y_scale": 10.0,
        "x_scale": 9.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
    }
    for name in ("fast", "regular"):
        packed = flatbuffers.flexbuffers.Dumps({**options, "use_regular_nms": name == "regular"})
        save_tflite_bytes(
            folder / name, custom_model("TFLite_Detection_PostProcess", packed, inputs, anchors, 4), inputs
        )


def case_mediapipe(folder):
    """TFLite lacks this operator, so TensorFlow's transposed convolution gives the values."""
    x, kernel, bias = normal(1, 4, 5, 3), normal(2, 3, 3, 3), normal(2)
    content = custom_model(
        "Convolution2DTransposeBias", np.int32([1, 2, 2]).tobytes(), {"x": x}, {"kernel": kernel, "bias": bias}, 1
    )
    y = tf.nn.conv2d_transpose(x, kernel.transpose(1, 2, 0, 3), [1, 8, 10, 2], 2, "SAME") + bias
    start(folder, "model.tflite", {"x": x}, {"y0": y}).write_bytes(content)


def case_tflite_signature(folder):
    inputs = {"x": normal(2, 3)}
    traced = trace(lambda x: {"doubled": 2 * x}, inputs, (0,))
    save_tflite_bytes(folder, tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module()).convert(), inputs)
