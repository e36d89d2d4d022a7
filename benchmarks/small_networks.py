"""A detector and a segmenter in the style of YOLOv8 and U-Net, which torchvision and transformers lack."""

import torch
from torch import Tensor, nn


def conv_block(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


class SplitBlock(nn.Module):
    """Half of the channels pass a residual bottleneck; both halves and its result are joined."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.enter = conv_block(inputs, outputs)
        self.bottleneck = nn.Sequential(conv_block(half, half, 3), conv_block(half, half, 3))
        self.leave = conv_block(3 * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        kept, passed = self.enter(x).chunk(2, dim=1)
        joined: Tensor = self.leave(torch.cat([kept, passed, passed + self.bottleneck(passed)], dim=1))
        return joined


class PoolPyramid(nn.Module):
    """Joins its input with three ever wider max pools of it."""

    def forward(self, x: Tensor) -> Tensor:
        levels = [x]
        for _ in range(3):
            levels.append(nn.functional.max_pool2d(levels[-1], 5, stride=1, padding=2))
        return torch.cat(levels, dim=1)


class SmallYolo(nn.Module):
    """Gives box corners in pixels and class scores for each cell of three grids."""

    BINS = 16
    CLASSES = 80

    def __init__(self) -> None:
        super().__init__()

        def stage(inputs: int) -> nn.Sequential:
            return nn.Sequential(conv_block(inputs, 2 * inputs, 3, stride=2), SplitBlock(2 * inputs, 2 * inputs))

        self.to_fine = nn.Sequential(conv_block(3, 16, 3, stride=2), stage(16), stage(32))
        self.to_middle = stage(64)
        self.to_coarse = nn.Sequential(stage(128), conv_block(256, 128), PoolPyramid(), conv_block(512, 256))
        self.upsample = nn.Upsample(scale_factor=2)
        self.merge_middle = SplitBlock(256 + 128, 128)
        self.merge_fine = SplitBlock(128 + 64, 64)
        self.heads = nn.ModuleList(
            nn.Sequential(conv_block(width, 80, 3), nn.Conv2d(80, 4 * self.BINS + self.CLASSES, 1))
            for width in (64, 128, 256)
        )

    def decode(self, cells: Tensor, stride: int) -> tuple[Tensor, Tensor]:
        """Each side's distance from the cell's centre is the mean of a distribution over bins."""
        batch, _, height, width = cells.shape
        bins, logits = cells.flatten(2).split_with_sizes([4 * self.BINS, self.CLASSES], dim=1)
        weights = bins.view(batch, 4, self.BINS, -1).transpose(1, 2).softmax(dim=1)
        distances = (weights * torch.arange(self.BINS).view(-1, 1, 1)).sum(dim=1)
        rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        centres = torch.stack([columns, rows]).flatten(1) + 0.5
        return torch.cat([centres - distances[:, :2], centres + distances[:, 2:]], dim=1) * stride, logits.sigmoid()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.to_fine(image)
        middle = self.to_middle(fine)
        coarse = self.to_coarse(middle)
        middle = self.merge_middle(torch.cat([self.upsample(coarse), middle], dim=1))
        fine = self.merge_fine(torch.cat([self.upsample(middle), fine], dim=1))
        levels = zip(self.heads, (fine, middle, coarse), (8, 16, 32), strict=True)
        boxes, scores = zip(*(self.decode(head(grid), stride) for head, grid, stride in levels), strict=True)
        return torch.cat(boxes, dim=2), torch.cat(scores, dim=2)


def unet_block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect"),
        nn.GroupNorm(4, outputs),
        nn.LeakyReLU(0.1),
        nn.Conv2d(outputs, outputs, 3, padding=2, dilation=2),
        nn.InstanceNorm2d(outputs, affine=True),
        nn.PReLU(outputs),
    )


class SmallUNet(nn.Module):
    """Gives five class probabilities for each pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([unet_block(3, 12), unet_block(12, 24), unet_block(24, 48)])
        self.bottom = unet_block(48, 96)
        self.enlarge = nn.ModuleList(
            [
                nn.ConvTranspose2d(96, 48, 2, stride=2),
                nn.ConvTranspose2d(48, 24, 4, stride=2, padding=1),
                nn.ConvTranspose2d(24, 12, 3, stride=2, padding=1, output_padding=1),
            ]
        )
        self.up = nn.ModuleList(unet_block(2 * width, width) for width in (48, 24, 12))
        self.head = nn.Conv2d(12, 5, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.down:
            skips.append(block(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            x = block(torch.cat([enlarge(x), skips.pop()], dim=1))
        return torch.softmax(self.head(x), dim=1)
