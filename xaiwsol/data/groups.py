"""A user's CSV file that puts images into groups."""

from collections.abc import Iterable
from pathlib import Path

from xaiwsol.data.ids import IMAGE_COLUMN, Ids
from xaiwsol.data.text import read_table
from xaiwsol.errors import InputError


def read_groups(path: Path, images: Iterable[str]) -> dict[str, str]:
    ids = Ids(images)
    groups: dict[str, str] = {}
    spelling: dict[str, str] = {}
    for row in read_table(path, {"image": IMAGE_COLUMN, "group": ("group",)}):
        written, group = row.cells[0], row.label(1)
        if not (image := ids.at_most_one(row)):
            raise row.error(f"there is no photo '{written}'")
        if not group or row.is_spreadsheet_error(1):
            raise row.error(f"{written} has no group")
        group = spelling.setdefault(group.casefold(), group)
        if groups.setdefault(image, group) != group:
            raise row.error(f"{written} is already in the group {groups[image]}")
    if not groups:
        raise InputError(f"{path} has no rows. Give a row of image,group for each photo.")
    return groups
