"""Pictures on their way through `tercet run`. Pillow gives the expected pixels."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from programs import error_of, load_arrays, tercet
from small_models import identity_model

PIXELS = np.random.default_rng(0).integers(0, 256, (21, 34, 3), np.uint8)
PICTURE = Image.fromarray(PIXELS)
ANY_SIZE = [1, None, None, 3]


def fed(folder, picture, shape, *flags, dtype=np.float32):
    tercet("run", identity_model(folder, shape, dtype), "-i", picture, "-o", folder / "got.npy", *flags)
    return np.load(folder / "got.npy")


@pytest.fixture
def png(tmp_path):
    PICTURE.save(tmp_path / "picture.png")
    return tmp_path / "picture.png"


@pytest.mark.parametrize(
    ("name", "mode", "saving"),
    [
        *[("a.png", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]],
        ("a.png", "P", {"bits": 4, "transparency": 0}),
        *[("a.jpg", mode, {}) for mode in ["L", "RGB", "CMYK"]],
        ("a.JPEG", "RGB", {"progressive": True}),
        ("really-jpeg.png", "RGB", {"format": "JPEG"}),
    ],
)
def test_colour_modes(tmp_path, name, mode, saving):
    PICTURE.convert(mode).save(tmp_path / name, **saving)
    expected = np.asarray(Image.open(tmp_path / name).convert("RGB"))
    tolerance = 0 if Image.open(tmp_path / name).format == "PNG" else 2
    np.testing.assert_allclose(fed(tmp_path, tmp_path / name, ANY_SIZE)[0], expected, atol=tolerance)


def test_sixteen_bits_keep_their_precision_on_the_same_scale(tmp_path):
    samples = np.array([[0, 1, 255], [256, 40000, 65535]], np.uint16)
    Image.fromarray(samples).save(tmp_path / "deep.png")
    np.testing.assert_allclose(fed(tmp_path, tmp_path / "deep.png", [1, 1, 2, 3])[0, 0], samples / 257, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "orientation", "endian"), [*[("a.png", turn, ">") for turn in range(1, 9)], ("a.jpg", 6, "<")]
)
def test_exif_orientation(tmp_path, name, orientation, endian):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x0112] = orientation
    PICTURE.save(tmp_path / name, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name)))
    np.testing.assert_allclose(fed(tmp_path, tmp_path / name, ANY_SIZE)[0], expected, atol=2)


@pytest.mark.parametrize(("height", "width"), [(8, 5), (50, 77), (21, 9), (1, 1), (40, 11)])
def test_resizing_is_an_antialiased_bilinear_filter(tmp_path, png, height, width):
    planes = [plane.convert("F").resize((width, height), Image.Resampling.BILINEAR) for plane in PICTURE.split()]
    np.testing.assert_allclose(fed(tmp_path, png, [1, 3, height, width])[0], np.stack(planes), atol=1e-3)


PLANES = PIXELS.transpose(2, 0, 1)
GREY = np.asarray(PICTURE.convert("F"))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ([None, 3, None, None], PLANES[None]),
        ([None] * 4, PLANES[None]),
        ([2, 3, 21, 34], np.stack([PLANES, PLANES])),
        ([3, 21, 34], PLANES),
        ([21, 34, 3], PIXELS),
        ([1, 1, 21, 34], GREY[None, None]),
        ([1, 21, 34, 1], GREY[None, ..., None]),
        ([None, 21, 34], GREY[None]),
    ],
)
def test_layout_follows_the_shape(tmp_path, png, shape, expected):
    got = fed(tmp_path, png, shape)
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, atol=1e-3)


def test_integer_inputs_are_rounded(tmp_path, png):
    got = fed(tmp_path, png, [1, 21, 34, 1], dtype=np.uint8)
    np.testing.assert_allclose(got[0, ..., 0], GREY, atol=0.501)


def test_mean_and_scale_follow_the_reversal(tmp_path, png):
    got = fed(tmp_path, png, ANY_SIZE, "--reverse-channels", "--mean", "-1.5,20,30", "--scale", "[2, 4, 8]")
    np.testing.assert_allclose(got[0], (PIXELS[..., ::-1] - np.array([-1.5, 20, 30])) / [2, 4, 8], rtol=1e-6)
    np.testing.assert_allclose(fed(tmp_path, png, ANY_SIZE, "--scale=255")[0], PIXELS / 255, rtol=1e-6)


def test_each_picture_of_a_folder_is_run(tmp_path):
    folder = tmp_path / "图片"
    folder.mkdir()
    for name, value in ("b.PNG", 20), ("a.png", 10):
        Image.new("L", (4, 4), value).save(folder / name)
    np.savez(folder / "c.npz", x=np.full((1, 1, 1, 1), 30, np.float32))
    (folder / "notes.txt").write_text("not a picture")
    (folder / "._a.png").write_text("what macOS leaves")
    model = identity_model(tmp_path, [1, 1, 1, 1])
    tercet("run", model, "-i", folder, "-o", tmp_path / "got.npz")
    assert load_arrays(tmp_path / "got.npz") == {"0/y": 10, "1/y": 20, "2/y": 30}
    printed = tercet("run", "-i", folder / "a.png", folder / "b.PNG", model).stdout
    assert printed.index("a.png") < printed.index(" 10\n") < printed.index("b.PNG") < printed.index(" 20\n")


@pytest.mark.parametrize(
    ("shape", "flags", "message"),
    [
        ([1, 784], [], "but the input is 'x' f32 [1,784]"),
        ([1, 4, 8, 8], [], "1 or 3 channels"),
        ([1, 1, 8, 8], ["--mean", "1,2,3"], "the mean has 3 values, but the input has 1 channel"),
        (ANY_SIZE, ["--mean", "127,5"], "the mean has 2 values"),
        (ANY_SIZE, ["--scale", "0"], "cannot be 0"),
        (ANY_SIZE, ["--scale", "nan"], "'nan' is not a number"),
    ],
)
def test_unfit_model_or_flags(tmp_path, png, shape, flags, message):
    assert message in error_of(tercet("run", identity_model(tmp_path, shape), "-i", png, *flags, check=False))


def cut_short(content):
    return content[: len(content) * 3 // 4]


def enlarged_png(content):
    header = b"IHDR" + struct.pack(">II", 60000, 60000) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


def enlarged_jpeg(content):
    place = content.index(b"\xff\xc0") + 5
    return content[:place] + struct.pack(">HH", 60000, 60000) + content[place + 4 :]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("a.png", cut_short, "cut short"),
        ("a.jpg", cut_short, "cannot read the JPEG picture"),
        ("a.png", enlarged_png, "60000 x 60000 is past the limit"),
        ("a.jpg", enlarged_jpeg, "60000 x 60000 is past the limit"),
    ],
)
def test_damaged_picture(tmp_path, name, damage, message):
    path = tmp_path / name
    PICTURE.save(path)
    path.write_bytes(damage(path.read_bytes()))
    error = error_of(tercet("run", identity_model(tmp_path, ANY_SIZE), "-i", path, check=False))
    assert f"{path}: " in error and message in error
