"""Trains the demo's model on Fashion-MNIST, and writes it with its labels and test pictures."""

import argparse
import gzip
import os
from collections import OrderedDict
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from PIL import Image
from torch import nn

LABELS = ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle-boot"]
SIDE = 28
PIXEL_MEAN = 73.0
PIXEL_DEVIATION = 90.0
BATCH = 128

Bytes: TypeAlias = NDArray[np.uint8]


class LocalResponseNorm(nn.Module):
    """ONNX's LRN. The window's sum is a 1 x 1 convolution, which trains much faster than torch's own layer."""

    # AlexNet's alpha of 1e-4 would leave activations of this size almost unchanged.
    size, alpha, beta, bias = 5, 1.5, 0.75, 2.0

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        channels = torch.arange(x.shape[1])
        window = (channels[:, None] - channels).abs() <= self.size // 2
        weights = window[:, :, None, None] * (self.alpha / self.size)
        scale = torch.conv2d(x * x, weights, torch.full(channels.shape, self.bias))
        return x * torch.exp(-self.beta * torch.log(scale))


def build_network() -> nn.Sequential:
    """AlexNet's five convolutions and three fully connected layers, narrowed."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    convolutions = [(1, 16, 5), (16, 32, 3), (32, 48, 3), (48, 48, 3), (48, 48, 3)]
    for number, (inputs, outputs, kernel) in enumerate(convolutions, start=1):
        layers[f"conv{number}"] = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
        layers[f"relu{number}"] = nn.ReLU()
        if number in (1, 2):
            layers[f"norm{number}"] = LocalResponseNorm()
        if number in (1, 2, 5):
            layers[f"pool{number}"] = nn.MaxPool2d(3, stride=2, padding=1)
    layers["flatten"] = nn.Flatten()
    layers.update(fc6=nn.Linear(48 * 4 * 4, 128), relu6=nn.ReLU(), fc7=nn.Linear(128, 64), relu7=nn.ReLU())
    layers["fc8"] = nn.Linear(64, len(LABELS))
    for layer in layers.values():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(layers)


def read_split(folder: Path, split: str) -> tuple[Bytes, Bytes]:
    """The pictures, as [count, 1, 28, 28], and their classes."""

    def read(name: str, header_size: int) -> Bytes:
        data = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header_size)

    return read("images-idx3", 16).reshape(-1, 1, SIDE, SIDE), read("labels-idx1", 8)


def train(network: nn.Module, pictures: Bytes, classes: Bytes, epochs: int) -> None:
    inputs = (torch.tensor(pictures) - PIXEL_MEAN) / PIXEL_DEVIATION
    targets = torch.tensor(classes).long()
    nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    steps = len(inputs) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=3e-3, total_steps=epochs * steps, pct_start=0.2)
    for epoch in range(epochs):
        total = 0.0
        for rows in torch.randperm(len(inputs))[: steps * BATCH].view(steps, BATCH):
            loss = nn.functional.cross_entropy(network(inputs[rows]), targets[rows])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
            total += loss.item()
        print(f"epoch {epoch + 1} of {epochs}: loss {total / steps:.3f}", flush=True)


def onnx_op(layer: nn.Module) -> tuple[str, dict[str, Any]]:
    """The layer's ONNX op type and attributes."""
    match layer:
        case nn.Conv2d():
            return "Conv", {"kernel_shape": layer.kernel_size, "pads": layer.padding * 2}
        case nn.MaxPool2d(kernel_size=window, stride=stride, padding=pad):
            return "MaxPool", {"kernel_shape": [window] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
        case LocalResponseNorm():
            return "LRN", {"size": layer.size, "alpha": layer.alpha, "beta": layer.beta, "bias": layer.bias}
        case nn.Linear():
            return "Gemm", {"transB": 1}
        case nn.ReLU():
            return "Relu", {}
        case nn.Flatten():
            return "Flatten", {}
    raise TypeError(f"no ONNX op for {layer}")


def to_onnx(network: nn.Module) -> onnx.ModelProto:
    """Written node by node, since PyTorch's exporters would break LRN into pieces."""
    weights = {"pixel_mean": torch.tensor(PIXEL_MEAN), "pixel_deviation": torch.tensor(PIXEL_DEVIATION)}
    weights |= network.state_dict()
    nodes = [
        helper.make_node("Sub", ["image", "pixel_mean"], ["centre"], "centre"),
        helper.make_node("Div", ["centre", "pixel_deviation"], ["scale"], "scale"),
    ]
    for name, layer in network.named_children():
        op_type, attributes = onnx_op(layer)
        inputs = [nodes[-1].output[0], *layer.state_dict(prefix=f"{name}.")]
        nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
    nodes.append(helper.make_node("Softmax", nodes[-1].output, ["probabilities"], "softmax", axis=1))
    graph = helper.make_graph(
        nodes,
        "fashion_alexnet",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 1, SIDE, SIDE])],
        [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, ["batch", len(LABELS)])],
        [numpy_helper.from_array(value.numpy(), name) for name, value in weights.items()],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.checker.check_model(model, full_check=True)
    return model


def classify(model: Path, pictures: Bytes) -> NDArray[np.intp]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import; without it, use is reported to Microsoft.
    import onnxruntime

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    batches = np.array_split(pictures.astype(np.float32), len(pictures) // BATCH)
    return np.concatenate([session.run(None, {"image": batch})[0].argmax(axis=1) for batch in batches])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist", help="the data set's folder")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent, help="where to write")
    parser.add_argument("--epochs", type=int, default=7, help="passes over the training pictures")
    args = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)  # The order of sums, and so the weights, would depend on the number of cores.
    network = build_network()
    train(network, *read_split(args.data, "train"), epochs=args.epochs)

    (args.output / "pictures").mkdir(parents=True, exist_ok=True)
    model = args.output / "fashion_alexnet.onnx"
    onnx.save(to_onnx(network), model)
    (args.output / "labels.txt").write_text("\n".join(LABELS) + "\n")

    pictures, classes = read_split(args.data, "t10k")
    answers = classify(model, pictures)
    print(f"accuracy on {len(classes)} test pictures under ONNX Runtime: {np.mean(answers == classes):.2%}")
    for number, label in enumerate(LABELS):
        first = np.flatnonzero(classes == number)[0]
        Image.fromarray(pictures[first, 0]).save(args.output / "pictures" / f"{label}.png")
        print(f"{label}.png (test picture {first}): {LABELS[answers[first]]}")


if __name__ == "__main__":
    main()
