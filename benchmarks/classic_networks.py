"""LeNet, the original AlexNet and Tiny YOLO, which torchvision lacks."""

import torch
from torch import Tensor, nn


def lenet() -> nn.Module:
    """As in Caffe's MNIST example."""
    features = [nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.MaxPool2d(2)]
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(800, 500), nn.ReLU(), nn.Linear(500, 10))


class Lrn(nn.Module):
    """AlexNet's local response norm, as ONNX's LRN; PyTorch would export a dozen ops. It can only be exported."""

    def forward(self, x: Tensor) -> Tensor:
        attributes = {"size": 5, "alpha": 1e-4, "beta": 0.75, "bias": 1.0}
        return torch.onnx.ops.symbolic("LRN", (x,), attributes, dtype=x.dtype, shape=x.shape)


def original_alexnet() -> nn.Module:
    """With two groups and LRN, for pictures of 227 x 227."""
    return nn.Sequential(
        *(nn.Conv2d(3, 96, 11, stride=4), nn.ReLU(), Lrn(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(96, 256, 5, padding=2, groups=2), nn.ReLU(), Lrn(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(256, 384, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(384, 384, 3, padding=1, groups=2), nn.ReLU()),
        *(nn.Conv2d(384, 256, 3, padding=1, groups=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Flatten(), nn.Linear(9216, 4096), nn.ReLU()),
        *(nn.Linear(4096, 4096), nn.ReLU()),
        nn.Linear(4096, 1000),
    )


def tiny_yolo() -> nn.Module:
    """Tiny YOLOv2 for VOC: five boxes of 25 numbers in each cell of a 13 x 13 grid."""

    def block(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1)]

    layers = []
    for inputs, outputs in (3, 16), (16, 32), (32, 64), (64, 128), (128, 256):
        layers += [*block(inputs, outputs), nn.MaxPool2d(2)]
    # The last pool keeps the size, by padding only at the end. A negative pad crops.
    layers += [*block(256, 512), nn.MaxPool2d(2, stride=1, padding=1), nn.ZeroPad2d((-1, 0, -1, 0))]
    return nn.Sequential(*layers, *block(512, 1024), *block(1024, 1024), nn.Conv2d(1024, 125, 1))
