"""Users' tables about classes: a mapping of labels, and another tool's predictions."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from xaiwsol.data.ids import IMAGE_COLUMN, Ids
from xaiwsol.data.text import Row, column_key, read_rows, read_table
from xaiwsol.errors import InputError, some


def _key(label: str) -> str:
    return label.removeprefix("#").casefold()


def read_label_map(path: Path, labels: Collection[str]) -> dict[str, str]:
    """Rows of `label,class`, with or without that header."""
    rows = read_rows(path)
    if any({"label", "class"} <= set(map(column_key, row.cells)) for row in rows[:50]):
        rows = read_table(path, {"label": ["label"], "class": ["class"]}, rows=rows)
    mapping: dict[str, str] = {}
    for row in rows:
        if len(row.cells) != 2 or "" in row.cells:
            raise row.error("expected a label and its class")
        if mapping.setdefault(_key(row.label(0)), row.label(1)) != row.label(1):
            raise row.error(f"{row.cells[0]} already has another class")
    if not mapping:
        raise InputError(f"{path} is empty. Give a row of label,class for each label.")
    return mapping


def mapped(label: str, mapping: Mapping[str, str]) -> str:
    return mapping.get(_key(label), label) if mapping else label


def read_predictions(path: Path, images: Sequence[str]) -> dict[str, list[str]]:
    """Rows of an image and up to five classes, the likeliest first, in columns or in one cell."""
    ids = Ids(images)
    found: dict[str, list[str]] = {}
    for row in _prediction_rows(path):
        if image := ids.at_most_one(row):
            guesses = _guesses(row)
            if found.setdefault(image, guesses) != guesses:
                raise row.error(f"{image} already has other predictions")
    if missing := [image for image in images if image not in found]:
        raise InputError(
            f"{path} has no predictions for {some(missing)}. Its first column must be the image."
        )
    return found


def _prediction_rows(path: Path) -> list[Row]:
    """By the header's titles if there is one, such as `image,top1,top2` or `file,prediction`."""
    rows = read_rows(path)
    for header in rows[:50]:
        keys = list(map(column_key, header.cells))
        titles = sorted(key for key in keys if re.fullmatch(r"(top|pred[a-z]*)\d?", key))
        if titles and set(keys).intersection(IMAGE_COLUMN):
            table = read_table(path, {"image": IMAGE_COLUMN} | {t: [t] for t in titles}, rows=rows)
            return [
                row._replace(cells=row.cells[:2] + [c for c in row.cells[2:] if c]) for row in table
            ]
    return rows


def _guesses(row: Row) -> list[str]:
    cells = row.cells[1:]
    if len(cells) == 1 and all(word.lstrip("n").isdecimal() for word in cells[0].split()):
        cells = cells[0].split()
    guesses = [row._replace(cells=cells).label(column) for column in range(len(cells))]
    if (
        not guesses
        or "" in guesses
        or any(g.replace(".", "", 1).lstrip("-").isdecimal() and not g.isdecimal() for g in guesses)
    ):
        raise row.error("expected the image and its likeliest classes, with no scores")
    return guesses[:5]
