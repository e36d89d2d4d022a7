"""How the ONNX importer reads files: stored tensors, external data, and files that are damaged or something else."""

import random

import numpy as np
import pytest
from onnx import StringStringEntryProto, TensorProto, helper, numpy_helper
from onnx_models import assert_same, make_model, normal, save
from programs import error_of, run_model, tercet

X = normal(2, 3)
WEIGHTS = normal(2, 3)


def model_adding(weights):
    return make_model([helper.make_node("Add", ["x", "w"], ["y"])], ["x"], ["y"], [weights])


def external(**entries):
    pairs = [StringStringEntryProto(key=key, value=str(value)) for key, value in entries.items()]
    return model_adding(
        TensorProto(name="w", dims=[2, 3], data_type=TensorProto.FLOAT, data_location="EXTERNAL", external_data=pairs)
    )


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def assert_adds_weights(path):
    assert_same(run_model(path, {"x": X}, "REFERENCE")["y"], X + WEIGHTS)


def refusal(path):
    """The single line with which a file is refused."""
    (line,) = error_of(tercet("convert", path, "-o", path.parent / "out.xml", check=False)).splitlines()
    assert str(path) in line
    assert not list(path.parent.glob("out.*"))
    return line


def test_every_element_type_is_read_from_lists_and_from_raw_bytes(tmp_path):
    integers = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
    arrays = [np.array([np.iinfo(kind).min, 1, np.iinfo(kind).max], kind) for kind in integers]
    arrays += [np.array([-1.5, 0.1, np.inf], kind) for kind in [np.float16, np.float32, np.float64]]
    arrays += [np.array([True, False, True]), np.zeros((0, 2), np.float32), np.array(3.5, np.float32)]
    expected, tensors = {}, []
    for index, array in enumerate(arrays):
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensors.append(helper.make_tensor(f"list{index}", kind, array.shape, array.flatten()))
        tensors.append(numpy_helper.from_array(array, f"raw{index}"))
        expected |= {f"list{index}": array, f"raw{index}": array}
    tensors.append(helper.make_tensor("brain", TensorProto.BFLOAT16, [2], [1.5, -256]))
    expected["widened"] = np.float32([1.5, -256])
    cast = helper.make_node("Cast", ["brain"], ["widened"], to=TensorProto.FLOAT)
    outputs = run_model(save(make_model([cast], [], expected, tensors), tmp_path / "model.onnx"), {}, "REFERENCE")
    for name, array in expected.items():
        np.testing.assert_array_equal(outputs[name], array, name, strict=True)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dims": [2, 3], "raw_data": bytes(20)}, "needs 24 bytes, but it has 20"),
        ({"dims": [2, 3], "float_data": [1]}, "needs 24 bytes, but it has 4"),
        ({"dims": [2**19, 2**19], "raw_data": bytes(4)}, "but it has 4"),
        ({"dims": [2**62, 2**62]}, "limit"),
        ({"dims": [-2, -3], "raw_data": bytes(24)}, "negative"),
    ],
)
def test_a_tensor_whose_shape_does_not_fit_its_data_is_refused(fields, cause, tmp_path):
    model = model_adding(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields))
    message = refusal(save(model, tmp_path / "model.onnx"))
    assert "tensor 'w'" in message and cause in message


@pytest.mark.parametrize(
    ("location", "offset"), [("w.data", 0), ("./веса/权重 1.data", 64), ("w.data", 3), ("w.data", 2**32 + 8)]
)
def test_external_data_is_read(location, offset, tmp_path):
    with write(tmp_path / "模型" / location, b"").open("wb") as file:
        file.seek(offset)
        file.write(WEIGHTS.tobytes() + b"more")
    assert_adds_weights(save(external(location=location, offset=offset, length=24), tmp_path / "模型/model.onnx"))


def test_the_weights_option_stands_for_the_external_file(tmp_path):
    path = save(external(location="old name.data"), tmp_path / "model.onnx")
    tercet("convert", path, "--weights", write(tmp_path / "else/w.bin", WEIGHTS.tobytes()), "-o", tmp_path / "m.xml")
    assert_adds_weights(tmp_path / "m.xml")


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "gone.data"}, "gone.data: cannot read the file"),
        ({"location": "w.data", "offset": 4}, "w.data: 24 bytes at offset 4 are needed, but there are only 24"),
        ({"location": "w.data", "offset": 2**64 - 4}, "there are only 24"),
        ({"location": "w.data", "offset": -4}, "offset '-4' is not a number"),
        ({"location": "w.data", "length": 20}, "needs 24 bytes, but it has 20"),
        ({"location": "."}, "a folder"),
        ({}, "no usable location"),
    ],
)
def test_missing_external_data_is_refused(entries, cause, tmp_path):
    write(tmp_path / "w.data", WEIGHTS.tobytes())
    assert cause in refusal(save(external(**entries), tmp_path / "model.onnx"))


@pytest.mark.parametrize("location", ["{}", "../model-2/secret", "sub/../../model-2/secret", "link", "folder/secret"])
def test_external_data_outside_the_folder_is_refused(location, tmp_path):
    secret = write(tmp_path / "model-2/secret", WEIGHTS.tobytes())
    path = save(external(location=location.format(secret)), tmp_path / "model/model.onnx")
    (path.parent / "sub").mkdir()
    (path.parent / "link").symlink_to(secret)
    (path.parent / "folder").symlink_to(secret.parent)
    assert "outside the model's folder" in refusal(path)


@pytest.mark.parametrize(
    ("real_model", "real_data", "loads"),
    [
        ("blobs/3f9a", "blobs/77c1", True),
        ("store/model.onnx", "store/w.data", True),
        ("blobs/3f9a", "private/key", False),
        ("downloads/model.onnx", "downloads/letter", False),
    ],
)
def test_a_model_and_its_data_may_both_be_links_to_one_place(real_model, real_data, loads, tmp_path):
    save(external(location="w.data"), tmp_path / real_model)
    write(tmp_path / real_data, WEIGHTS.tobytes())
    folder = tmp_path / "snapshots/main/onnx"
    folder.mkdir(parents=True)
    (folder / "model.onnx").symlink_to(f"../../../{real_model}")
    (folder / "w.data").symlink_to(f"../../../{real_data}")
    if loads:
        assert_adds_weights(folder / "model.onnx")
    else:
        assert "outside the model's folder" in refusal(folder / "model.onnx")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(40), "PNG"),
        (b"PK\x03\x04" + bytes(40), "PyTorch checkpoint"),
        (b"\x80\x02\x8a\x0a" + bytes(40), "PyTorch checkpoint"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
        (b"\x0a\x05hello", "not an ONNX model"),
    ],
)
def test_a_foreign_file_is_named(content, cause, tmp_path):
    assert cause in refusal(write(tmp_path / "model.onnx", content))


def test_a_file_cut_anywhere_is_refused(tmp_path):
    content = model_adding(numpy_helper.from_array(WEIGHTS, "w")).SerializeToString()
    for size in [*range(1, len(content), 7), len(content) - 6, len(content) - 1]:
        assert "cut short" in refusal(write(tmp_path / "model.onnx", content[:size]))


def test_a_file_past_the_limit_of_protobuf_is_refused(tmp_path):
    path = save(external(location="w.data"), tmp_path / "model.onnx")
    with path.open("ab") as file:
        file.truncate(2**31)
    assert "limit of 2 GiB" in refusal(path)


def test_altered_bytes_give_a_model_or_a_message(tmp_path):
    content = model_adding(numpy_helper.from_array(WEIGHTS, "w")).SerializeToString()
    generator = random.Random(1)
    for _ in range(60):
        altered = bytearray(content)
        altered[generator.randrange(len(altered))] = generator.randrange(256)
        result = tercet("inspect", write(tmp_path / "model.onnx", altered), check=False, errors="replace")
        assert not result.stderr if result.returncode == 0 else error_of(result)
