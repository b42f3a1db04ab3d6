"""CUB-200-2011's own layout."""

from itertools import dropwhile
from pathlib import Path

from xaiwsol.data.annotations.listed import Instance, Listed, class_label
from xaiwsol.data.samples import from_corner
from xaiwsol.data.text import Row, child, clean_id, read_words
from xaiwsol.errors import InputError, some

_SPLITS = {"1": "train", "0": "test"}


def recognizes(path: Path) -> bool:
    return path.name.lower() == "bounding_boxes.txt" or child(path, "bounding_boxes.txt").is_file()


def _rows(path: Path) -> list[Row]:
    """The rows below any title or header."""
    return list(dropwhile(lambda row: not row.cells[0][0].isdecimal(), read_words(path)))


def read(path: Path, photos: Path | None) -> list[Listed]:
    folder = path if path.is_dir() else path.parent

    def column(name: str) -> dict[int, str]:
        file = child(folder, name)
        rows = _rows(file) if file.exists() else []
        return {row.whole(0): " ".join(row.cells[1:]) for row in rows}

    names = {str(number): name for number, name in column("classes.txt").items()}
    numbers = column("image_class_labels.txt")
    listed: dict[int, Listed] = {}
    for row in _rows(child(folder, "images.txt")):
        item = Listed(clean_id(" ".join(row.cells[1:])), row.place, on_stored_pixels=True)
        if listed.setdefault(row.whole(0), item).image != item.image:
            raise row.error(f"the id {row.cells[0]} is used twice")
    if (file := child(folder, "train_test_split.txt")).exists():
        for row in _rows(file):
            if len(row.cells) != 2 or row.cells[1] not in _SPLITS:
                raise row.error("expected an id, then 1 for training or 0 for test")
            if row.whole(0) in listed:
                listed[row.whole(0)].splits = (_SPLITS[row.cells[1]],)
        if missing := [item.image for item in listed.values() if not item.splits]:
            raise InputError(f"{file} has no row for {some(missing)}. Add one for each image.")
    for row in _rows(child(folder, "bounding_boxes.txt")):
        if len(row.cells) != 5:
            raise row.error(f"expected id x y width height, but found {len(row.cells)} columns")
        if owner := listed.get(row.whole(0)):
            number = numbers.get(row.whole(0), "")
            label = number and class_label(names.get(number), number)
            owner.instances.append(Instance(row.place, label, from_corner(*row.box(1))))
    return list(listed.values())
