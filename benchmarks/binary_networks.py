"""The networks that the binary image's targets are stated for: YOLOv3, and a classifier trained with binary weights."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from onnx_graphs import Graph, floats, save
from torch import Tensor, nn

YOLO_SIDE = 416
BATCH = 100
EPOCHS = 2


class YoloV3:
    """Darknet-53 and three heads of 255 channels, with seeded random weights and batch norm folded in."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.random = np.random.default_rng(0)
        self.channels = {"image": 3}
        self.weight_count = 0

        x = self.layer("image", 32, 3)
        stages = []
        for channels, blocks in (64, 1), (128, 2), (256, 8), (512, 8), (1024, 4):
            x = self.layer(x, channels, 3, stride=2)
            for _ in range(blocks):
                # A small branch keeps the sum of 23 of them near 1 in size.
                branch = self.layer(self.layer(x, channels // 2, 1), channels, 3, gain=0.3)
                x = self.add("Add", channels, x, branch)
            stages.append(x)

        x = self.head(stages[-1], 512)
        for channels, earlier in (256, stages[-2]), (128, stages[-3]):
            scales = self.graph.constant(np.array([1, 1, 2, 2], np.float32))
            x = self.add("Resize", channels, self.layer(x, channels, 1), "", scales)
            x = self.head(self.add("Concat", 3 * channels, x, earlier, axis=1), channels)

    def add(self, op: str, channels: int, *inputs: str, **attributes: object) -> str:
        y = self.graph.add(op, *inputs, **attributes)
        self.channels[y] = channels
        return y

    def convolution(self, x: str, channels: int, size: int, stride: int = 1, gain: float = 1) -> str:
        weights = self.random.standard_normal((channels, self.channels[x], size, size), np.float32)
        weights *= gain * (2 / weights[0].size) ** 0.5
        self.weight_count += weights.size
        constants = map(self.graph.constant, (weights, self.random.standard_normal(channels, np.float32) / 10))
        return self.add("Conv", channels, x, *constants, strides=[stride] * 2, pads=[size // 2] * 4)

    def layer(self, x: str, channels: int, size: int, stride: int = 1, gain: float = 1) -> str:
        return self.add("LeakyRelu", channels, self.convolution(x, channels, size, stride, gain), alpha=0.1)

    def head(self, x: str, channels: int) -> str:
        """Adds an output, and gives what the next head starts from."""
        for size in 1, 3, 1, 3, 1:
            x = self.layer(x, channels * (2 if size == 3 else 1), size)
        self.graph.outputs.append(self.convolution(self.layer(x, 2 * channels, 3), 255, 1))
        return x

    def save(self, model: Path, inputs: Path) -> None:
        save(self.graph.finish([floats("image", [1, 3, YOLO_SIDE, YOLO_SIDE])]), model)
        np.savez(inputs, image=self.random.random((1, 3, YOLO_SIDE, YOLO_SIDE), np.float32))


class Binary(nn.Module):
    """Each filter as its mean size times its signs. Gradients pass straight through to the real weights."""

    def forward(self, weights: Tensor) -> Tensor:
        sizes = weights.abs().mean(dim=tuple(range(1, weights.dim())), keepdim=True)
        return torch.where(weights < 0, -sizes, sizes).detach() + (weights - weights.detach())


def train_classifier(pictures: NDArray[np.uint8], classes: NDArray[np.uint8], path: Path) -> None:
    """Every layer has binary weights, the first and the last too."""
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The order of sums, and so the weights, would depend on the number of cores.
    layers: list[nn.Module] = []
    for inputs, outputs, size, stride in (1, 16, 5, 2), (16, 32, 3, 2), (32, 32, 3, 1):
        layers += [nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    layers += [nn.Flatten(), nn.Linear(32 * 7 * 7, 128, bias=False), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 10)]
    network = nn.Sequential(*layers)
    weighted = [layer for layer in layers if isinstance(layer, nn.Conv2d | nn.Linear)]
    for layer in weighted:
        nn.utils.parametrize.register_parametrization(layer, "weight", Binary())

    examples, targets = torch.tensor(pictures), torch.tensor(classes).long()
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=5e-3, total_steps=EPOCHS * len(targets) // BATCH)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(targets)).split(BATCH):
            optimizer.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(network(examples[rows].float()), targets[rows]))
            optimizer.step()
            schedule.step()

    for layer in weighted:
        nn.utils.parametrize.remove_parametrizations(layer, "weight")
    torch.onnx.export(network.eval(), (examples[:BATCH].float(),), path, verbose=False)
