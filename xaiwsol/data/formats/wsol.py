"""wsolevaluation's metadata folder, with boxes or with masks."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile
from pathlib import Path

from xaiwsol.data import masks
from xaiwsol.data.ids import Ids, names_a_photo
from xaiwsol.data.listed import Instance, Listed, Mask, own_number
from xaiwsol.data.text import Row, child, clean_id, read_rows

# CUB and OpenImages, known by their class folders, number their classes in their own way.
_OWN_NUMBERING = re.compile(r"(^|/)(\d{3}\.[A-Z]\w+|0[0-9a-z_]*[a-z_][0-9a-z_]*)/[^/]+$")


def recognizes(path: Path) -> bool:
    return path.name.lower() == "localization.txt" or child(path, "localization.txt").is_file()


def _rows(path: Path) -> list[Row]:
    """Without a title or header, which has no numbers and names no photo."""
    rows = read_rows(path) if path.exists() else []
    return list(
        dropwhile(lambda row: not row.has_numbers and not names_a_photo(row.cells[0]), rows)
    )


def read(path: Path, photos: Path | None) -> list[Listed]:
    folder = path if path.is_dir() else path.parent
    truth = _rows(child(folder, "localization.txt"))
    listing = child(folder, "image_ids.txt")
    rows = read_rows(listing, columns=False) if listing.exists() else truth
    if any(names_a_photo(row.cells[0]) for row in rows[:9]):
        rows = list(dropwhile(lambda row: not names_a_photo(row.cells[0]), rows))
    listed = {
        (image := clean_id(row.cells[0])): Listed(image, (row.path, row.line)) for row in rows
    }
    ids = Ids(listed)

    def about(rows: list[Row], columns: str) -> Iterator[tuple[Listed, Row]]:
        """Rows of images that image_ids.txt leaves out are passed over."""
        widths = range(columns.partition("[")[0].count(",") + 1, columns.count(",") + 2)
        for row in rows:
            if len(row.cells) not in widths:
                raise row.error(f"expected {columns}, but found {len(row.cells)} columns")
            if item := listed.get(row.cells[0]) or listed.get(ids.at_most_one(row) or ""):
                yield item, row

    for item, row in about(_rows(child(folder, "image_sizes.txt")), "id,width,height"):
        size = row.whole(1, least=1), row.whole(2, least=1)
        if item.size not in (None, size):
            raise row.error(f"{item.image} already has another size")
        item.size, item.place = size, (row.path, row.line)

    labels: dict[str, str] = {}
    own = all(_OWN_NUMBERING.search(image) for image in listed)
    for item, row in about(_rows(child(folder, "class_labels.txt")), "id,class"):
        label = own_number(row.label(1)) if own else row.label(1)
        if labels.setdefault(item.image, label) != label:
            raise row.error(f"{item.image} already has another class")

    if truth and any(map(names_a_photo, truth[0].cells[1:])):
        for item, row in about(truth, "id,instance[,ignore]"):
            instance, *ignored = (
                _mask(row, cell, [photos, folder.parent, folder]) for cell in row.cells[1:]
            )
            item.instances.append(
                Instance((row.path, row.line), labels.get(item.image, ""), None, instance)
            )
            item.ignored += tuple(ignored)
    else:
        for item, row in about(truth, "id,x0,y0,x1,y1"):
            item.instances.append(
                Instance((row.path, row.line), labels.get(item.image, ""), row.box(1))
            )
    return list(listed.values())


def _mask(row: Row, written: str, roots: list[Path | None]) -> Mask:
    for root in filter(None, roots):
        if (path := root / clean_id(written)).is_file():
            return partial(masks.from_file, path)
    raise row.error(f"the mask {written} is not below the folder of the images")
