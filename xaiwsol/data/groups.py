"""A user's CSV file that puts images into groups."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from xaiwsol.data.ids import IMAGE_COLUMN, Ids
from xaiwsol.data.text import Row, read_table
from xaiwsol.errors import InputError, some


def read_groups(path: Path, images: Iterable[str]) -> dict[str, str]:
    """Every row must name one of the images."""
    ids, rows = Ids(images), _rows(path)
    for row in rows:
        if not ids.at_most_one(row):
            raise row.error(f"there is no photo '{row.cells[0]}'")
    return _by_image(rows, ids)


class Groups:
    """Every image that is asked about must have a row. The table may hold others too."""

    def __init__(self, path: Path) -> None:
        self._path, self._rows = path, _rows(path)
        self._known: dict[str, str] = {}

    def of(self, images: np.ndarray) -> np.ndarray:
        """From ids as bytes to their groups' names."""
        ids = [image.decode() for image in images]
        if not self._known.keys() >= set(ids):
            self._known |= _by_image(self._rows, Ids(ids))
        if missing := [image for image in ids if image not in self._known]:
            raise InputError(f"{self._path} has no group for {some(missing)}. Add a row for each.")
        return np.array([self._known[image] for image in ids])


def _rows(path: Path) -> list[Row]:
    if not (rows := read_table(path, {"image": IMAGE_COLUMN, "group": ("group",)})):
        raise InputError(f"{path} has no rows. Give a row of image,group for each photo.")
    return rows


def _by_image(rows: list[Row], ids: Ids) -> dict[str, str]:
    groups: dict[str, str] = {}
    spelling: dict[str, str] = {}
    for row in rows:
        written, group = row.cells[0], row.label(1)
        group = spelling.setdefault(group.casefold(), group)
        if image := ids.at_most_one(row):
            if not group or row.is_spreadsheet_error(1):
                raise row.error(f"{written} has no group")
            if groups.setdefault(image, group) != group:
                raise row.error(f"{written} is already in the group {groups[image]}")
    return groups
