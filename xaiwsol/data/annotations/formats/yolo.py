"""YOLO: a text file for each image, with a box or a polygon in fractions on each line."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from xaiwsol.data.annotations import shapes
from xaiwsol.data.annotations.formats.yolo_names import NAME_FILES, Description, describe
from xaiwsol.data.annotations.listed import Bitmap, Instance, Listed, class_label
from xaiwsol.data.annotations.splits import is_list, mark_from_lists
from xaiwsol.data.images import find_files
from xaiwsol.data.samples import Size, from_centre
from xaiwsol.data.text import Row, read_words

_BESIDE_IMAGES = re.compile(r"^(train|valid|val|test)/labels/")


def read(path: Path, photos: Path | None) -> list[Listed]:
    description = describe(path)
    listed = []
    for name, file in find_files(path, {".txt"}).items():
        if file.name.lower().startswith((*NAME_FILES, "readme")) or is_list(file):
            continue
        instances = [_object(row, description) for row in read_words(file)]
        image = _BESIDE_IMAGES.sub(r"\1/images/", name[:-4])
        listed.append(Listed(image, (file, 1), None, instances, in_fractions=True))
    mark_from_lists(listed, path)
    return listed


def _object(row: Row, description: Description) -> Instance:
    count = len(row.cells)
    is_box = count == 5 or (count > 5 and description.has_keypoints)
    if not is_box and (count < 7 or count % 2 == 0):
        raise row.error(
            f"expected class x y width height, or a class and a polygon, but found {count} columns"
        )
    numbers = row.box(1) if is_box else [row.number(column) for column in range(1, count)]
    if max(map(abs, numbers)) > 1.5:
        raise row.error("YOLO's numbers are fractions of the image, and these are pixels")
    label = class_label(description.names.get(row.whole(0)), row.whole(0))
    if is_box:
        return Instance(row.place, label, from_centre(*numbers))
    (polygon,) = shapes.checked_polygons([numbers], row.place)
    return Instance(row.place, label, shapes.bounding_box(polygon), partial(_draw, polygon))


def _draw(fractions: np.ndarray, side: int, size: Size) -> Bitmap:
    return shapes.from_polygons([fractions * size], side, size)
