"""A photo's values as 8-bit RGB, by the range that they really have."""

import re
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from xaiwsol.errors import InputError

Tones = tuple[float, float]  # the values of black and of white
_OVERSHOOT = 0.1  # that resampling or sharpening leaves in floats


class UnknownRangeError(InputError):
    """A deep photo's range is unknown. That holds for its whole set, so it stops a command."""

    def __init__(self, name: object, low: float, peak: float) -> None:
        self.photo_range = low, max(peak, low + 1e-6)
        super().__init__(
            f"{name} has values from {low:g} to {peak:g}, and does not say which is white. Give "
            "the range with --tones BLACK,WHITE, such as 0,4095 for 12 bits."
        )


class _Stated(NamedTuple):
    """What a file says of its values."""

    white: float | None
    inverted: bool


def as_rgb(photo: Image.Image, tones: Tones | None, name: object) -> Image.Image:
    """The photo as a viewer shows it: with its true tones, on white where it is transparent."""
    if photo.mode[0] in "IF":  # Pillow would clip these to white or black
        stated = _stated(photo)
        photo = _stretched(np.asarray(photo), tones, stated, name)
    elif _has_deep_colours(photo):
        photo = _deep_colours(photo, tones, name)
    elif tones and 1 < max(tones) <= 255:  # any other range is that of the set's deeper photos
        photo = _stretched(np.asarray(photo.convert("RGBA")), tones, _Stated(255, False), name)
    if photo.has_transparency_data:
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    return photo if photo.mode == "RGB" else photo.convert("RGB")


def _file_bytes(photo: Image.Image, count: int = -1) -> bytes:
    """Pillow keeps the file only until it has loaded the pixels."""
    if not (file := getattr(photo, "fp", None)):
        return b""
    file.seek(0)
    return file.read(count)


def _stated(photo: Image.Image) -> _Stated:
    if photo.format == "PNG":
        chunks = _file_bytes(photo, 2**16).partition(b"IDAT")[0]
        bits = re.search(rb"\0\0\0[\1-\4]sBIT([\1-\x10])", chunks)
        return _Stated(2 ** bits[1][0] - 1 if bits else None, False)
    if photo.format == "PPM" and photo.mode != "F":  # Pillow scales it by its stated maximum
        return _Stated(65535, False)
    tags = getattr(photo, "tag_v2", {})
    white = 4095 if tags.get(ExifTags.Base.BitsPerSample) == (12,) else None
    if photo.mode != "F" and (greatest := tags.get(ExifTags.Base.MaxSampleValue)):
        # Some writers put the photo's own peak there, and not the sensor's.
        white = next((top for top in (2**n - 1 for n in range(8, 17)) if top == greatest[0]), white)
    return _Stated(white, tags.get(ExifTags.Base.PhotometricInterpretation) == 0)


def _has_deep_colours(photo: Image.Image) -> bool:
    if photo.format not in ("PNG", "TIFF") or photo.mode == "CMYK":
        return False
    return any(";16" in str(tile[3]) for tile in getattr(photo, "tile", ())[:1])


def _deep_colours(photo: Image.Image, tones: Tones | None, name: object) -> Image.Image:
    """Pillow keeps the upper 8 of 16 bits, which serves only a photo that uses them."""
    import cv2

    content = _file_bytes(photo)
    stated = _stated(photo)
    if not tones and np.asarray(photo)[..., :3].max() >= 64:
        return photo
    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None or values.ndim != 3:
        raise InputError(f"{name} has 16-bit colours that cannot be read. Save it as PNG.")
    return _stretched(values[..., [2, 1, 0, 3][: values.shape[2]]], tones, stated, name)


def _stretched(
    values: np.ndarray, tones: Tones | None, stated: _Stated, name: object
) -> Image.Image:
    """Gray, RGB or RGBA values as a picture of 8 bits. NaN, which is no value, shows black."""
    colours = values[..., :3] if values.ndim == 3 else values
    if not tones:
        top = _white(colours, stated.white, name)
        tones = (top, 0) if stated.inverted else (0, top)
    black, white = tones
    shifted = colours - np.float32(black) if black else colours
    with np.errstate(over="ignore", invalid="ignore"):
        levels = np.nan_to_num((shifted * (255 / (white - black))).round().clip(0, 255), copy=False)
    if values.ndim == 3 and values.shape[2] == 4:
        levels = np.dstack([levels, values[..., 3] >> 8 * (values.itemsize - 1)])
    return Image.fromarray(levels.astype(np.uint8))


def _white(values: np.ndarray, stated: float | None, name: object) -> float:
    """The top of the only usual range that the values fit."""
    floats = values.dtype.kind == "f"
    known = values[np.isfinite(values)] if floats else values
    low, peak = (float(known.min()), float(known.max())) if known.size else (0, 0)
    if stated and low >= 0 and peak <= stated:
        return stated
    # Each range's top, and the least peak that tells it from a narrower one, such as 14 bits.
    ranges = {1: 0} if floats else {}
    ranges |= {255: 128 if values.itemsize == 2 else 16, 65535: 2**14}
    slack = _OVERSHOOT if floats else 0
    for top, least in ranges.items():
        if low >= -slack * top and least <= peak <= top + slack * top:
            return top
    # Values past a stated depth were scaled up to 16 bits, as were those that repeat one byte.
    if not floats and low >= 0 and peak <= 65535 and (stated or not (values % 257).any()):
        return 65535
    raise UnknownRangeError(name, low, peak)
