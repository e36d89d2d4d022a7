"""Collects small models, as a framework saves them and with the outputs that it gives, in <format>.zip."""

import json
import os
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

RANDOM = np.random.RandomState(1)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


@contextmanager
def recording(format_name):
    """Works in an empty folder, whose files then go into the archive."""
    target = Path(__file__).resolve().with_name(f"{format_name}.zip")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        yield
        with zipfile.ZipFile(str(target), "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(Path().glob("*/*")):
                archive.writestr(zipfile.ZipInfo(str(path)), path.read_bytes(), zipfile.ZIP_DEFLATED)


def new_case(name):
    Path(name).mkdir()
    return Path(name)


def finish_case(model, inputs, outputs, options=(), **settings):
    """Writes the files of a case beside `model`, in the layout of the corpus."""
    settings = {"model": model.name, "options": list(options), "tolerance": 2e-5, **settings}
    (model.parent / "case.json").write_text(json.dumps(settings))
    np.savez(str(model.parent / "inputs.npz"), **inputs)
    np.savez(str(model.parent / "outputs.npz"), **outputs)
