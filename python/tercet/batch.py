"""Runs a model over a folder of pictures on Ray Data, and writes a row for each to Parquet."""

import argparse
import logging
import os
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.dataset
from PIL import Image, ImageOps

import tercet

PICTURE_ENDINGS = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
PICTURES_PER_TASK = 32


@dataclass(frozen=True)
class Job:
    """Every node must see the model and the folder under these paths."""

    model: Path
    folder: Path
    device: str = "CPU"
    precision: str = "f32"
    threads: int = 1
    resize: str = "stretch"
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    reverse_channels: bool = False

    def compile(self) -> Any:
        core = tercet.Core()
        model = tercet.preprocess(
            core.read_model(self.model),
            type=tercet.ElementType.u8,
            layout=tercet.Layout.nhwc,
            color=tercet.Color.rgb,
            resize=tercet.Resize[self.resize],
            antialias=True,
            mean=self.mean,
            scale=self.scale,
            model_color=tercet.Color.bgr if self.reverse_channels else tercet.Color.rgb,
        )
        if len(model.inputs) != 1 or model.inputs[0].shape[0] not in (1, None):
            raise tercet.Error(f"{self.model}: it must take one picture and nothing else, but takes {model.inputs}")
        options = tercet.CompileOptions(precision=tercet.Precision[self.precision], threads=self.threads)
        return core.compile_model(model, self.device, options)


def read_frame(path: Path) -> Any:
    """Upright, as u8 RGB [1, height, width, 3]."""
    with Image.open(path) as picture:
        upright = ImageOps.exif_transpose(picture)
        if upright.mode.startswith("I;16"):
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return np.asarray(upright.convert("RGB"))[None]


def as_text(name: str) -> str:
    """Parquet holds only UTF-8, which a file's name need not be."""
    return os.fsencode(name).decode(errors="backslashreplace")


class Runner:
    """A Ray actor, with one compiled model."""

    def __init__(self, job: Job) -> None:
        self.folder = job.folder
        compiled = job.compile()
        self.request = compiled.create_infer_request()
        self.types = {
            f"output.{port.name}": pa.list_(pa.float32() if "f" in port.type.name else pa.int64())
            for port in compiled.outputs
        }

    def __call__(self, batch: dict[str, Any]) -> Any:
        rows = [self.run(os.fsdecode(name)) for name in batch["item"]]
        types = {"path": pa.string(), "error": pa.string(), "best": pa.int64(), **self.types}
        return pa.table({name: pa.array([row.get(name) for row in rows], kind) for name, kind in types.items()})

    def run(self, name: str) -> dict[str, Any]:
        row: dict[str, Any] = {"path": as_text(name)}
        try:
            outputs = self.request.infer(read_frame(self.folder / name))
        except Exception as error:  # Decoders raise errors of many kinds, and none may stop the job.
            return row | {"error": as_text(f"{type(error).__name__}: {error}")}
        for (column, kind), output in zip(self.types.items(), outputs, strict=True):
            row[column] = output.ravel().astype(kind.value_type.to_pandas_dtype())
        return row | {"best": int(outputs[0].argmax()) if outputs[0].size else None}


def start_ray(address: str | None) -> None:
    """Joins a cluster, or starts a Ray that listens only on loopback and contacts no other host."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Despite its name, on Linux too.
    import ray

    # Even with no dashboard and no statistics, that server would ask the clouds' metadata addresses where it runs.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init(address or "local", include_dashboard=False, logging_level="ERROR", log_to_driver=False)


def find_pictures(folder: Path) -> list[bytes]:
    paths = (path for path in folder.rglob("*") if path.suffix.lower() in PICTURE_ENDINGS and not path.is_dir())
    return sorted(os.fsencode(path.relative_to(folder)) for path in paths)


def run_job(job: Job, names: list[bytes], output: Path, actors: int | None = None) -> None:
    """Needs a started Ray. `output` is a new folder, which appears whole or not at all."""
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.ERROR)
    ray.data.DataContext.get_current().enable_progress_bars = sys.stderr.isatty()
    tasks = -(-len(names) // PICTURES_PER_TASK)
    actors = min(actors or max(int(ray.cluster_resources()["CPU"]) // job.threads, 1), tasks)
    # An actor reserves half of its cores, so that the nodes that are left have room for those of one that dies.
    results = ray.data.from_items(names, override_num_blocks=tasks).map_batches(
        Runner,
        batch_size=None,
        fn_constructor_args=(job,),
        compute=ray.data.ActorPoolStrategy(size=actors),
        num_cpus=job.threads / 2 if job.threads == 1 else job.threads // 2,
    )
    aside = Path(tempfile.mkdtemp(prefix=".tercet-", dir=output.parent))
    try:
        results.write_parquet(str(aside / "rows"), min_rows_per_file=4096, ray_remote_args={"num_cpus": 0})
        (aside / "rows").rename(output)
    finally:
        shutil.rmtree(aside)


def parse_arguments() -> argparse.Namespace:
    def numbers(text: str) -> tuple[float, ...]:
        return tuple(map(float, text.split(",")))

    parser = argparse.ArgumentParser(prog="python -m tercet.batch", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path, help="its pictures are taken at any depth")
    parser.add_argument("-o", dest="output", type=Path, required=True, help="a new folder for the Parquet files")
    parser.add_argument("--address", help="a Ray cluster's HOST:PORT; without it, a local Ray is started")
    parser.add_argument("--actors", type=int, help="default: one for each --threads cores of the cluster")
    parser.add_argument("--threads", type=int, default=1, help="for each actor (default: %(default)s)")
    parser.add_argument("-d", "--device", default="CPU")
    parser.add_argument("--precision", default="f32", choices=[each.name for each in tercet.Precision])
    parser.add_argument("--resize", default="stretch", choices=["stretch", "letterbox"])
    parser.add_argument("--mean", type=numbers, default=(), help="M or M,M,M: subtracted from values of 0 to 255")
    parser.add_argument("--scale", type=numbers, default=(), help="S or S,S,S: divides after that")
    parser.add_argument("--reverse-channels", action="store_true", help="the model takes blue, green, red")
    args = parser.parse_args()
    if args.threads < 1 or (args.actors is not None and args.actors < 1):
        parser.error("--threads and --actors must be at least 1")
    if args.output.exists() or not args.output.absolute().parent.is_dir():
        parser.error(f"{args.output}: the output must be a new name in a folder that exists")
    return args


def main() -> None:
    args = parse_arguments()
    settings = {name: getattr(args, name) for name in Job.__annotations__}
    job = Job(**settings | {"model": args.model.absolute(), "folder": args.folder.absolute()})
    names = find_pictures(job.folder)
    if not names:
        sys.exit(f"error: {args.folder}: it is no folder with pictures")
    try:
        # An actor that cannot start would be started again and again. Other nodes may have devices that this one lacks.
        (replace(job, device="CPU", precision="f32") if args.address else job).compile()
        start_ray(args.address)
    except (tercet.Error, ConnectionError) as error:
        sys.exit(f"error: {error}")
    start = time.perf_counter()
    run_job(job, names, args.output.absolute(), args.actors)
    seconds = time.perf_counter() - start
    failures = pyarrow.dataset.dataset(args.output).count_rows(filter=pyarrow.dataset.field("error").is_valid())
    print(f"Wrote {len(names)} rows to {args.output} in {seconds:.1f} s; {failures} have an error")


if __name__ == "__main__":
    main()
