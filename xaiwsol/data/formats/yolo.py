"""YOLO: a text file for each image, with `class x y width height` in fractions."""

from pathlib import Path

import yaml

from xaiwsol.data.classes import read_names
from xaiwsol.data.images import find_files
from xaiwsol.data.listed import Instance, Listed, own_number
from xaiwsol.data.text import read_text, read_words
from xaiwsol.errors import InputError

_NAME_FILES = ("classes.txt", "labels.txt", "_darknet.labels")
_OTHER_FILES = ("train.txt", "val.txt", "valid.txt", "test.txt", "readme")


def _class_names(folder: Path) -> dict[int, str]:
    """From the labels' folder, or one of the two above it."""
    for place in (folder, *folder.absolute().parents[:2]):
        for path in sorted(place.iterdir()):
            if path.suffix.lower() == ".names" or path.name.lower() in _NAME_FILES:
                return dict(enumerate(read_names(path)))
            if path.stem in ("data", "dataset") and path.suffix in (".yaml", ".yml"):
                try:
                    names = yaml.load(read_text(path), yaml.BaseLoader)["names"]
                    return {
                        int(k): str(v)
                        for k, v in (names.items() if isinstance(names, dict) else enumerate(names))
                    }
                except (yaml.YAMLError, KeyError, TypeError, ValueError):
                    raise InputError(f"{path} has no readable list of `names`.") from None
    return {}


def read(path: Path, photos: Path | None) -> list[Listed]:
    names, listed = _class_names(path if path.is_dir() else path.parent), []
    for name, file in find_files(path, {".txt"}).items():
        if file.name.lower().startswith(_NAME_FILES + _OTHER_FILES):
            continue
        item = Listed(name[:-4], (file, 1), in_fractions=True)
        for row in read_words(file):
            if len(row.cells) != 5:
                raise row.error(
                    f"expected class x y width height, but found {len(row.cells)} columns"
                )
            x, y, width, height = row.box(1)
            if max(x, y, width, height) > 1.5:
                raise row.error("YOLO's numbers are fractions of the image, and these are pixels")
            box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
            label = names.get(row.whole(0)) or own_number(row.whole(0))
            item.instances.append(Instance((file, row.line), label, box))
        listed.append(item)
    return listed
