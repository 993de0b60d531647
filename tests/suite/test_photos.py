"""Photos as cameras and phones write them, and the inputs that they become."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from liteconform import InputError, ssd_model
from liteconform.inputs.own import own_case
from liteconform.inputs.photos import list_photos, open_photo
from liteconform.inputs.recipe import Preparation
from small_models import relu_model

GREY = np.random.RandomState(0).randint(0, 256, (32, 32), np.uint8)
HEIC = Path(__file__).with_name("turned.heic").read_bytes()
"""What test_a_photo_is_read_upright saves as a PNG, but saved losslessly by pillow-heif, since pi-heif only reads."""


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first_input(model, photo="photo.png", **options):
    Path("model.tflite").write_bytes(model)
    (array,) = own_case(Path("model.tflite"), [Path(photo)], **options).inputs[0].values()
    return array


def colour_png(values):
    """In 16 bits, which Pillow doesn't write."""

    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    rows = b"".join(b"\0" + row.repeat(3).astype(">u2").tobytes() for row in values)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 32, 32, 16, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def deep(name, values, most=65535):
    if name.endswith((".pgm", ".ppm")):
        magic, channels = (b"P5", 1) if name.endswith(".pgm") else (b"P6", 3)
        Path(name).write_bytes(b"%s 32 32 %d\n" % (magic, most) + values.repeat(channels).astype(">u2").tobytes())
    elif name == "colour.png":
        Path(name).write_bytes(colour_png(values))
    else:
        Image.fromarray(values.astype(">u2" if name == "big-endian.tif" else np.uint16)).save(name)
    return Path(name)


DEEP = ["grey.png", "colour.png", "grey.pgm", "colour.ppm", "grey.tif", "big-endian.tif"]


@pytest.mark.parametrize("name", DEEP)
def test_sixteen_bits_read_as_eight_do(name):
    np.testing.assert_array_equal(np.asarray(open_photo(deep(name, GREY.astype(int) * 257)))[..., 1], GREY)


def test_a_pgm_that_states_its_twelve_bits_is_read():
    photo = open_photo(deep("grey.pgm", np.rint(GREY / 255 * 4095), 4095))
    np.testing.assert_array_equal(np.asarray(photo)[..., 1], GREY)


@pytest.mark.parametrize("name", DEEP)
@pytest.mark.parametrize(("least", "step"), [(0, 16), (0, 64), (29_000, 8)], ids=["12-bit", "14-bit", "thermal"])
def test_raw_values_in_sixteen_bits_are_refused(name, least, step):
    with pytest.raises(InputError, match=f"{name}: its 16-bit values lie only between"):
        open_photo(deep(name, least + GREY.astype(int) * step))


@pytest.mark.parametrize(("dtype", "said"), [(np.float32, "floats"), (np.int32, "32-bit integers")])
def test_a_tiff_with_no_white_is_refused(cli, dtype, said):
    Path("model.tflite").write_bytes(relu_model([1, 8, 8, 3]))
    Image.fromarray(GREY.astype(dtype)).save("photo.tif")
    assert said in cli("check", "model.tflite", "--image", "photo.tif", status=2)


def test_a_dark_photo_in_eight_bits_is_as_it_is():
    Image.fromarray(GREY // 32).save("night.png")
    np.testing.assert_array_equal(np.asarray(open_photo(Path("night.png")))[..., 0], GREY // 32)


@pytest.mark.parametrize("name", ["photo.png", "IMG_1.HEIC"])
def test_a_photo_is_read_upright(name):
    exif, upright = Image.Exif(), np.kron(GREY[:4, :8], np.ones((16, 16), np.uint8))
    exif[0x0112] = 6  # to be turned a quarter clockwise
    Image.fromarray(np.rot90(upright)).convert("RGB").save("photo.png", exif=exif.tobytes())
    Path("IMG_1.HEIC").write_bytes(HEIC)
    np.testing.assert_allclose(np.asarray(open_photo(Path(name)), int)[..., 1], upright, atol=2)


def test_a_heic_that_is_cut_short_is_named():
    Path("photo.heic").write_bytes(HEIC[:-200])
    with pytest.raises(InputError, match=r"photo\.heic: "):
        open_photo(Path("photo.heic"))


def test_a_folder_says_what_it_leaves_out(cli):
    Path("model.tflite").write_bytes(relu_model([1, 8, 8, 3]))
    Path("photos/old.jpg").mkdir(parents=True)
    assert "1 subfolder(s) (old.jpg)" in cli("check", "model.tflite", "--image", "photos", status=2)
    Path("photos/a.HEIC").write_bytes(HEIC)
    for name in ("b.jpeg", "old.jpg/c.png"):
        Image.new("RGB", (64, 64), "red").save(f"photos/{name}")
    for name in ("model.h5", "clip.mpg"):
        Path("photos", name).write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(99))
    assert [path.name for path in list_photos([Path("photos")])] == ["a.HEIC", "b.jpeg"]
    said = "photos: 2 photo(s) used, 2 other file(s) (clip.mpg, model.h5) skipped, and 1 subfolder(s) (old.jpg)"
    assert said in cli("export", "model.tflite", "exported", "--image", "photos")


def test_a_photo_means_the_same_in_each_input_type():
    Image.new("RGB", (9, 5), (255, 0, 51)).save("photo.png")
    pixels = {t: first_input(ssd_model(kind="ssd", dtype=t).model)[0, 0, 0] for t in ("float32", "uint8", "int8")}
    np.testing.assert_allclose(pixels["float32"], [1, -1, -0.6], atol=1e-6)
    np.testing.assert_array_equal(pixels["uint8"], [255, 0, 51])
    np.testing.assert_allclose(pixels["int8"], [127, -128, -77], atol=1)


@pytest.mark.parametrize("channels", [1, 3])
def test_channels_first_gets_the_same_picture(channels):
    Image.fromarray(np.dstack([GREY, GREY.T, GREY[::-1]])).save("photo.png")
    options = {"preparation": Preparation((10, 20, 30)[:channels], (2, 3, 4)[:channels])}
    last = first_input(relu_model([1, 12, 20, channels]), **options)
    np.testing.assert_array_equal(first_input(relu_model([1, channels, 12, 20]), **options), last.transpose(0, 3, 1, 2))


def test_a_photo_is_decoded_once_however_many_there_are(monkeypatch):
    for number in range(12):
        Image.new("L", (8, 8), number).save(f"{number:02}.png")
    Path("model.tflite").write_bytes(relu_model([1, 4, 4, 1]))
    case = own_case(Path("model.tflite"), list_photos([Path()]), preparation=Preparation((0,), (1,)))
    monkeypatch.delattr(Image, "open")
    assert [arrays["x"].mean() for arrays in case.inputs] == [*range(12)]
