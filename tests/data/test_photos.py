import struct
import subprocess
import sys
import warnings

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from tests.samples import write_class_folders
from xaiwsol.data import images
from xaiwsol.data.folders import class_folders
from xaiwsol.errors import InputError

GRAY = np.tile(np.arange(256, dtype=np.uint8), (4, 1))
TWELVE_BITS = (GRAY * (4095 / 255)).round().astype(np.uint16)


def saved(path, values, **options):
    Image.fromarray(values).save(path, **options)
    return path


def tones_of(path, tones=None):
    return np.asarray(images.load(path, tones))[..., 0]


def significant_bits(count):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"sBIT", struct.pack("B", count))
    return {"pnginfo": chunks}


@pytest.mark.parametrize(
    ("name", "values", "options"),
    [
        ("int32.tif", GRAY.astype(np.int32), {}),
        ("8 bits in 16.png", GRAY.astype(np.uint16), {}),
        ("float.tif", GRAY.astype(np.float32), {}),
        ("sBIT.png", TWELVE_BITS, significant_bits(12)),
        ("sBIT, scaled up.png", GRAY * np.uint16(257), significant_bits(12)),
        ("MaxSampleValue.tif", TWELVE_BITS, {"tiffinfo": {281: 4095}}),
        ("WhiteIsZero.tif", ~(GRAY * np.uint16(257)), {"tiffinfo": {262: 0}}),
    ],
)
def test_a_photo_with_one_reading_has_its_true_tones(tmp_path, name, values, options):
    assert (tones_of(saved(tmp_path / name, values, **options)) == GRAY).all()


def test_floats_may_overshoot_or_be_missing(tmp_path):
    values, expected = GRAY / np.float32(255), GRAY.copy()
    values[0, :3], expected[0, :3] = (1.02, np.nan, -0.02), (255, 0, 0)
    assert (tones_of(saved(tmp_path / "a.tif", values)) == expected).all()


@pytest.mark.parametrize(
    ("name", "values", "tones"),
    [
        ("a.png", TWELVE_BITS, (0, 4095)),
        ("colour.png", np.dstack([0 * TWELVE_BITS, 0 * TWELVE_BITS, TWELVE_BITS]), (0, 4095)),
        ("colour.tif", np.dstack([0 * TWELVE_BITS, 0 * TWELVE_BITS, TWELVE_BITS]), (0, 4095)),
        ("a.tif", GRAY * np.int16(8) - 1000, (-1000, 1040)),
        ("signed.tif", GRAY / np.float32(127.5) - 1, (-1, 1)),
    ],
)
def test_an_unknown_range_is_asked_for(tmp_path, name, values, tones):
    cv2.imwrite(str(tmp_path / name), values)
    with pytest.raises(InputError, match=f"{name} has values from .* --tones BLACK,WHITE"):
        images.load(tmp_path / name)
    assert (tones_of(tmp_path / name, tones) == GRAY).all()


def test_tones_of_8_bit_photos(tmp_path):
    path = saved(tmp_path / "a.png", GRAY)
    assert (tones_of(path, (255, 0)) == ~GRAY).all()
    assert (tones_of(path, (0, 4095)) == GRAY).all()


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_turn_alike_by_path_and_from_bytes(tmp_path, name, orientation):
    stored, exif = np.arange(12, dtype=np.uint8).reshape(3, 4), Image.Exif()
    exif[0x0112] = orientation
    with Image.open(saved(tmp_path / "reference.png", stored, exif=exif)) as reference:
        upright = ImageOps.exif_transpose(reference).convert("RGB")
    path = saved(tmp_path / name, stored, exif=exif)
    for photo in images.load(path), images.decode(path.read_bytes(), name):
        assert np.array_equal(images.upright_rgb(photo), upright)
    assert images.header(path).size == upright.size
    assert np.array_equal(
        np.asarray(images.header(path).turn.back.picture(images.load(path)))[..., 0], stored
    )


def test_pillows_limit_stays_the_users(tmp_path, monkeypatch):
    code = (
        "from PIL import Image; before = Image.MAX_IMAGE_PIXELS; import xaiwsol.data.images; "
        "assert Image.MAX_IMAGE_PIXELS == before"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    path = saved(tmp_path / "a.tif", GRAY)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with warnings.catch_warnings(action="error"):
        assert (tones_of(path) == GRAY).all()
    assert Image.MAX_IMAGE_PIXELS == 100


def test_class_folders_that_link_to_each_other_give_each_photo_once(tmp_path):
    root, names = tmp_path / "photos", ("red", "green", "blue")
    write_class_folders(root, 0)
    (root / "blue").rename(tmp_path / "elsewhere")
    (root / "blue").symlink_to(tmp_path / "elsewhere")
    for name in names:
        for other in names:
            (root / name / f"also {other}").symlink_to(root / other)
        (root / name / "up").symlink_to(tmp_path)
    expected = {name: [f"{name}/{number}.png" for number in range(6)] for name in sorted(names)}
    assert {name: list(photos) for name, photos in class_folders(root).items()} == expected
    assert list(images.find_files(root)) == [image for ids in expected.values() for image in ids]
