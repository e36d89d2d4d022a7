"""No model reads outside its folder. onnx_files_test.py and tensorflow/files_test.py have the names that lead there."""

import hashlib
import os
import shutil

import hostile_models as models
import pytest
from programs import error_of, tercet

SAVED = "first_version/variables/saved/saved"
# A folder, what the user names in it, and what Tercet finds by itself.
MODELS = [
    ("ir", "m.xml", "m.bin"),
    ("onnx", "m.onnx", "w.data"),
    ("caffe/shapes", "deploy.prototxt", "trained.caffemodel"),
    ("caffe/shapes", "trained.caffemodel", "deploy.prototxt"),
    ("darknet/classifier", "net.cfg", "net.weights"),
    ("mxnet/gluon", "*-symbol.json", "*.params"),
    ("sequential/keras3/json", "model.json", "model.weights.h5"),
    (SAVED, "saved_model.pb", "variables/variables.index"),
    (SAVED, "saved_model.pb", "variables/variables.data-00000-of-00001"),
    (SAVED, "saved_model.pb", "variables"),
]


@pytest.fixture(params=MODELS, ids=lambda model: model[2])
def model(request, recorded, written, tmp_path):
    """The two files, in tmp_path/model."""
    source, *names = request.param
    folder = tmp_path / "model"
    if source in ("ir", "onnx"):
        models.write(folder, models.ir_constant(2) if source == "ir" else models.onnx_with_external("w.data"))
    else:
        shutil.copytree(recorded / source if (recorded / source).exists() else written / source, folder)
    return [next(folder.glob(name)) for name in names]


def convert(named, tmp_path, *flags, check=True):
    shape = ["--input", "data[1,3,8,8]"] if named.name.endswith("-symbol.json") else []
    return tercet("convert", named, *shape, *flags, "-o", tmp_path / "out.xml", check=check)


def move_and_link(file, place):
    place.parent.mkdir(parents=True, exist_ok=True)
    file.rename(place)
    file.symlink_to(os.path.relpath(place, file.parent))


def test_a_link_that_leads_outside_is_refused(model, tmp_path):
    named, found = model
    move_and_link(found, tmp_path / "model-private" / found.name)
    assert "leads outside the model's folder" in error_of(convert(named, tmp_path, check=False))
    if named.name not in ("saved_model.pb", "trained.caffemodel"):
        convert(named, tmp_path, "--weights", found)


def test_a_link_within_the_folder_is_followed(model, tmp_path):
    named, found = model
    move_and_link(found, named.parent / "inner" / "real")
    convert(named, tmp_path)


def test_a_hugging_face_cache_loads(model, tmp_path):
    for file in [path for path in (tmp_path / "model").rglob("*") if path.is_file()]:
        move_and_link(file, tmp_path / "blobs" / hashlib.sha1(bytes(file)).hexdigest())
    convert(model[0], tmp_path)
