"""CSV files: Kaggle's for ImageNet, and plain ones with a row for each box."""

from pathlib import Path

from xaiwsol.data.ids import IMAGE_COLUMN
from xaiwsol.data.listed import Instance, Listed
from xaiwsol.data.text import Row, clean_id, column_key, read_rows, read_table

_LABEL = ("label", "class", "classname", "category", "findinglabel", "labelname", "classid", "name")
_CORNERS = {
    "x0": ("x0", "xmin", "left"),
    "y0": ("y0", "ymin", "top"),
    "x1": ("x1", "xmax", "right"),
    "y1": ("y1", "ymax", "bottom"),
}
_FROM_ONE = {name: (name,) for name in ("x1", "y1", "x2", "y2")}
_EXTENT = {
    "x": ("x", "bboxx", *_CORNERS["x0"]),
    "y": ("y", "bboxy", *_CORNERS["y0"]),
    "w": ("w", "width", "bboxwidth"),
    "h": ("h", "height", "bboxheight"),
}
_NO_VALUE = {"", "na", "n/a", "nan", "null", "none", "-"}


def read(path: Path, photos: Path | None) -> list[Listed]:
    rows = read_rows(path)
    headers = [set(map(column_key, row.cells)) for row in rows[:50]]
    if any("predictionstring" in titles for titles in headers):
        return [
            _kaggle(row)
            for row in read_table(
                path,
                {"ImageId": IMAGE_COLUMN, "PredictionString": ("predictionstring",)},
                rows=rows,
            )
        ]

    layouts = _CORNERS, _FROM_ONE, _EXTENT
    box = next(
        (b for titles in headers for b in layouts if all(map(titles.intersection, b.values()))),
        _CORNERS,
    )
    size = {
        side: (f"image{side}", f"img{side}", *([] if box is _EXTENT else [side]))
        for side in ("width", "height")
    }
    columns = {"image": (*IMAGE_COLUMN, "name"), **box, "label": _LABEL, **size}
    if not any(titles.intersection(IMAGE_COLUMN) for titles in headers):
        columns["label"] = _LABEL[:-1]  # there, `name` is the image's
    return [
        _plain(row, box is _EXTENT) for row in read_table(path, columns, ("label", *size), rows)
    ]


def _listed(row: Row) -> Listed:
    if not row.cells[0]:
        raise row.error("the image is missing")
    return Listed(clean_id(row.cells[0]), (row.path, row.line))


def _plain(row: Row, by_extent: bool) -> Listed:
    item = _listed(row)
    if row.cells[6] or row.cells[7]:
        item.size = row.whole(6, least=1), row.whole(7, least=1)
    if not all(cell.lower() in _NO_VALUE for cell in row.cells[1:5]):
        x0, y0, x1, y1 = row.box(1)
        item.instances.append(
            Instance(
                item.place,
                row.label(5),
                (x0, y0, x0 + x1, y0 + y1) if by_extent else (x0, y0, x1, y1),
            )
        )
    return item


def _kaggle(row: Row) -> Listed:
    item, words = _listed(row), row._replace(cells=row.cells[1].split())
    if len(words.cells) % 5:
        raise row.error("PredictionString should repeat label x0 y0 x1 y1")
    item.instances = [
        Instance(item.place, words.label(n), words.box(n + 1))
        for n in range(0, len(words.cells), 5)
    ]
    return item
