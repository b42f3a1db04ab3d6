"""The one value that each pixel of a mask file holds: an index, an alpha, a gray or a colour."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from xaiwsol.data.annotations.mask_files.looks import Look, distinct, look_of, ranked
from xaiwsol.data.annotations.mask_files.values import COLOUR, MaskValues
from xaiwsol.errors import InputError

_MOST_BLENDS = 16  # colours that fill no area, in a mask with a colour for each class


def holds_indices(picture: Image.Image, mask_values: MaskValues | None, path: Path) -> bool:
    """Whether the mask's values are its palette's indices, and not the colours."""
    if picture.mode != "P":
        return False
    return not mask_values.by_colour if mask_values else _has_classes(picture, path)


def read_pixels(picture: Image.Image, mask_values: MaskValues | None, path: Path) -> np.ndarray:
    if picture.format in ("JPEG", "MPO"):
        if mask_values and not mask_values.survives_jpeg:
            raise InputError(f"{path} is a JPEG, which keeps no exact values. Save it as PNG.")
        return _above_half(picture)
    if len(picture.getbands()) == 1 and picture.mode != "P":
        return _whole_numbers(np.asarray(picture), path)
    if not picture.has_transparency_data:
        return _colours(np.asarray(picture.convert("RGB")), mask_values, path)
    pixels = np.asarray(picture.convert("RGBA"))
    colours, alpha = pixels[..., :3], pixels[..., 3]
    visible = alpha > alpha.max() // 2
    shown = visible if visible.any() else ~visible  # some tools leave the alpha at zero
    by_colour = mask_values and mask_values.by_colour
    if by_colour or visible.all() or _is_drawn_on_black(colours, shown):
        return _colours(colours * shown[..., None], mask_values, path)
    return visible * np.uint8(255)


def _border(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _above_half(jpeg: Image.Image) -> np.ndarray:
    tones = np.asarray(jpeg.convert("L"))
    if jpeg.mode != "L" and tones.max() < 192:  # pure red is darker than half
        tones = np.asarray(jpeg.convert("RGB")).max(2)
    return (tones > 127) * np.uint8(255)


def _whole_numbers(values: np.ndarray, path: Path) -> np.ndarray:
    if values.dtype == bool:
        return (values != 0) * np.uint8(255)
    if values.dtype.kind != "f":
        return values
    if not (abs(values) < 2**31).all():
        raise InputError(f"{path} holds NaN or infinity, which a mask cannot mean.")
    if (values % 1).any() and values.max() < 1.5:  # shares of 1, with 0.5 not above half
        return np.ceil(values.clip(0, 1) * 255 - 0.5).astype(np.uint8)
    return values.round().astype(np.int32)


def _has_classes(picture: Image.Image, path: Path) -> bool:
    """Whether a palette's indices hold the meaning, and are not just a way to store colours."""
    indices = np.asarray(picture)
    used = distinct(indices)
    swatch = picture.resize((len(used), 1))
    swatch.putdata(used.tolist())
    entries = np.asarray(swatch.convert("RGBA"))[0]
    colours, alpha = entries[:, :3], entries[:, 3]
    if (alpha[(used > 0) & (used < 255)] < 255).any():
        return False
    if len(used) > 2 and (colours == colours[:, :1]).all():
        values, ranks = ranked(np.asarray(picture.convert("RGB").getchannel(0)))
        if look_of(values, ranks)[0] in (Look.SOFT, Look.RATHER_SOFT):
            return False
    black = used[~colours.any(1) & (used < 255)]
    if used[0] > 0 or not len(black) or black[0] == 0 or alpha[0] == 0:
        return True
    # Tools that shrink a picture to a palette often put black last.
    border = _border(indices)
    if max(zero := (border == 0).mean(), np.isin(border, black).mean()) < 0.75:
        raise InputError(
            f"In {path}, the background may be index 0 or black, which is index {black[0]}. Say "
            "which with --mask-values background=0 or --mask-values background=#000000."
        )
    return bool(zero > 0.5)


def _is_drawn_on_black(colours: np.ndarray, shown: np.ndarray) -> bool:
    """Then the colours hold the shape, whatever else is transparent."""
    black, white = (cv2.inRange(colours, np.full(3, n), np.full(3, n)) > 0 for n in (0, 255))
    blacks, whites = (black & shown).sum() / shown.sum(), (white & shown).sum() / shown.sum()
    mostly = _border(black & shown).mean() > 0.5 or (blacks > 0.5 and blacks + whites > 0.99)
    return bool(mostly and blacks < 1)


def _colours(pixels: np.ndarray, mask_values: MaskValues | None, path: Path) -> np.ndarray:
    red, green, blue = map(np.asarray, cv2.split(pixels))
    if (grays := (red == green) & (green == blue)).all():
        return red
    colours = red.astype(np.int64) << 16 | green.astype(np.int32) << 8 | blue.astype(np.int32)
    colours |= COLOUR
    np.copyto(colours, red, where=grays)
    if mask_values or len(distinct(colours)) <= 2:
        return colours
    brightness = np.maximum(np.maximum(red, green), blue)
    values, ranks = ranked(brightness)
    if values[0] == 0 and look_of(values, ranks)[0] is Look.SOFT:
        return brightness
    values, ranks = ranked(colours)
    if len(values) > _MOST_BLENDS and look_of(values, ranks)[0] is not Look.NUMBERS:
        raise InputError(
            f"{path} has {len(values):,} colours, mostly blends. If it is a mask, name the "
            "object's colours, as in --mask-values object=#ff0000."
        )
    return colours
