"""A user's CSV file that puts images into groups."""

from collections.abc import Iterable
from pathlib import Path

from xaiwsol.data.ids import Ids
from xaiwsol.data.text import read_table
from xaiwsol.errors import some

IMAGE_COLUMN = ("image", "imageid", "id", "file", "filename", "path", "photo")


def read_groups(path: Path, images: Iterable[str]) -> dict[str, str]:
    ids = Ids(images)
    groups: dict[str, str] = {}
    spelling: dict[str, str] = {}
    for row in read_table(path, {"image": IMAGE_COLUMN, "group": ("group",)}):
        written, group = row.cells
        found = ids.meanings(written)
        if len(found) != 1:
            raise row.error(
                f"'{written}' may mean {some(found)}; add its folder"
                if found
                else f"there is no photo '{written}'"
            )
        if not group:
            raise row.error(f"{written} has no group")
        group = spelling.setdefault(group.casefold(), group)
        if groups.setdefault(found[0], group) != group:
            raise row.error(f"{written} is already in the group {groups[found[0]]}")
    return groups
