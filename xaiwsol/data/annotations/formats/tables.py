"""CSV files: Kaggle's for ImageNet, and plain ones with a row for each box or fixation."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from xaiwsol.data.annotations.listed import Instance, Listed
from xaiwsol.data.annotations.splits import split_named
from xaiwsol.data.ids import IMAGE_COLUMN
from xaiwsol.data.samples import Box, from_centre, from_corner
from xaiwsol.data.text import HEADER_ROWS, Row, clean_id, first_among, read_rows, read_table
from xaiwsol.errors import InputError, some


class _Layout(NamedTuple):
    columns: Sequence[Sequence[str]]  # the titles that each may have
    box: Callable[[Row], Box] | None  # a fixation has none


# The cells of a row as it is read. The box's come last, as their number varies.
_LABEL, _WIDTH, _HEIGHT, _SPLIT, _ANGLE, _BOX = range(1, 7)


def _corners(row: Row) -> Box:
    return row.box(_BOX)


def _extent(row: Row) -> Box:
    return from_corner(*row.box(_BOX))


def _centred(row: Row) -> Box:
    return from_centre(*row.box(_BOX))


def _quadrilateral(row: Row) -> Box:
    numbers = row.box(_BOX) + row.box(_BOX + 4)
    return min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])


def _both(*patterns: str) -> list[list[str]]:
    return [[pattern.format(axis) for pattern in patterns] for axis in "xy"]


_FIRST = ("x0", "xmin", "left", "minx", "bboxleft"), ("y0", "ymin", "top", "miny", "bboxtop")
_LAST = ("x1", "xmax", "right", "maxx"), ("y1", "ymax", "bottom", "maxy")
_SIDES = (
    ("w", "bboxwidth", "bboxw", "boxwidth", "width"),
    ("h", "bboxheight", "bboxh", "boxheight", "height"),
)
_CENTRE = _both("c{}", "{}c", "{}center", "center{}", "{}centre", "centre{}")
_PLAIN_EXTENT = _Layout([*_both("{}", "bbox{}"), *_SIDES], _extent)
_LAYOUTS = (
    _Layout([[f"{axis}{n}"] for n in range(4) for axis in "xy"], _quadrilateral),
    _Layout([[f"{axis}{n + 1}"] for n in range(4) for axis in "xy"], _quadrilateral),
    _Layout([*_FIRST, *_LAST], _corners),
    _Layout([*_both("{}1"), *_both("{}2")], _corners),
    _PLAIN_EXTENT,
    _Layout([*_FIRST, *_SIDES], _extent),
    _Layout([*_both("{}1"), *_SIDES], _extent),
    _Layout([*_CENTRE, *_SIDES], _centred),
)
_FIXATIONS = _Layout(_both("{}", "fixation{}", "fix{}"), None)
# With one of these, x and y are more likely a box's.
_OF_A_BOX = {"x2", "y2", "w", "h", *_LAST[0], *_LAST[1], *_SIDES[0][1:4], *_SIDES[1][1:4]}
_LABELS = "label", "class", "classname", "category", "findinglabel", "labelname", "classid", "name"
_WIDTHS = "imagewidth", "imgwidth", "width"
_HEIGHTS = "imageheight", "imgheight", "height"
_SPLITS = "split", "subset", "set", "partition"
_LIKE_AN_IMAGE = re.compile(r"(?!class|label|cat|b?box|obj|ann).*(id|name|file|path|image|img)")
_NO_VALUE = {"", "na", "n/a", "nan", "null", "none", "-"}
_LOST = {*_NO_VALUE, "."}  # as eye trackers write it


def recognizes(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".txt")


def read(path: Path, photos: Path | None) -> list[Listed]:
    rows = read_rows(path)
    for header in rows[:HEADER_ROWS]:
        keys = set(header.keys)
        if "predictionstring" in keys:
            columns = {"ImageId": [_image_title(header)], "PredictionString": ["predictionstring"]}
            return list(map(_kaggle, read_table(path, columns, rows=rows)))
        for layout in _LAYOUTS:
            if all(map(keys.intersection, layout.columns)):
                return _plain(rows, header, layout)
        if all(map(keys.intersection, _FIXATIONS.columns)) and not keys & _OF_A_BOX:
            return _plain(rows, header, _FIXATIONS)
    widest = max(rows[:HEADER_ROWS], key=lambda row: len(row.cells)).cells if rows else ["nothing"]
    raise InputError(
        f"{path} has no header that says which columns hold the box; found {some(widest, 8)}. "
        "Title them x0,y0,x1,y1 for corners, x,y,w,h for a corner and the sides, or cx,cy,w,h for "
        "the centre and the sides; or x,y alone for fixations."
    )


def read_labels(path: Path) -> list[Listed]:
    """Each row's image, class and split, whatever else it has. It needs a column of labels."""
    rows = read_rows(path)
    for header in (row for row in rows[:HEADER_ROWS] if len(set(row.keys) - {""}) > 1):
        if first_among(_LABELS, header.keys):
            image = _image_title(header)
            titles = {
                "image": [image],
                "label": [t for t in _LABELS if t != image],
                "split": _SPLITS,
            }
            table = read_table(path, titles, ["split"], rows)
            listed = list(map(_listed, table))
            for item, row in zip(listed, table, strict=True):
                item.instances.append(Instance(item.place, row.label(1)))
            _mark_splits(listed, [row.cells[2] for row in table], header)
            return listed
    return []


def _mark_splits(listed: Sequence[Listed], names: Sequence[str], header: Row) -> None:
    splits = {name: split_named(name) for name in set(names) - {""}}
    if "split" in header.keys or any(splits.values()):
        for item, name in zip(listed, names, strict=True):
            if name:
                item.splits = (splits[name] or name,)


def _image_title(header: Row) -> str:
    if title := first_among((*IMAGE_COLUMN, "name"), header.keys):
        return title
    # Such as patientId. Its cells must then name the photos or the maps.
    likely = [key for key in header.keys if _LIKE_AN_IMAGE.fullmatch(key)]
    if len(likely) != 1:
        raise header.error("no column is known to hold the image; title that one `image`")
    return likely[0]


def _plain(rows: list[Row], header: Row, layout: _Layout) -> list[Listed]:
    keys = header.keys
    image = _image_title(header)
    box = [next(title for title in titles if title in keys) for titles in layout.columns]
    optional = {
        "label": [title for title in _LABELS if title != image],
        "image width": [title for title in _WIDTHS if title not in box],
        "image height": [title for title in _HEIGHTS if title not in box],
        "split": _SPLITS,
        "angle": ("rotation", "angle"),
    }
    if not layout.box:
        optional |= {"label": (), "angle": ()}
    columns = {"image": [image], **optional, **{title: [title] for title in box}}
    table = read_table(header.path, columns, optional, rows)
    listed = [_row(row, layout) for row in table]
    _mark_splits(listed, [row.cells[_SPLIT] for row in table], header)
    if _are_fractions(listed):
        if layout is _PLAIN_EXTENT:
            raise header.error(
                "in fractions, x,y may be a box's corner or its centre; title them x0,y0 or cx,cy"
            )
        for item in listed:
            item.in_fractions = True
    return listed


def _are_fractions(listed: Sequence[Listed]) -> bool:
    """As in OpenImages. No set has only boxes of a pixel or less."""
    boxes = [instance.box for item in listed for instance in item.instances if instance.box]
    return bool(boxes) and all(max(map(abs, box)) <= 1.1 for box in boxes)


def _listed(row: Row) -> Listed:
    if not row.cells[0]:
        raise row.error("the image is missing")
    return Listed(clean_id(row.cells[0]), row.place)


def _row(row: Row, layout: _Layout) -> Listed:
    item = _listed(row)
    cells = row.cells
    size = cells[_WIDTH : _HEIGHT + 1]
    # Beside w and h, width and height are the image's, unless they only repeat them.
    if any(size) and (layout.box is _corners or size != cells[-2:]):
        item.size = row.whole(_WIDTH, least=1), row.whole(_HEIGHT, least=1)
    if not layout.box:
        x, y = (math.nan if cells[c].lower() in _LOST else row.number(c) for c in (_BOX, _BOX + 1))
        item.fixations.append((x, y))
        return item
    if cells[_BOX].lower() in _NO_VALUE and all(c.lower() in _NO_VALUE for c in cells[_BOX:]):
        return item
    has_angle = cells[_ANGLE].lower() not in _NO_VALUE
    if has_angle and layout.box is not _quadrilateral and row.number(_ANGLE):
        raise row.error(
            "the box has an angle, which tools measure in several ways; give its four corners as "
            "x1,y1,x2,y2,x3,y3,x4,y4, or rename the column if it is no turn of the box"
        )
    item.instances.append(Instance(item.place, row.label(_LABEL), layout.box(row)))
    return item


def _kaggle(row: Row) -> Listed:
    item = _listed(row)
    words = row._replace(cells=row.cells[1].split())
    if len(words.cells) % 5:
        raise row.error("PredictionString should repeat label x0 y0 x1 y1")
    item.on_stored_pixels = True
    for first in range(0, len(words.cells), 5):
        item.instances.append(Instance(item.place, words.label(first), words.box(first + 1)))
    return item
