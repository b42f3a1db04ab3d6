"""Putting one image's annotations on its upright photo."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from xaiwsol.data import images, masks
from xaiwsol.data.ids import names_a_photo
from xaiwsol.data.labels import mapped
from xaiwsol.data.listed import Bitmap, Listed, error_at
from xaiwsol.data.orientation import NO_TURN
from xaiwsol.data.samples import FRAME, Box, Sample, Size, box_fault
from xaiwsol.errors import InputError


def as_samples(
    item: Listed,
    photo: Path | None,
    labels: Mapping[str, str],
    frame: int | None,
    by_label: bool,
    upright: bool,
) -> list[Sample]:
    """With a `frame`, the samples carry masks."""
    bitmaps = [
        i.mask(frame or FRAME) if i.mask and (frame or not i.box) else None for i in item.instances
    ]
    drawn_at = next((bitmap.size for bitmap in bitmaps if bitmap), None)
    try:
        actual, turn = images.header(photo) if photo else (None, NO_TURN)
    except InputError:  # it is named when it is to be decoded, and costs only itself
        actual, turn = None, NO_TURN
    size = item.size or (
        drawn_at if drawn_at and (not actual or drawn_at == actual[::-1]) else actual
    )
    if size is None:
        if photo is None and (item.instances or not names_a_photo(item.image)):
            raise error_at(
                item.place, f"the size of {item.image} is not stated, and its photo was not found"
            )
        subjects = (
            dict.fromkeys(mapped(i.label, labels) for i in item.instances) if by_label else [""]
        )
        return [
            Sample(item.image, None if item.instances else (FRAME, FRAME), subject=s)
            for s in subjects
        ]

    mirrors = None
    if actual and size != actual and size == actual[::-1]:
        if not turn.swaps:
            raise error_at(
                item.place,
                f"{item.image} is {actual[0]}×{actual[1]}, so its width and height are swapped",
            )
        mirrors = turn[1:] if upright else None

    found = []
    for instance, bitmap in zip(item.instances, bitmaps, strict=True):
        box = instance.box or (bitmap and _box_of(bitmap, size))
        if box:
            if item.in_fractions:
                box = _scaled(box, (1, 1), size)
                box = round(box[0]), round(box[1]), round(box[2]), round(box[3])
            if fault := box_fault(box, size):
                raise error_at(instance.place, f"the box of {item.image} {fault}")
            if by_label and not instance.label:
                raise error_at(
                    instance.place, "--target label needs a label, and this object has none"
                )
            found.append(
                (
                    _turned(box, size, mirrors) if mirrors else box,
                    mapped(instance.label, labels),
                    bitmap,
                )
            )

    samples = []
    for subject in dict.fromkeys(label for _, label, _ in found) if by_label else [""]:
        own = [entry for entry in found if entry[1] == subject] if subject else found
        boxes, names, drawn = zip(*own, strict=True) if own else ((), (), ())
        mask = None
        if frame:
            layers = (
                _union(group, frame, mirrors)
                for group in (list(drawn), [m(frame) for m in item.ignored])
            )
            mask = masks.pack(*layers)
        samples.append(
            Sample(item.image, size[::-1] if mirrors else size, boxes, names, subject, mask)
        )
    return samples


def _scaled(box: Box, old: Size, new: Size) -> Box:
    (x0, y0, x1, y1), (width, height) = box, new
    return x0 * width / old[0], y0 * height / old[1], x1 * width / old[0], y1 * height / old[1]


def _box_of(bitmap: Bitmap, size: Size) -> Box | None:
    return bitmap.box and _scaled(bitmap.box, bitmap.size, size)


def _turned(box: Box, stored: Size, mirrors: tuple[bool, bool]) -> Box:
    (y0, x0, y1, x1), (height, width) = box, stored
    if mirrors[0]:
        x0, x1 = width - x1, width - x0
    if mirrors[1]:
        y0, y1 = height - y1, height - y0
    return x0, y0, x1, y1


def _union(bitmaps: list[Bitmap], frame: int, mirrors: tuple[bool, bool] | None) -> np.ndarray:
    pixels = np.zeros((frame, frame), bool)
    for bitmap in bitmaps:
        pixels |= bitmap.pixels
    return pixels.T[:: -1 if mirrors[1] else 1, :: -1 if mirrors[0] else 1] if mirrors else pixels
