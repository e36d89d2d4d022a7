"""Networks that give a picture, and so end in a layer with very few outputs."""

from torch import nn


def fsrcnn() -> nn.Module:
    """Enlarges three times (Dong, Loy and Tang, 2016)."""
    layers: list[nn.Module] = []
    for inputs, outputs, kernel in [(1, 56, 5), (56, 12, 1), *[(12, 12, 3)] * 4, (12, 56, 1)]:
        layers += [nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2), nn.PReLU(outputs)]
    return nn.Sequential(*layers, nn.ConvTranspose2d(56, 1, 9, stride=3, padding=4, output_padding=2))


def small_style_transfer() -> nn.Module:
    """After Johnson, Alahi and Fei-Fei (2016), with two plain layers in place of the residual blocks."""

    def conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, padding_mode="reflect")

    def block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
        return nn.Sequential(conv(inputs, outputs, kernel, stride), nn.InstanceNorm2d(outputs, affine=True), nn.ReLU())

    down = [block(3, 32, 9), block(32, 64, stride=2), block(64, 128, stride=2), block(128, 128), block(128, 128)]
    up = [nn.Upsample(scale_factor=2), block(128, 64), nn.Upsample(scale_factor=2), block(64, 32)]
    return nn.Sequential(*down, *up, conv(32, 3, 9))
