"""Writes darknet.zip. Its argument is the path of libdarknet.so (Debian: darknet)."""

import ctypes
import sys
from pathlib import Path

import numpy as np
from recording import RANDOM, finish_case, new_case, normal, recording

FLOATS = ctypes.POINTER(ctypes.c_float)


def predict(library, cfg, picture, count):
    """Gives the last layer's values. Darknet itself tells how many weights it takes, by saving them."""
    weights = cfg.with_suffix(".weights")
    library.load_network.restype = ctypes.c_void_p
    library.network_predict.restype = FLOATS
    library.save_weights(ctypes.c_void_p(library.load_network(bytes(cfg), None, 0)), bytes(weights))
    saved = weights.read_bytes()
    numbers = np.frombuffer(saved, np.float32, offset=20).copy()
    # Biases, means and variances start as zero, and scales as one.
    is_plain = (numbers == 0) | (numbers == 1)
    numbers[is_plain] += RANDOM.uniform(0.2, 0.8, is_plain.sum())
    weights.write_bytes(saved[:20] + numbers.tobytes())
    net = ctypes.c_void_p(library.load_network(bytes(cfg), bytes(weights), 0))
    return np.ctypeslib.as_array(library.network_predict(net, picture.ctypes.data_as(FLOATS)), (count,)).copy()


def record(library, name, sections, output, shape):
    cfg = new_case(name) / "net.cfg"
    cfg.write_text("\n".join(f"[net] batch=1 width=8 height=6 channels=4 {sections}".split()) + "\n")
    picture = normal(1, 4, 6, 8) * 2
    finish_case(cfg, {"input": picture}, {output: predict(library, cfg, picture, int(np.prod(shape))).reshape(shape)})


def conv(filters, size=1, rest="activation=linear"):
    return f"[convolutional] filters={filters} size={size} pad=1 {rest} "


ACTIVATIONS = ["logistic", "loggy", "relu", "elu", "selu", "relie", "ramp", "tanh", "plse", "leaky", "hardtan", "lhtan"]
CASES = {
    "activations": (
        conv(1)
        + "".join(f"[route] layers=0 [activation] activation={name} " for name in ACTIVATIONS)
        + "[route] layers="
        + ",".join(str(2 * index + 2) for index in range(len(ACTIVATIONS))),
        "route_25",
        (1, 12, 6, 8),
    ),
    "xnor": (
        conv(5, 3, "xnor=1 activation=linear") + conv(3, 3, "xnor=1 batch_normalize=1 activation=leaky"),
        "conv_1",
        (1, 3, 6, 8),
    ),
    "shortcuts": (
        conv(3)
        + conv(6, 3, "stride=2 groups=3 activation=leaky")
        + "[shortcut] from=0 activation=leaky "
        + conv(2)
        + "[shortcut] from=-2 "
        + conv(2)
        + "[shortcut] from=-2 alpha=0.5 beta=2 [upsample] stride=3 scale=2",
        "upsample_7",
        (1, 2, 9, 12),
    ),
    "pools": (
        "[maxpool] size=2 stride=1 [maxpool] size=3 stride=2 padding=0 [maxpool] size=2 stride=2",
        "maxpool_2",
        (1, 4, 1, 2),
    ),
    "reorg": (conv(8) + "[reorg] stride=2", "reorg_1", (1, 32, 3, 4)),
    "reorg-reverse": (conv(8) + "[reorg] stride=2 reverse=1", "reorg_1", (1, 2, 12, 16)),
    "classifier": (conv(6, 3) + "[avgpool] [softmax] groups=2 temperature=2 [cost] type=sse", "softmax_2", (1, 6)),
    "connected": (
        "[crop] crop_width=5 crop_height=4 [connected] output=5 batch_normalize=1 activation=relu [dropout] "
        "[connected] output=3 activation=linear",
        "connected_3",
        (1, 3),
    ),
    "yolo-v1": (
        # Darknet gives a local layer too little room to work in, unless a convolution needs more.
        conv(1, 5) + "[local] filters=2 size=3 stride=2 pad=1 activation=leaky [connected] output=28 activation=linear "
        "[detection] classes=2 coords=4 side=2 num=1 softmax=0",
        "detection_3",
        (1, 28),
    ),
    "l2norm": (conv(3) + "[l2norm] [logistic]", "logistic_2", (1, 3, 6, 8)),
}

if __name__ == "__main__":
    darknet = ctypes.CDLL(str(Path(sys.argv[1]).resolve()))
    with recording("darknet"):
        for case_name, case in CASES.items():
            record(darknet, case_name, *case)
