"""Arrays on their way through `tercet run`. NumPy writes the inputs and reads the outputs."""

import io
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
from programs import error_of, load_arrays, run_model, save_arrays, tercet
from small_models import difference_model, identity_model

TYPES = ["bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "float32", "f8"]
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz_bytes(save=np.savez, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def header_only(text):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text.encode()


def passed_through(folder, model, content):
    (folder / "given").write_bytes(content)
    tercet("run", model, "-i", folder / "given", "-o", folder / "got.npy")
    return np.load(folder / "got.npy")


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_in_either_byte_order_and_element_order(tmp_path, dtype):
    array = X.astype(dtype)
    if array.dtype.kind in "iu":
        array.flat[:2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    model = identity_model(tmp_path, X.shape, dtype)
    for form in array, np.asfortranarray(array.astype(array.dtype.newbyteorder(">"))):
        np.testing.assert_array_equal(passed_through(tmp_path, model, npy_bytes(form)), array, strict=True)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float32])
def test_bf16_comes_out_as_f32(tmp_path, dtype):
    model = identity_model(tmp_path, X.shape, ml_dtypes.bfloat16)
    np.testing.assert_array_equal(passed_through(tmp_path, model, npy_bytes(X.astype(dtype))), X, strict=True)


def zip64_bytes():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive, archive.open("x.npy", "w", force_zip64=True) as entry:
        entry.write(npy_bytes(X))
    return file.getvalue()


FORMS = {
    "version 2": npy_bytes(X, (2, 0)),
    "version 3": npy_bytes(X, (3, 0)),
    "python 2": header_only("{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L, 4L), }\n") + X.tobytes(),
    "stored": npz_bytes(x=X),
    "deflated": npz_bytes(np.savez_compressed, x=X),
    "zip64": zip64_bytes(),
}


@pytest.mark.parametrize("form", FORMS)
def test_file_forms(tmp_path, form):
    np.testing.assert_array_equal(passed_through(tmp_path, identity_model(tmp_path, X.shape), FORMS[form]), X)


@pytest.mark.parametrize("shape", [(), (5,), (0,), (2, 0, 3)])
def test_scalars_and_empty_arrays(tmp_path, shape):
    array = np.full(shape, 2.5, np.float32)
    got = run_model(identity_model(tmp_path, [None] * len(shape)), {"x": array})
    np.testing.assert_array_equal(got["y"], array, strict=True)


@pytest.mark.parametrize("name", ["/model/a.0/b:0", "输入 вход", "a=b", "x.npy", "../up", "dir/"])
def test_any_tensor_name(tmp_path, name):
    model = identity_model(tmp_path, X.shape, source=name, result=name + "·out")
    np.testing.assert_array_equal(run_model(model, {name: X})[name + "·out"], X)
    np.save(tmp_path / "k=v.npy", X)
    tercet("run", model, "-i", f"{name}={tmp_path}/k=v.npy", "-o", tmp_path / "got.npz")
    np.testing.assert_array_equal(load_arrays(tmp_path / "got.npz")[name + "·out"], X)


def with_flipped_element(content):
    place = content.index(X.tobytes()) + 40
    return content[:place] + b"\x55" + content[place + 1 :]


def with_claimed_size(content):
    place = content.index(b"PK\x01\x02") + 24
    return content[:place] + struct.pack("<I", 2**31) + content[place + 4 :]


BAD_FILES = {
    "type": (npy_bytes(X.astype("f8")), "input 'x' takes f32 [2,3,4], but the array is f64 [2,3,4]"),
    "shape": (npz_bytes(x=X[0]), "input 'x' takes f32 [2,3,4], but the array is f32 [3,4]"),
    "name": (npz_bytes(arr_0=X), "no input 'arr_0'; it takes 'x' f32 [2,3,4]"),
    "pickle": (npy_bytes(np.array([{}], object)), "pickled"),
    "complex": (npy_bytes(X.astype("c8")), "dtype '<c8'"),
    "records": (npy_bytes(np.zeros(2, [("a", "f4")])), "records"),
    "cut": (npy_bytes(X)[:-1], "cut short"),
    "cut header": (npy_bytes(X)[:20], "cut short"),
    "two arrays": (npy_bytes(X) * 2, "followed by other data"),
    "terabytes": (header_only("{'descr':'<f4','fortran_order':False,'shape':(999999,999999)}"), "cut short"),
    "overflow": (header_only(f"{{'descr':'<f4','fortran_order':False,'shape':({2**62},{2**62})}}"), "limit"),
    "header": (header_only("{'descr':'<f4'}"), "damaged"),
    "cut archive": (npz_bytes(x=X)[:-30], "damaged or cut short"),
    "checksum": (with_flipped_element(npz_bytes(x=X)), "CRC"),
    "claimed size": (with_claimed_size(npz_bytes(np.savez_compressed, x=X)), "claims more bytes"),
    "empty": (b"", "empty"),
    "foreign": (b"1,2,3\n", "not an .npy, .npz, PNG or JPEG file"),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_bad_file(tmp_path, fault):
    content, message = BAD_FILES[fault]
    (tmp_path / "given").write_bytes(content)
    model = identity_model(tmp_path, X.shape)
    error = error_of(tercet("run", model, "-i", "given", "-o", "got.npz", cwd=tmp_path, check=False))
    assert "given: " in error and message in error
    assert not (tmp_path / "got.npz").exists()


def test_files_find_their_inputs(tmp_path):
    model = difference_model(tmp_path)
    for value in 1, 5, 9:
        np.save(tmp_path / f"{value}.npy", np.full((1, 3), value, np.float32))
    save_arrays(tmp_path / "b.npz", {"b": np.full((1, 3), 2, np.float32)})

    def run(*inputs, check=True):
        return tercet("run", model, "-o", "got.npz", "-i", *inputs, cwd=tmp_path, check=check)

    def got(*inputs):
        run(*inputs)
        return {name: array[0, 0] for name, array in load_arrays(tmp_path / "got.npz").items()}

    assert got("b=1.npy", "a=5.npy") == {"y": 4}
    assert got("b:1.npy", "-i", "9.npy") == {"y": 8}
    assert got("5.npy", "9.npy", "b.npz") == {"0/y": 3, "1/y": 7}
    assert "NAME=1.npy" in error_of(run("1.npy", "5.npy", check=False))
    assert "no data for 'b' f32 [1,3]" in error_of(run("a=1.npy", check=False))
    assert "no input 'c'; it takes 'a' f32 [1,3], 'b'" in error_of(run("c=1.npy", check=False))
    assert "absent.npy: cannot read" in error_of(run("a=absent.npy", check=False))
    assert "3 files where another has 2" in error_of(run(*["a=1.npy"] * 2, *["b=1.npy"] * 3, check=False))
    assert "apply to pictures" in error_of(run("a=1.npy", "b.npz", "--scale", "2", check=False))
