"""Checks the overlay's narrow formats: what they gain in speed or, given data, what they cost in accuracy."""

import json
from pathlib import Path

import numpy as np
import timm
import torch
from export import add_folder_argument, exported, written_aside
from numpy.typing import NDArray
from overlay_runs import DEMO_MODEL, ROOT, FashionTest, Runner, checked_runs, new_parser
from PIL import Image
from results import print_headings, print_row
from torchvision import transforms

MOST_POINTS_LOST = {"FP11": 0.5}
LEAST_GAIN = 1.6

PUBLISHED = "timm/resnet18.a1_in1k"
CROP_BATCH = 10

# A shipped image for each row, and what is changed in it.
FORMATS: dict[str, tuple[str, dict[str, int]]] = {
    "FP16": ("large_fp16", {}),
    "FP11": ("large_fp11", {}),
    "FP11 without Winograd": ("large_fp11", {"tile_slots": 5}),
    "FP10": ("large_fp11", {"mantissa_bits": 4, "weight_bits": 9}),
    "FP9": ("large_fp9", {}),
    "FP8": ("large_fp9", {"mantissa_bits": 2, "weight_bits": 6}),
}


def read_record(image: str, name: str) -> dict[str, int]:
    return json.loads((ROOT / "bitstreams" / image / f"{name}.json").read_text())


def image_of(runner: Runner, row: str) -> Path:
    shipped, changes = FORMATS[row]
    folder = runner.new_folder()
    (folder / "architecture.json").write_text(json.dumps(read_record(shipped, "architecture") | changes))
    return folder


def print_fashion(runner: Runner, data: Path) -> None:
    test = FashionTest(runner, data, DEMO_MODEL)
    print_headings(["format", "top-1, %", "pictures classified otherwise than in f32"])
    print_row(["f32", f"{test.percent_right(test.exact):.2f}", ""])
    for row in runner.args.formats:
        answers = test.answers(image_of(runner, row))
        print_row([row, f"{test.percent_right(answers):.2f}", f"{np.sum(answers != test.exact)}"])
        test.require_accuracy(row, answers, MOST_POINTS_LOST.get(row, 100))
    print()


def export_published(networks: Path) -> Path:
    folder = networks / PUBLISHED.replace("/", "-")
    if not folder.exists():
        model = timm.create_model(f"hf_hub:{PUBLISHED}", pretrained=True).eval()
        with written_aside(folder) as aside:
            torch.onnx.export(model, (torch.zeros(CROP_BATCH, 3, 224, 224),), aside / "model.onnx", verbose=False)
    return folder / "model.onnx"


def crops_of(folder: Path, count: int) -> NDArray[np.float32]:
    """Of the photos in turn, each of a quarter to all of the area, scaled as the network was trained."""
    paths = sorted(path for path in folder.iterdir() if path.suffix.lower() in (".png", ".jpg", ".jpeg"))
    if not paths:
        raise OSError(f"{folder} has no PNG or JPEG files")
    photos = [Image.open(path).convert("RGB") for path in paths]
    scale = transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    crop = transforms.Compose([transforms.RandomResizedCrop(224, scale=(0.25, 1)), transforms.ToTensor(), scale])
    torch.manual_seed(0)
    return np.stack([crop(photos[number % len(photos)]) for number in range(count)])


def print_crops(runner: Runner, photos: Path) -> None:
    inputs = runner.batches(crops_of(photos, runner.args.batches * CROP_BATCH), CROP_BATCH)
    model = export_published(runner.args.networks_dir)
    exact = runner.run(model, inputs).scores()
    print_headings(
        ["format", "same top class as f32, %", "error of the scores", "in the worst crop", "Winograd layers"]
    )
    for row in runner.args.formats:
        run = runner.run(model, inputs, image_of(runner, row))
        scores = run.scores()
        winograd = sum(counter["kernel"] == "winograd" for counter in run.report["counters"])
        agreement = 100 * np.mean(scores.argmax(axis=1) == exact.argmax(axis=1))
        errors = np.linalg.norm(scores - exact, axis=1) / np.linalg.norm(exact, axis=1)
        print_row([row, f"{agreement:.1f}", f"{errors.mean():.2e}", f"{errors.max():.1e}", f"{winograd}"])
    print(f"\n{PUBLISHED} on {len(exact)} crops. The error is the mean of their relative L2 distances.\n")


def print_speed(runner: Runner) -> None:
    folder = exported("resnet50", runner.args.networks_dir)
    print_headings(["image", "cycles", "frames a cycle, relative", "bytes a cycle", "DSP blocks", "block RAMs", "LUTs"])
    costs = ("bus_bytes", "dsp_blocks", "block_rams")
    rows = {}
    for image in "large_fp16", "large_fp11", "large_fp9":
        cycles = runner.count(image, folder / "model.onnx", folder / "inputs.npz", image).cycles
        row = rows[image] = read_record(image, "architecture") | read_record(image, "resources") | {"cycles": cycles}
        gain = rows["large_fp16"]["cycles"] / cycles
        print_row([f"`{image}`", f"{cycles:,}", f"{gain:.2f}", *(f"{row[key]:,.0f}" for key in (*costs, "luts"))])
        if image == "large_fp11":
            runner.require(image, gain >= LEAST_GAIN, f"it gives {gain:.2f} times the frames")
            for key in costs:
                runner.require(image, row[key] <= rows["large_fp16"][key], f"it takes more {key}")
    print(f"\nResNet-50. Cycles are from the {runner.cycles_from}.")


def main() -> None:
    parser = new_parser(__doc__)
    add_folder_argument(parser)
    parser.add_argument(
        "--fashion", type=Path, metavar="FOLDER", help="score the demo's model on Fashion-MNIST's files"
    )
    parser.add_argument("--photos", type=Path, metavar="FOLDER", help=f"run {PUBLISHED} on crops of these")
    parser.add_argument("--batches", type=int, default=50, help=f"of {CROP_BATCH} crops (default: %(default)s)")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS), help="default: all")
    with checked_runs(parser) as runner:
        if runner.args.fashion:
            print_fashion(runner, runner.args.fashion)
        if runner.args.photos:
            print_crops(runner, runner.args.photos)
        if not runner.args.fashion and not runner.args.photos:
            print_speed(runner)


if __name__ == "__main__":
    main()
