"""Checks the binary image: YOLOv3's use and weight traffic, or the accuracy of a network trained for it."""

from pathlib import Path

from binary_networks import YoloV3, train_classifier
from export import add_folder_argument, written_aside
from overlay_runs import FashionTest, Runner, checked_runs, new_parser, read_fashion
from results import print_headings, print_row, relative_error

IMAGE = "binary"
LEAST_USE = 0.8
LEAST_TRAFFIC_RATIO = 32
# The rounding of 75 layers to FP16 stays well below this.
MOST_ERROR = 1e-2
MOST_POINTS_LOST = 0.5


def print_yolo(runner: Runner) -> None:
    source, model, inputs = (runner.scratch / name for name in ("yolov3.onnx", "yolov3.xml", "inputs.npz"))
    network = YoloV3()
    network.save(source, inputs)
    runner.tercet("convert", source, "--binarize", "-o", model)
    run = runner.count("YOLOv3", model, inputs, IMAGE)
    error = relative_error(run.outputs, runner.run(model, inputs).outputs)
    totals = run.report["fpga"]
    ratio = 4 * network.weight_count / totals["weight_bytes"]
    runner.require("YOLOv3", error <= MOST_ERROR, f"the error is {error:.1e}")
    runner.require("YOLOv3", run.use >= LEAST_USE, f"the use is {run.use:.3f}")
    # Memory holds whole words, so the heads' 255 filters are 256, and the first layer's 27 weights are 32.
    runner.require("YOLOv3", round(ratio, 2) >= LEAST_TRAFFIC_RATIO, f"its weight traffic is 1/{ratio:.3f} of f32's")
    print_headings(["YOLOv3 at 416 x 416", ""])
    print_row(["multiply-accumulates", f"{totals['macs']:,}"])
    print_row([f"cycles, from the {runner.cycles_from}", f"{run.cycles:,}"])
    print_row([f"use of the {totals['multipliers']:,} adders", f"{run.use:.3f}"])
    print_row(["bytes of weights in f32", f"{4 * network.weight_count:,}"])
    print_row(["bytes of weights that a frame reads", f"{totals['weight_bytes']:,}"])
    print_row(["their ratio", f"{ratio:.3f}"])
    print_row(["all bytes that a frame reads and writes", f"{totals['dram_bytes']:,}"])
    print_row(["error against the same weights in f32", f"{error:.1e}"])


def print_trained(runner: Runner, data: Path) -> None:
    folder = runner.args.networks_dir / "fashion_binary"
    if not folder.exists():
        with written_aside(folder) as aside:
            train_classifier(*read_fashion(data, "train"), aside / "model.onnx")
    FashionTest(runner, data, folder / "model.onnx").report(IMAGE, MOST_POINTS_LOST)


def main() -> None:
    parser = new_parser(__doc__)
    add_folder_argument(parser)
    parser.add_argument(
        "--fashion", type=Path, metavar="FOLDER", help="in place of YOLOv3, train and score on Fashion-MNIST's files"
    )
    with checked_runs(parser) as runner:
        if runner.args.fashion:
            print_trained(runner, runner.args.fashion)
        else:
            print_yolo(runner)


if __name__ == "__main__":
    main()
