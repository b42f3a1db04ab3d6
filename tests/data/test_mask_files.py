import cv2
import numpy as np
import pytest
from PIL import Image

from tests.data.files import read, write
from xaiwsol.data import masks
from xaiwsol.errors import InputError

SIDE = 64
BOX, OTHER_BOX = (12, 16, 40, 48), (48, 50, 60, 60)


def region(x0, y0, x1, y1):
    pixels = np.zeros((SIDE, SIDE), bool)
    pixels[y0:y1, x0:x1] = True
    return pixels


OBJECT, OTHER, NOTHING = region(*BOX), region(*OTHER_BOX), region(0, 0, 0, 0)
BAND = region(8, 12, 44, 52) & ~OBJECT
SOFT = cv2.GaussianBlur(OBJECT * np.float32(1), (0, 0), 2)


def drawn(inside, outside=0, band=None, other=None, dtype=np.uint8):
    pixels = np.full((SIDE, SIDE, *np.shape(inside)), outside, dtype)
    for where, value in (OBJECT, inside), (BAND, band), (OTHER, other):
        if value is not None:
            pixels[where] = value
    return Image.fromarray(pixels)


def with_palette(picture, colours, **info):
    picture.putpalette(colours + [224, 224, 192] * (256 - len(colours) // 3))
    picture.info.update(info)
    return picture


def truth(folder, *pictures, suffix="png", **options):
    for number, picture in enumerate(pictures):
        picture.save(folder / f"{number}.{'tif' if picture.mode in 'IF' else suffix}", quality=95)
    return read(folder, frame=SIDE, **options)


def assert_is(sample, foreground, ignored=NOTHING):
    assert np.array_equal(masks.unpack(sample.mask, SIDE), [foreground, ignored])


PLAIN = {
    "ones": drawn(1),
    "16 bits": drawn(65535, dtype=np.uint16),
    "floats": drawn(1, dtype=np.float32),
    "a dark colour": drawn((0, 0, 128)),
    "white on transparent white": drawn((255,) * 4, (255, 255, 255, 0)),
    "black on transparent": drawn((0, 0, 0, 255)),
    "a faint overlay": drawn((255, 0, 0, 100)),
    "gray and alpha": drawn((9, 255), (200, 0)),
    "opaque": drawn((255,) * 4, (0, 0, 0, 255)),
    "all but opaque": drawn((255,) * 4, (0, 0, 0, 254)),
    "alpha left at zero": drawn((255, 255, 255, 0)),
    "black and white, with a transparent corner": drawn((255,) * 4, (0, 0, 0, 255), other=0),
    "a palette without black": with_palette(drawn(1), [68, 1, 84, 253, 231, 36]),
    "a palette's black object": with_palette(drawn(1), [255, 255, 255, 0, 0, 0]),
    "a palette with black last": drawn((255, 255, 255)).quantize(2),
    "a palette's transparency": with_palette(drawn(0, 1), [255, 0, 0, 9, 9, 9], transparency=1),
}


@pytest.mark.parametrize("name", PLAIN)
def test_a_plain_mask(tmp_path, name):
    (sample,) = truth(tmp_path, PLAIN[name])
    assert (sample.boxes, sample.labels) == ((BOX,), ("",))
    assert_is(sample, OBJECT)


LEVELS = (255 * SOFT).round().astype(np.uint8)
SOFT_FORMS = {
    "gray": Image.fromarray(LEVELS),
    "16 bits": Image.fromarray((65535 * SOFT).round().astype(np.uint16)),
    "floats": Image.fromarray(SOFT),
    "alpha": Image.fromarray(np.dstack([0 * LEVELS + 255, LEVELS])),
    "red": Image.fromarray(np.dstack([LEVELS, 0 * LEVELS, 0 * LEVELS])),
    "a palette of grays": Image.fromarray(LEVELS).convert("RGB").quantize(),
}


@pytest.mark.parametrize("name", SOFT_FORMS)
def test_soft_edges_are_set_above_half(tmp_path, name):
    assert_is(truth(tmp_path, SOFT_FORMS[name])[0], SOFT > 0.5)


@pytest.mark.parametrize("colour", [255, (255, 0, 0)])
def test_a_jpeg_is_set_above_half(tmp_path, colour):
    assert_is(truth(tmp_path, drawn(colour), suffix="jpg")[0], OBJECT)


VOID = {
    "gray": drawn(15, band=255),
    "palette": with_palette(drawn(1, band=255), [0, 0, 0, 128, 0, 0]),
    "colours": drawn((128, 0, 0), band=(224, 224, 192)),
    "16 bits": drawn(3, band=255, dtype=np.uint16),
}


@pytest.mark.parametrize("name", VOID)
def test_void_is_ignored(tmp_path, name):
    (sample,) = truth(tmp_path, VOID[name])
    assert sample.boxes == (BOX,)
    assert_is(sample, OBJECT, BAND)


def test_a_file_means_what_it_does_in_its_set(tmp_path):
    tiny = np.zeros((SIDE, SIDE), np.uint8)
    tiny[4:12, 4:12], tiny[7:9, 7:9] = 255, 40
    odd = drawn(255), drawn(255, 255), drawn(0), Image.fromarray(tiny)
    samples = truth(tmp_path, *odd, drawn(1, band=255), drawn(2, 2), drawn(2, 1))
    assert [s.boxes for s in samples[:4]] == [(), (), (), ((7, 7, 9, 9),)]
    assert_is(samples[0], NOTHING, OBJECT)
    assert_is(samples[1], NOTHING, ~NOTHING)
    assert read(tmp_path, frame=SIDE, limit=4) == samples[:4]


def test_binary_masks_may_be_full_empty_or_of_ones(tmp_path):
    clear = drawn((255, 255, 255, 0), (255, 255, 255, 0))
    samples = truth(tmp_path, drawn(255), drawn(255, 255), drawn(0), drawn(1), clear)
    assert [s.boxes for s in samples] == [(BOX,), ((0, 0, SIDE, SIDE),), (), (BOX,), ()]


@pytest.mark.parametrize(
    ("picture", "listed", "values"),
    [
        (drawn(1, 2, band=3), "1, 2, 3", "object=1,ignore=3"),
        (drawn(1, 2, band=3), "1, 2, 3", "background=2, ignore=3-9"),
        (drawn(255, band=128), "0, 128, 255", "object=255,ignore=128"),
        (drawn(1, band=-1, dtype=np.int32), "-1, 0, 1", "object=1,2,ignore=-1"),
        (
            drawn((255, 0, 0), 255, band=(0, 0, 255)),
            "255, #0000ff, #ff0000",
            "object=#FF0000,ignore=#0000ff",
        ),
    ],
)
def test_values_with_several_readings_are_asked_about(tmp_path, picture, listed, values):
    with pytest.raises(InputError, match=f"the values {listed}, .* --mask-values"):
        truth(tmp_path, picture)
    assert_is(truth(tmp_path, picture, values=values)[0], OBJECT, BAND)


def test_class_numbers_beside_binary_masks_are_asked_about(tmp_path):
    with pytest.raises(InputError, match="0, 1, 2, 255"):
        truth(tmp_path, drawn(1, other=2), drawn(255))


def test_an_inverted_soft_mask(tmp_path):
    assert_is(truth(tmp_path, Image.fromarray(~LEVELS), values="object=0")[0], SOFT > 0.5)


@pytest.mark.parametrize(
    "values", ["1", "thing=1", "object=", "object=5-2", "ignore=3", "object=1-4,ignore=3"]
)
def test_bad_mask_values(tmp_path, values):
    with pytest.raises(InputError, match="--mask-values"):
        truth(tmp_path, drawn(1), values=values)


def test_each_class_number_is_a_label(tmp_path):
    (folder := tmp_path / "masks").mkdir()
    whole, _ = truth(folder, drawn(8, band=255, other=12), drawn(12))
    assert whole.boxes == ((12, 16, 60, 60),)
    labels = write(tmp_path / "labels.csv", "8,cat\n12,dog\n")
    samples = read(folder, labels=labels, frame=SIDE, by_label=True)
    assert [(s.subject, s.boxes) for s in samples] == [
        ("cat", (BOX,)),
        ("dog", (OTHER_BOX,)),
        ("dog", (BOX,)),
    ]
    with_cat, without = read(folder, labels=labels, frame=SIDE, wanted="cat".__eq__)
    assert (with_cat.boxes, without.boxes) == ((BOX,), ())
    assert_is(with_cat, OBJECT, BAND)
    assert_is(without, NOTHING)
