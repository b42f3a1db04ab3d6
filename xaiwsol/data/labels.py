"""Users' tables about classes: a mapping of labels, and another tool's predictions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from xaiwsol.data.ids import Ids
from xaiwsol.data.text import Row, column_key, read_rows
from xaiwsol.errors import InputError, some


def _key(label: str) -> str:
    return label.removeprefix("#").casefold()


def read_label_map(path: Path) -> dict[str, str]:
    """Rows of `label,class`. A title or a header does no harm, as it matches no label."""
    mapping: dict[str, str] = {}
    rows = read_rows(path)
    headers = [
        n for n, row in enumerate(rows) if sorted(map(column_key, row.cells)) == ["class", "label"]
    ]
    label = [*map(column_key, rows[headers[0]].cells)].index("label") if headers else 0
    for row in rows[headers[0] + 1 :] if headers else rows:
        if len(row.cells) != 2:
            raise row.error(f"expected label,class, but found {len(row.cells)} columns")
        if mapping.setdefault(_key(row.label(label)), row.label(1 - label)) != row.label(1 - label):
            raise row.error(f"{row.cells[label]} already has another class")
    return mapping


def mapped(label: str, mapping: Mapping[str, str]) -> str:
    return mapping.get(_key(label), label) if mapping else label


def read_predictions(path: Path, images: Sequence[str]) -> dict[str, list[str]]:
    """Rows of an image and up to five classes, the likeliest first, in columns or in one cell."""
    ids = Ids(images)
    found: dict[str, list[str]] = {}
    for row in read_rows(path):
        if image := ids.at_most_one(row):
            guesses = _guesses(row)
            if found.setdefault(image, guesses) != guesses:
                raise row.error(f"{image} already has other predictions")
    if missing := [image for image in images if image not in found]:
        raise InputError(
            f"{path} has no predictions for {some(missing)}. Its first column must be the image."
        )
    return found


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
