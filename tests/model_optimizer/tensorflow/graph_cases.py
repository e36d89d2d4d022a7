"""Models of TensorFlow's own ops. Each function is saved in every format that can hold it."""

import numpy as np
import tensorflow as tf
from google.protobuf.text_format import MessageToString
from saving import normal, save_frozen, save_function, save_saved_model, save_tflite, start, trace
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

v1 = tf.compat.v1
raw = tf.raw_ops


def case_arithmetic(folder):
    def common(x, y, n):
        positive = tf.abs(x) + 0.1
        unary = [tf.sin, tf.cos, tf.exp, tf.floor, tf.math.ceil, tf.round, tf.sign, tf.square, tf.tanh, tf.negative]
        unary += [tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.nn.leaky_relu, tf.sigmoid, tf.nn.softplus, tf.nn.silu]
        unary += [tf.nn.gelu, tf.nn.softmax, tf.nn.log_softmax, tf.zeros_like, tf.argmax, tf.argmin, tf.shape]
        binary = [tf.subtract, tf.divide, tf.maximum, tf.minimum, tf.math.squared_difference, tf.equal]
        binary += [tf.math.floordiv, tf.math.floormod, tf.less, tf.less_equal, tf.greater, tf.greater_equal]
        reductions = [tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_prod]
        return [
            *(f(4 * x) for f in unary),
            *(f(positive) for f in (tf.sqrt, tf.math.rsqrt, tf.math.log, tf.math.reciprocal)),
            *(f(x, y) for f in binary),
            *(f(x, [0, -1], keepdims=f is tf.reduce_max) for f in reductions),
            *tf.math.top_k(x, 2),
            tf.pow(positive, y),
            tf.atan2(x, x * y),
            tf.nn.gelu(x, approximate=True),
            tf.add_n([x, positive, x * y]),
            tf.where(tf.logical_or(x > 1, tf.logical_and(y < 0, ~(x < 0))), x, y),
            v1.where(x[:, 0, 0] > 0, x, positive),
            tf.reduce_any(x > 1, 1),
            tf.reduce_all(x > -1, 2),
            tf.clip_by_value(x, -1, 1),
            tf.clip_by_value(x, 0, 1),
            tf.cumsum(x, 1, exclusive=True, reverse=True),
            tf.math.l2_normalize(x, -1),
            tf.matmul(x, positive, adjoint_b=True),
            tf.einsum("abc,adc->adb", x, positive),
            tf.tensordot(x, normal(5, 3), 1),
            tf.cast(3 * x, tf.int32) // n,
            tf.cast(3 * x, tf.int32) % n,
        ]

    def rare(x, y, n):
        small = tf.tanh(x)
        unary = [tf.acos, tf.asin, tf.atan, tf.atanh, tf.asinh, tf.sinh, tf.cosh, tf.tan, tf.math.erf, tf.math.erfc]
        return [
            *(f(small) for f in (*unary, tf.nn.selu, tf.nn.softsign, tf.ones_like, tf.size)),
            *(f(small * scale) for f in (tf.math.log1p, tf.math.expm1) for scale in (1e-6, 0.03, 0.9)),
            *(f(x / tf.nn.relu(y)) for f in (tf.math.is_inf, tf.math.is_finite)),
            tf.math.divide_no_nan(x, tf.nn.relu(y)),
            tf.atan2(x, -tf.nn.relu(y)),
            tf.atan2(-tf.nn.relu(x), -tf.nn.relu(y)),
            tf.truncatediv(tf.cast(3 * x, tf.int32), n),
            tf.truncatemod(tf.cast(3 * x, tf.int32), n),
            tf.bitwise.bitwise_xor(n, tf.bitwise.invert(n) & 5),
            tf.math.reduce_euclidean_norm(x, 1),
            tf.linalg.band_part(x, 1, -1),
            raw.LinSpace(start=x[0, 0, 0], stop=y[1], num=7),
            tf.quantization.fake_quant_with_min_max_args(x, -1.3, 0.9, 4, narrow_range=True),
            tf.quantization.fake_quant_with_min_max_vars_per_channel(x[0], -tf.abs(y), tf.abs(y) + 1),
            *(
                raw.Dequantize(
                    input=np.array([0, 7, 255], tf.quint8.as_numpy_dtype), min_range=-1.3, max_range=2.0, mode=mode
                )
                * y[0]
                for mode in ("MIN_FIRST", "MIN_COMBINED")
            ),
        ]

    inputs = {"x": normal(2, 4, 5), "y": normal(5), "n": np.array([2, -2, 3, -3, 1], np.int32)}
    save_function(folder / "common", common, inputs, (), "saved tflite")
    save_function(folder / "rare", rare, inputs, (), "frozen")


def case_shapes(folder):
    def function(x, indices):
        batch = tf.shape(x)[0]
        return [
            *(x[1:, ::-2], x[..., 1], x[:, None, -1, 1:-1], x[indices[0], :, : indices[1]]),
            *tf.split(x, 3, 2),
            *tf.split(x, [1, -1], 1),
            *tf.unstack(x, axis=1),
            *(tf.pad(x, [[0, 0], [1, 2], [2, 0]], mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")),
            tf.pad(x, [[0, 0], [0, indices[1]], [1, 0]], constant_values=3),
            tf.slice(x, [0, 1, 2], [-1, 2, -1]),
            tf.reshape(x, [batch, -1, 3]),
            tf.squeeze(tf.expand_dims(x * 2, -2), [2]),
            tf.transpose(x, [2, 0, 1]),
            tf.concat([x, x * 2], -1),
            tf.stack([x, x * 2], -2),
            tf.tile(x, [2, 1, 2]),
            tf.fill([batch, 2], x[0, 0, 0]),
            tf.range(1, batch * 3, 2),
            tf.broadcast_to(x[:, :1], [2, batch, 3, 6]),
            tf.reverse(x, [1]),
            tf.reverse_sequence(x, indices + 1, 2, 0),
            tf.gather(x, indices, axis=2),
            tf.gather(x, indices[:, None], batch_dims=1),
            tf.gather_nd(x, [[0, 1], [2, 3]]),
            tf.scatter_nd(indices[:, None], x, [4, 4, 6]),
            tf.one_hot(indices - 1, 4, 2.0, -1.0, axis=0),
            tf.where(x > 1),
            tf.boolean_mask(x, x[:, 0, 0] > 0),
            tf.math.unsorted_segment_sum(x, indices - 1, 3),
            tf.space_to_batch(x, [3], [[1, 1]]),
            tf.batch_to_space(x, [3], [[1, 2]]),
        ]

    def rare(x, indices):
        return [
            tf.roll(x, [1, -2], [1, 2]),
            tf.tensor_scatter_nd_update(x, [[0, 1]], x[1, :1]),
            tf.tensor_scatter_nd_add(x, indices[:, None], x),
            raw.SparseToDense(sparse_indices=[1, 3], output_shape=[5], sparse_values=x[0, 0, :2], default_value=9.0),
            tf.broadcast_dynamic_shape(tf.shape(x[:, :1]), [5, 1]),
            *raw.ListDiff(x=tf.range(5), y=indices),
        ]

    inputs = {"x": normal(3, 4, 6), "indices": np.array([0, 2, 2], np.int32)}
    save_function(folder / "common", function, inputs, (0,), "frozen tflite")
    save_function(folder / "rare", rare, inputs, (0,), "saved")


def case_windows(folder):
    def function(x):
        batch = tf.shape(x)[0]
        cube = tf.reshape(x, [batch, 3, 3, 10, 4])
        return [
            tf.nn.conv2d(x, normal(3, 2, 4, 5), [1, 2, 3, 1], "SAME") + normal(5),
            tf.nn.conv2d(x, normal(2, 3, 4, 5), 1, "SAME", dilations=[3, 2]),
            tf.nn.conv2d(x, normal(3, 3, 4, 5), 2, [[0, 0], [1, 2], [0, 1], [0, 0]]),
            tf.nn.atrous_conv2d(x, normal(3, 3, 4, 5), 2, "SAME"),
            tf.nn.depthwise_conv2d(x, normal(3, 3, 4, 2), [1, 2, 2, 1], "VALID"),
            tf.nn.conv2d_transpose(x, normal(3, 4, 5, 4), [batch, 18, 19, 5], 2, "SAME"),
            tf.nn.conv2d_transpose(x, normal(3, 2, 5, 4), [batch, 20, 20, 5], 2, "VALID"),
            tf.nn.conv3d(cube, normal(2, 2, 3, 4, 3), [1, 1, 2, 3, 1], "SAME"),
            tf.nn.conv3d_transpose(cube, normal(2, 2, 3, 2, 4), [batch, 3, 6, 20, 2], [1, 1, 2, 2, 1], "SAME"),
            tf.nn.max_pool2d(x, [3, 2], 2, "SAME"),
            tf.nn.avg_pool2d(x, [3, 4], [2, 3], "SAME"),
            tf.nn.local_response_normalization(x, 1, 2, 0.3, 0.75),
            tf.nn.depth_to_space(tf.concat([x, -x], 3), 2),
            tf.nn.space_to_depth(x[:, :8], 2),
            v1.nn.fused_batch_norm(x, normal(4), normal(4), normal(4), 1 + normal(4) ** 2, is_training=False)[0],
        ]

    def rare(x):
        cube = tf.reshape(x, [-1, 3, 3, 10, 4])
        return [
            tf.nn.max_pool3d(cube, 2, 2, "SAME"),
            tf.nn.avg_pool3d(cube, 2, 1, "VALID"),
            raw.MaxPoolV2(input=x, ksize=[1, 2, 2, 1], strides=[1, 1, 2, 1], padding="VALID"),
            tf.nn.conv2d(x, normal(3, 3, 2, 6), 1, "SAME"),
            tf.nn.bias_add(x, normal(9), "NCHW"),
            v1.nn.fused_batch_norm(x, normal(4), normal(4))[0],
            tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 3, 1], [1, 1, 2, 1], "SAME"),
            tf.image.extract_patches(x, [1, 3, 3, 1], [1, 3, 3, 1], [1, 1, 1, 1], "VALID"),
        ]

    save_function(folder / "common", function, {"x": normal(2, 9, 10, 4)}, (0,), "frozen tflite")
    save_function(folder / "rare", rare, {"x": normal(2, 9, 10, 4)}, (0,), "frozen")


def case_dilated_stack(folder):
    """TensorFlow writes each of these between a SpaceToBatchND and a BatchToSpaceND."""

    def function(x):
        x = tf.nn.relu(tf.nn.atrous_conv2d(x, normal(3, 3, 4, 4), 2, "SAME"))
        return [tf.nn.depthwise_conv2d(x, normal(3, 3, 4, 1), [1, 1, 1, 1], "SAME", dilations=[3, 2])]

    save_function(folder, function, {"x": normal(2, 11, 10, 4)}, (0, 1, 2), "frozen", transposes=2)


def case_resampling(folder):
    modes = [{}, {"align_corners": True}, {"half_pixel_centers": True}]

    def resizes(*ops):
        sizes = ([21, 20], [6, 6], [1, 46])
        return lambda x: [op(images=x, size=size, **mode) for op in ops for size in sizes for mode in modes]

    def crops(x):
        boxes = [[0.1, 0.2, 0.8, 0.9], [-0.3, 0.5, 0.6, 1.4], [0.93, 0.9, 0.2, 0.1], [0, 0, 1, 1]]
        return [
            tf.image.crop_and_resize(x, boxes, [0, 1, 1, 0], size, method, 7)
            for size, method in (([4, 5], "bilinear"), ([1, 3], "bilinear"), ([5, 4], "nearest"))
        ]

    inputs = {"x": normal(2, 7, 20, 3)}
    save_function(
        folder / "resize", resizes(raw.ResizeBilinear, raw.ResizeNearestNeighbor), inputs, (), "frozen tflite"
    )
    save_function(folder / "cubic", resizes(raw.ResizeBicubic), inputs, (0, 1, 2), "frozen")
    save_function(folder / "crop", crops, inputs, (0, 1, 2), "frozen")


def case_suppression(folder):
    def function(boxes, scores):
        one = (boxes[0, :, 0], scores[0, :, 0])
        return [
            tf.image.non_max_suppression(*one, 8, 0.3, 0.1),
            *tf.image.non_max_suppression_with_scores(*one, 8, 0.3),
            *raw.NonMaxSuppressionV4(
                boxes=one[0],
                scores=one[1],
                max_output_size=25,
                iou_threshold=0.2,
                score_threshold=0,
                pad_to_max_output_size=True,
            ),
            *tf.image.combined_non_max_suppression(boxes, scores, 4, 10, 0.3, 0.5),
            *tf.image.combined_non_max_suppression(boxes[:, :, :1], scores, 3, 20, 0.3, 1.2, True, False),
        ]

    corners = 0.5 + 0.2 * normal(2, 30, 3, 2)
    inputs = {"boxes": np.concatenate([corners, corners + 0.4], 3), "scores": normal(2, 30, 3)}
    save_function(folder, function, inputs, (0, 1), "saved")


def branches_and_loops(x, n):
    weights = normal(4, 4)
    chosen = tf.cond(n > 2, lambda: tf.cond(x[0, 0] > 0, lambda: x + 1, lambda: x @ weights), lambda: x[:1])

    def step(i, y):
        return i + 1, tf.cond(i % 2 < 1, lambda: tf.tanh(y @ weights), lambda: y * 2)

    def nest(i, y):
        return i + 1, tf.while_loop(lambda j, _: j < i, step, [0, y])[1] + x

    def grow(rows):
        return [tf.concat([rows, rows[-1:] * 2], 0)]

    grown = tf.while_loop(lambda rows: tf.shape(rows)[0] < 6, grow, [x], [tf.TensorShape([None, 4])])
    return [chosen, tf.while_loop(lambda i, _: i < n, nest, [0, x])[1], *tf.nest.flatten(grown)]


def lists(x, n):
    def sums(i, array):
        return i + 1, array.write(i, array.read(i - 1) + x[0])

    def backwards(i, array):
        return i + 1, array.write(n - 1 - i, x * tf.cast(i, tf.float32))

    def ragged(i, array):
        return i + 1, array.write(i, x[: i + 1] + 1)

    def filled(body, first, array):
        return tf.while_loop(lambda i, _: i < n, body, [first, array])[1]

    growing = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, 4])
    return [
        tf.map_fn(lambda row: row * row[0], x),
        tf.scan(lambda total, row: tf.tanh(total + row), x, reverse=True),
        filled(sums, 1, tf.TensorArray(tf.float32, n, clear_after_read=False).write(0, x[1])).stack(),
        filled(backwards, 0, tf.TensorArray(tf.float32, n)).gather([0, 2]),
        filled(ragged, 0, growing).concat(),
        tf.TensorArray(tf.float32, 2).write(0, x).write(1, -x).concat(),
        tf.TensorArray(tf.float32, 0, dynamic_size=True).unstack(x).write(3, x[0]).size(),
    ]


FLOW_INPUTS = {"x": np.abs(normal(3, 4)) * np.float32([-1, 1, 1, -1]), "n": np.array(3, np.int32)}


def case_control_flow(folder):
    def function(x, n):
        cases = [lambda: x, lambda: x * 2, lambda: x * 3]
        results = [*branches_and_loops(x, n), *lists(x, n), tf.switch_case(n - 2, cases), tf.switch_case(n, cases)]
        return {f"y{i:02}": y for i, y in enumerate(results)}

    save_saved_model(folder / "saved", trace(function, FLOW_INPUTS, (0,)), FLOW_INPUTS)
    traced = trace(branches_and_loops, FLOW_INPUTS, (0,))
    save_frozen(folder / "functions", traced, FLOW_INPUTS, lower=False, text=True)
    save_frozen(folder / "lowered", traced, FLOW_INPUTS)
    save_tflite(folder / "tflite", traced, FLOW_INPUTS)


def case_pushed_lists_in_a_saved_model_as_text(folder):
    def push(i, items):
        return i + 1, raw.TensorListPushBack(input_handle=items, tensor=FLOW_INPUTS["x"] * tf.cast(i, tf.float32))

    def stacked(items):
        return raw.TensorListStack(input_handle=items, element_shape=[3, 4], element_dtype=tf.float32)

    def function(x, n):
        empty = raw.EmptyTensorList(element_shape=[3, 4], max_num_elements=-1, element_dtype=tf.float32)
        two = raw.TensorListPushBack(
            input_handle=raw.TensorListPushBack(input_handle=empty, tensor=x), tensor=scale * x
        )
        rest, last = raw.TensorListPopBack(input_handle=two, element_shape=[3, 4], element_dtype=tf.float32)
        looped = [tf.while_loop(lambda i, _: i < n, push, [0, first])[1] for first in (empty, two)]
        return {"last": last} | {f"y{i}": stacked(items) for i, items in enumerate([two, rest, *looped])}

    owner = tf.Module()
    owner.scale = scale = tf.Variable(normal(4))
    save_saved_model(folder, trace(function, FLOW_INPUTS), FLOW_INPUTS, owner)
    binary = folder / "saved/saved_model.pb"
    binary.with_suffix(".pbtxt").write_text(MessageToString(SavedModel.FromString(binary.read_bytes())))
    binary.unlink()


def save_session(folder, inputs, build, **settings):
    """A graph of TensorFlow 1, with its outputs named."""
    v1.disable_control_flow_v2()
    with v1.Session(graph=tf.Graph()) as session:
        ports = {
            name: v1.placeholder(x.dtype, [None, *x.shape[1:]] if x.ndim else [], name) for name, x in inputs.items()
        }
        outputs = {f"y{i}": tf.identity(y, f"y{i}") for i, y in enumerate(build(*ports.values()))}
        session.run(v1.global_variables_initializer())
        results = session.run(outputs, {ports[name]: x for name, x in inputs.items()})
        frozen = v1.graph_util.convert_variables_to_constants(session, session.graph_def, list(outputs))
        start(folder / "frozen", "model.pb", inputs, results, **settings).write_bytes(frozen.SerializeToString())
        if v1.global_variables():
            v1.saved_model.simple_save(
                session, str(start(folder / "saved", "saved", inputs, results, **settings)), ports, outputs
            )
    v1.enable_control_flow_v2()


def case_first_version(folder):
    def with_variables(x):
        old = v1.Variable(normal(4, 5), name="old", use_resource=False)
        new = v1.Variable(normal(5), name="new", use_resource=True)
        y = x @ old + new
        training = v1.placeholder_with_default(False, [], "training")
        return [tf.cond(training, lambda: tf.nn.dropout(y, 0.5), lambda: tf.identity(y))]

    save_session(folder / "flow", FLOW_INPUTS, lambda x, n: branches_and_loops(x, n) + lists(x, n))
    save_session(folder / "variables", {"x": normal(3, 4)}, with_variables)


def case_signatures(folder):
    """Two signatures over the same variables, of which neither is the default."""
    owner = tf.Module()
    owner.table = tf.Variable(normal(7, 3))
    owner.scale = tf.Variable(np.float64(2))
    owner.calls = tf.Variable(0)
    inputs = {"ids": np.array([1, 6], np.int32)}
    look_up = trace(lambda ids: {"rows": tf.cast(tf.gather(owner.table, ids), tf.float64) * owner.scale}, inputs)
    count = trace(lambda ids: {"calls": owner.calls.assign_add(ids[0])}, inputs)
    outputs = {"look_up/rows": look_up(inputs["ids"])["rows"]}
    path = start(folder, "saved", inputs, outputs, options=["--output", "look_up/rows"])
    tf.saved_model.save(owner, path, signatures={"look_up": look_up, "count": count})
