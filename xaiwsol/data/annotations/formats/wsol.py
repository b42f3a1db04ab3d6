"""wsolevaluation's metadata folder, with boxes or with masks."""

import os
import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from xaiwsol.data.annotations.listed import Instance, Listed, own_number
from xaiwsol.data.annotations.splits import split_named
from xaiwsol.data.ids import Ids, folder_name, names_a_photo
from xaiwsol.data.text import Row, child, clean_id, read_rows

# CUB and OpenImages, known by their class folders, number their classes in their own way.
_OWN_FOLDER = re.compile(r"(\d{3}\.[A-Z]\w+|0[0-9a-z_]*[a-z_][0-9a-z_]*|0\d{4})")


def _split_folders(path: Path) -> dict[str, Path]:
    """As in `metadata/CUB`. Training images may have no truth."""
    files = {split: child(path / split, "localization.txt") for split in ("train", "val", "test")}
    return {split: path / split for split, f in files.items() if f.is_file() and f.stat().st_size}


def _is_one_split(path: Path) -> bool:
    return path.name.lower() == "localization.txt" or child(path, "localization.txt").is_file()


def recognizes(path: Path) -> bool:
    return _is_one_split(path) or bool(_split_folders(path))


def _rows(path: Path) -> list[Row]:
    """The rows below any title or header, which has no numbers and names no photo."""
    rows = read_rows(path) if path.exists() else []
    return list(dropwhile(lambda row: not (row.has_numbers or names_a_photo(row.cells[0])), rows))


def read(path: Path, photos: Path | None) -> list[Listed]:
    if _is_one_split(path):
        folder = path if path.is_dir() else path.parent
        return _read_split(folder, photos, split_named(folder.absolute().name))
    folders = _split_folders(path).items()
    return [item for split, folder in folders for item in _read_split(folder, photos, split)]


def _read_split(folder: Path, photos: Path | None, split: str | None) -> list[Listed]:
    truth = _rows(child(folder, "localization.txt"))
    listing = child(folder, "image_ids.txt")
    rows = read_rows(listing, columns=False) if listing.exists() else truth
    if any(names_a_photo(row.cells[0]) for row in rows[:9]):
        rows = list(dropwhile(lambda row: not names_a_photo(row.cells[0]), rows))
    splits = (split,) if split else ()
    listed = {}
    for row in rows:
        image = clean_id(row.cells[0])
        listed[image] = Listed(image, row.place, on_stored_pixels=True, splits=splits)
    ids = Ids(listed)

    def about(rows: list[Row], columns: str) -> Iterator[tuple[Listed, Row]]:
        """Each row with its image, unless image_ids.txt leaves that out."""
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
        item.size = size
        item.place = row.place

    labels: dict[str, str] = {}
    for item, row in about(_rows(child(folder, "class_labels.txt")), "id,class"):
        label = row.label(1)
        if labels.setdefault(item.image, label) != label:
            raise row.error(f"{item.image} already has another class")

    if _has_own_numbering(labels):
        labels = {image: own_number(label) for image, label in labels.items()}

    if truth and any(map(names_a_photo, truth[0].cells[1:])):
        roots = [photos, folder.parent, folder]
        for item, row in about(truth, "id,instance[,ignore]"):
            file, *ignored = (_mask(row, cell, roots) for cell in row.cells[1:])
            item.instances.append(Instance(row.place, labels.get(item.image, ""), file=file))
            item.ignore_files += tuple(ignored)
    else:
        for item, row in about(truth, "id,x0,y0,x1,y1"):
            item.instances.append(Instance(row.place, labels.get(item.image, ""), row.box(1)))
    return list(listed.values())


def _has_own_numbering(labels: dict[str, str]) -> bool:
    folders = {(folder_name(image), n) for image, n in labels.items()}
    # A folder such as 00042 may also be its class's number, padded.
    are_numbers = all(folder == number.zfill(5) for folder, number in folders)
    return not are_numbers and all(_OWN_FOLDER.fullmatch(folder) for folder, _ in folders)


def _mask(row: Row, written: str, roots: list[Path | None]) -> Path:
    for root in filter(None, roots):
        if os.path.isfile(path := root / clean_id(written)):  # noqa: PTH113 (any text is safe)
            return path
    raise row.error(f"the mask {written} is not below the folder of the images")
