"""Models of Keras's layers. Each is written by Keras 2 and by Keras 3."""

import functools

import h5py
import keras as keras3
import numpy as np
import tensorflow as tf
import tf_keras as keras2
from saving import RANDOM, normal, randomise, save_keras, start


def in_both_versions(case):
    @functools.wraps(case)
    def run(folder):
        case(folder / "keras2", keras2, keras2.layers)
        case(folder / "keras3", keras3, keras3.layers)

    return run


def save(folder, keras, function, inputs, formats="h5 keras", **settings):
    """`function` takes the inputs in order, and gives a list."""
    ports = [keras.Input(x.shape[1:], dtype=x.dtype.name, name=f"x{i}") for i, x in enumerate(inputs)]
    model = keras.Model(ports if len(ports) > 1 else ports[0], function(*ports))
    randomise(model)
    save_keras(folder, model, inputs, formats, **settings)
    return model


@in_both_versions
def case_basic_layers(folder, keras, layers):
    activations = "elu exponential gelu hard_sigmoid mish relu selu sigmoid softmax softplus softsign swish tanh"
    merges = (layers.Add, layers.Subtract, layers.Multiply, layers.Average, layers.Maximum, layers.Minimum)

    def function(x, y, row):
        return [
            *(layers.Activation(name)(x) for name in activations.split()),
            *(merge()([x, y]) for merge in merges),
            layers.Multiply()([x, row]),
            layers.Concatenate(1)([x, y]),
            layers.Dot((2, 2), normalize=True)([x, y]),
            layers.Dot(-1)([row, row]),
            layers.Dense(3, "relu", use_bias=False)(x),
            layers.EinsumDense("abc,cde->abde", (None, 2, 3), "tanh", "e")(x),
            layers.EinsumDense("...c,cd->...d", 5, bias_axes="d")(x),
            layers.ReLU(1.5, 0.1, 0.3)(x),
            layers.ReLU(np.inf, name="NaN_or_Infinity")(x),
            layers.LeakyReLU()(x),
            layers.ELU(0.5)(x),
            layers.PReLU(shared_axes=[1])(x),
            layers.Softmax([1, 2])(x),
            layers.Reshape((-1, 3))(layers.Permute((2, 1))(layers.Dropout(0.5)(x))),
            layers.RepeatVector(3)(layers.Flatten("channels_first")(x)),
            layers.BatchNormalization(1, scale=False)(x),
            layers.LayerNormalization([1, 2], center=False)(x),
            layers.GroupNormalization(3)(x),
            layers.UnitNormalization()(x),
            layers.Normalization(mean=list(range(6)), variance=[2] * 6)(x),
            layers.Normalization(1)(x),
            layers.Rescaling(0.5, -1)(x),
        ]

    save(folder, keras, function, [normal(2, 4, 6), normal(2, 4, 6), normal(2, 6)])


@in_both_versions
def case_picture_layers(folder, keras, layers):
    def function(line, x, cube):
        return [
            layers.Conv1D(3, 3, padding="causal", dilation_rate=2)(line),
            layers.SeparableConv1D(3, 2, 2, "same")(line),
            layers.DepthwiseConv1D(3, depth_multiplier=2)(line),
            layers.Conv1DTranspose(3, 2, 3)(line),
            layers.Cropping1D((1, 0))(layers.ZeroPadding1D((2, 1))(layers.UpSampling1D(3)(line))),
            layers.AveragePooling1D(3, 2, "same")(line),
            layers.Conv2D(6, (3, 2), (2, 3), "same", activation="relu")(x),
            layers.SeparableConv2D(5, 3, depth_multiplier=2, dilation_rate=2, padding="same")(x),
            layers.DepthwiseConv2D(3, 2, use_bias=False)(x),
            layers.Conv2DTranspose(3, (3, 4), 2, "same")(x),
            layers.Conv2DTranspose(3, 3, 2, output_padding=1)(x),
            layers.Conv2DTranspose(3, 3, 2, "same", output_padding=0)(x),
            layers.MaxPooling2D(3, 2, "same")(x),
            layers.GlobalMaxPooling2D("channels_first", keepdims=True)(x),
            layers.Cropping2D(((1, 2), (0, 1)))(layers.ZeroPadding2D((1, 2))(x)),
            *(layers.UpSampling2D((2, 3), interpolation=way)(x) for way in ("nearest", "bilinear", "bicubic")),
            layers.CenterCrop(4, 5)(layers.RandomFlip()(layers.Resizing(9, 6)(x))),
            layers.UpSampling3D((1, 2, 2))(layers.MaxPooling3D()(layers.Conv3D(3, 2, padding="same")(cube))),
            layers.GlobalAveragePooling3D()(layers.Conv3DTranspose(2, 2, 2)(cube)),
        ]

    save(folder, keras, function, [normal(2, 7, 4), normal(2, 7, 8, 4), normal(2, 3, 4, 5, 2)], "keras")


@in_both_versions
def case_recurrent_layers(folder, keras, layers):
    def function(x, film):
        steps, *states = layers.LSTM(4, return_sequences=True, return_state=True)(x)
        both = layers.Bidirectional(layers.GRU(3, return_sequences=True, return_state=True), "ave", name="both")(steps)
        return [
            layers.LSTM(4, go_backwards=True, return_sequences=True)(x, initial_state=states),
            *both,
            layers.Bidirectional(layers.LSTM(2, recurrent_activation="hard_sigmoid", use_bias=False))(x),
            layers.GRU(3, reset_after=False)(x),
            layers.GRU(3, "softsign", reset_after=False, go_backwards=True, return_sequences=True)(x),
            layers.RNN(layers.SimpleRNNCell(3, "relu"))(x),
            layers.TimeDistributed(layers.Conv2D(2, 2))(film),
            layers.ConvLSTM2D(2, 3, return_sequences=True)(film),
        ]

    save(folder, keras, function, [normal(2, 5, 3), normal(2, 3, 5, 5, 2)])


@in_both_versions
def case_recurrent_exports(folder, keras, layers):
    def function(x):
        steps = layers.LSTM(4, return_sequences=True, go_backwards=True)(x)
        return [layers.GRU(3)(steps)]

    save(folder, keras, function, [normal(2, 5, 3)], "saved")


@in_both_versions
def case_masks_and_attention(folder, keras, layers):
    def function(ids, x):
        words = layers.Embedding(9, 4, mask_zero=True)(ids)
        both = layers.Bidirectional(layers.LSTM(2, return_sequences=True))(layers.Dense(4)(words))
        masked = layers.Masking(2.0)(x)
        # Keras 3's attention takes the masks off its inputs, so each gets its own.
        own = [layers.Embedding(9, 4, mask_zero=True)(ids) for _ in range(2)]
        return [
            both,
            layers.GlobalAveragePooling1D()(both),
            layers.GRU(3, return_sequences=True)(layers.Add()([words, masked])),
            layers.SimpleRNN(3)(layers.Concatenate()([words, masked])),
            layers.Multiply()([words, masked]),
            layers.Maximum()([words, masked]),
            layers.MultiHeadAttention(2, 3)(own[0], layers.Masking(2.0)(x)),
            layers.MultiHeadAttention(2, 3, 5, use_bias=False)(x, x, use_causal_mask=True),
            *layers.MultiHeadAttention(2, 3, output_shape=6)(x, value=own[1], return_attention_scores=True),
            layers.Attention(use_scale=True)([words, masked]),
            layers.AdditiveAttention()([x, x]),
        ]

    x = normal(2, 5, 4)
    x[:, 3] = 2
    save(folder, keras, function, [np.array([[3, 0, 8, 1, 0], [0, 2, 5, 7, 4]], np.int32), x])


@in_both_versions
def case_nested_models(folder, keras, layers):
    def block(name):
        a, b = keras.Input([4]), keras.Input([4])
        frozen = layers.Dense(4, trainable=False)(layers.BatchNormalization()(a))
        return keras.Model([a, b], [layers.Dense(4)(frozen), inside(b)], name=name)

    def function(x, steps):
        tower = keras.Sequential([keras.Input([4]), layers.BatchNormalization(), layers.Dense(4)], name="tower")
        inner = block("inner")
        first, second = inner([tower(x), shared(x)])
        each = keras.Sequential([keras.Input([4]), layers.Dense(4), layers.BatchNormalization()], name="each")
        each.trainable = False
        return [inner([second, first])[1], tower(first), shared(shared(second)), layers.TimeDistributed(each)(steps)]

    shared = inside = layers.Dense(4, "tanh")
    save(
        folder / "shared", keras, function, [normal(2, 4), normal(2, 3, 4)], "keras" if keras is keras2 else "h5 keras"
    )
    # Keras 2 garbles an .h5 file in which two models share a layer.
    inside = layers.Dense(4)
    save(folder / "apart", keras, function, [normal(2, 4), normal(2, 3, 4)], "h5")


def case_operations(folder):
    def with_tensorflow(x):
        halves = tf.split(x, 2, axis=-1)
        return [
            (1 - x) * 2 / (tf.abs(x) + [1.0, 2, 3, 4]),
            tf.nn.relu6(x + 3) ** 2,
            x[:, 1:, None, :, ::-1][:, 0],
            tf.concat([halves[1], tf.nn.softmax(halves[0], axis=1)], 1),
            tf.reduce_mean(x, axis=[1, 2], keepdims=True),
            tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [tf.shape(x)[0], -1]),
            tf.cast(tf.argmax(x, -1), tf.float32),
            tf.pad(x, [[0, 0], [1, 1], [0, 2], [0, 0]], "REFLECT"),
            tf.nn.depth_to_space(tf.image.resize(x, (4, 7)), 2),
            tf.where(x > 0, x, tf.matmul(x, tf.matmul(x, x, transpose_a=True))),
        ]

    def with_ops(x):
        ops = keras3.ops
        parts = ops.split(x, [1, 2], axis=-1)
        return [
            (1 - x) * 2 / (ops.abs(x) + np.float32([1, 2, 3, 4])),
            ops.clip(x, -1, 0.5) ** 2,
            x[:, 1:, None, ..., ::-1][:, 0],
            ops.concatenate([parts[2], ops.softmax(parts[0], axis=1)], -1),
            ops.mean(x, axis=[1, 2], keepdims=True),
            ops.reshape(ops.transpose(x, [0, 2, 1, 3]), [-1, 6]),
            ops.cast(ops.argmax(x, -1), "float32"),
            ops.stack([ops.squeeze(ops.expand_dims(x, 1), 1), ops.gelu(x), ops.leaky_relu(x, 0.1)], 2),
            ops.take(ops.image.resize(x, (4, 7)), [2, 0], axis=2),
            ops.where(x > 0, x, 0.5),
        ]

    save(folder / "keras2", keras2, with_tensorflow, [normal(2, 3, 5, 4)])
    save(folder / "keras3", keras3, with_ops, [normal(2, 3, 5, 4)], "keras")


def small_network(layers, x):
    """Residual, gated and joined branches, a way down and up again, and dense layers behind a Flatten."""
    stem = layers.ReLU(6.0)(layers.BatchNormalization()(layers.Conv2D(8, 3, 2)(layers.ZeroPadding2D(1)(x))))
    y = layers.DepthwiseConv2D(3, padding="same", activation="swish")(stem)
    gate = layers.Dense(8, "sigmoid")(layers.GlobalAveragePooling2D()(y))
    y = layers.Add()([stem, layers.Multiply()([y, layers.Reshape((1, 1, 8))(gate)])])
    low = layers.PReLU(shared_axes=[1, 2])(layers.Conv2D(4, 1)(layers.MaxPooling2D()(y)))
    y = layers.Concatenate()([y, layers.UpSampling2D()(low), layers.Conv2DTranspose(4, 2, 2)(low)])
    flat = layers.Flatten()(layers.AveragePooling2D(2)(y))
    return [layers.Dense(10)(layers.Dense(16, "relu")(flat))]


@in_both_versions
def case_channels_last(folder, keras, layers):
    def along_time(x):
        y = layers.MaxPooling1D()(layers.Conv1D(6, 3, activation="relu")(x))
        y = layers.Conv1D(6, 3, padding="causal", dilation_rate=2)(layers.BatchNormalization()(y))
        return [layers.Dense(3)(layers.Flatten()(y))]

    def autoencoder(x):
        y = layers.Conv2D(4, 3, 2, "same")(layers.Add()([x, layers.Conv2D(3, 3, padding="same")(x)]))
        flat = layers.BatchNormalization()(layers.Flatten()(y))
        code = layers.Dense(4 * 4 * 5, "relu")(layers.Add()([layers.Dense(6)(flat), layers.Dense(6)(flat)]))
        return [layers.Conv2DTranspose(3, 3, 2, "same")(layers.Reshape((4, 4, 5))(code))]

    formats = "h5 saved" if keras is keras2 else "keras json frozen tflite"
    save(folder / "pictures", keras, lambda x: small_network(layers, x), [normal(2, 16, 16, 3)], formats, transposes=1)
    save(folder / "time", keras, along_time, [normal(2, 12, 4)], formats, transposes=1)
    save(folder / "autoencoder", keras, autoencoder, [normal(2, 8, 8, 3)], formats.split()[0], transposes=2)


@in_both_versions
def case_sequential(folder, keras, layers):
    model = keras.Sequential([keras.Input([4], name="x"), layers.Dense(3, name="first"), layers.Dense(2, name="last")])
    randomise(model)
    save_keras(folder, model, [normal(2, 4)], "h5 keras json")


def case_repacked(folder):
    """One model in the other forms that HDF5 has for groups, attributes and arrays."""
    layers = [keras2.layers.Dense(3 + index % 2) for index in range(9)]
    model = keras2.Sequential([keras2.Input([400], name="x"), *layers])
    randomise(model)
    x = normal(2, 400)
    save_keras(folder, model, [x], "h5")
    latest = {"libver": "latest"}
    filtered = {"compression": "gzip", "shuffle": True, "fletcher32": True}
    forms = {
        "filtered": ({"userblock_size": 1024}, lambda shape: {"chunks": (2,) * len(shape), **filtered}),
        "big_endian": ({"track_order": True}, lambda shape: {"dtype": ">f8"}),
        "growing": ({}, lambda shape: {"maxshape": (None,) * len(shape)}),
        "latest": (latest, lambda shape: {"chunks": (1,) * len(shape)}),
        "latest_filtered": (latest, lambda shape: {"chunks": (3,) * len(shape), **filtered}),
        "latest_whole": (latest, lambda shape: {"chunks": shape, "compression": "gzip"}),
    }

    def copy(source, target, storage):
        for name, value in source.attrs.items():
            is_fixed = name == "model_config"
            target.attrs[name] = np.bytes_(value) if is_fixed else value
        for name, item in source.items():
            if isinstance(item, h5py.Group):
                copy(item, target.create_group(name), storage)
            else:
                target.create_dataset(name, data=item[()], **storage(item.shape))

    for name, (settings, storage) in forms.items():
        path = start(folder / name, "model.h5", {"x": x}, {layers[-1].name: model(x)})
        with h5py.File(folder / "h5/model.h5") as source, h5py.File(path, "w", **settings) as target:
            copy(source, target, storage)
            # So many that their trees and heaps have several levels.
            for index in range(2000 if name == "latest" else 9):
                target.attrs[f"filler {index}"] = np.zeros(40)
                target[f"filler {index}"] = h5py.SoftLink("/model_weights")


@in_both_versions
def case_exported(folder, keras, layers):
    """As users export a SavedModel. It is the way out for Python code in a model."""
    x = keras.Input([6, 6, 4], name="x")
    y = layers.Dropout(0.5)(layers.LayerNormalization()(layers.Conv2D(4, 3, groups=2)(x)))
    y = layers.BatchNormalization()(layers.Conv2D(4, 1)(layers.Dense(4, "gelu")(layers.Lambda(lambda t: t * t)(y))))
    model = keras.Model(x, layers.Dense(3, name="y")(layers.Flatten()(y)))
    randomise(model)
    given = normal(2, 6, 6, 4)
    path = start(folder, "saved", {"x": given}, {"y" if keras is keras2 else "output_0": model(given)}, transposes=1)
    (model.save if keras is keras2 else model.export)(str(path))


@in_both_versions
def case_stateful(folder, keras, layers):
    """The outputs are those of a second call."""
    model = keras.Sequential([keras.Input([3, 2], 1, name="x"), layers.LSTM(4, stateful=True, name="y")])
    x = normal(1, 3, 2)
    path = start(folder, "model.keras", {"x": x}, {"y": model(x)}, second=np.asarray(model(x)).tolist())
    model.save(path)


def case_refused(folder):
    class Doubling(keras3.layers.Layer):
        def call(self, x):
            return 2 * x

    class Subclassed(keras3.Model):
        def call(self, x):
            return x

    folder.mkdir(parents=True)
    layers = keras3.layers
    own = [layers.Dense(2, name="kept"), layers.Lambda(lambda x: x + 1, name="plus"), Doubling(name="twice")]
    for suffix in ("keras", "h5"):
        keras3.Sequential([keras3.Input([4], name="x"), *own]).save(folder / f"python.{suffix}")
    subclassed = Subclassed()
    subclassed(normal(1, 2))
    subclassed.save(folder / "subclassed.keras")

    # Weights that lie in another file, as a link and as raw storage.
    model = keras3.Sequential([keras3.Input([4]), layers.Dense(2, use_bias=False)])
    model.save_weights(folder / "other.weights.h5")
    (folder / "plain.json").write_text(model.to_json())
    kernel = "layers/dense/vars/0"
    with h5py.File(folder / "link.h5", "w") as file:
        file[kernel] = h5py.ExternalLink(folder / "other.weights.h5", kernel)
    with h5py.File(folder / "storage.h5", "w") as file:
        file.create_dataset(kernel, (4, 2), "f4", external=[(folder / "plain.json", 0, 32)])


def save_application(folder, name, formats, **options):
    """Keras 2's is taken if only it has the name, or with a 2 in front, as in 2ResNet50."""
    keras = keras3 if hasattr(keras3.applications, name) else keras2
    size = 80 if "ception" in name else 64
    shape = {"input_shape": (size, size, 3), "classes": 10, "classifier_activation": None}
    model = getattr(keras.applications, name.removeprefix("2"))(weights=None, **shape, **options)
    pictures = RANDOM.uniform(0, 255, (6, size, size, 3)).astype(np.float32)
    randomise(model, pictures)
    save_keras(folder, model, [pictures[:2]], formats, tolerance=2e-3, transposes=1)


def case_applications(folder):
    save_application(folder / "mobilenet", "2MobileNet", "h5", alpha=0.25)
    save_application(folder / "mobilenet_v3", "MobileNetV3Small", "keras")
