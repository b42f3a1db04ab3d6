"""Photos in a folder for each class."""

from pathlib import Path
from typing import NamedTuple

from xaiwsol.data.images import find_files
from xaiwsol.data.text import clean_id
from xaiwsol.data.walk import is_hidden
from xaiwsol.errors import InputError, some


class Labelled(NamedTuple):
    path: Path
    label: int


def class_folders(root: Path) -> dict[str, dict[str, Path]]:
    """Each class's photos by their ids, the paths below `root`. Stray files are passed over."""
    folders = sorted(p for p in root.iterdir() if p.is_dir() and not is_hidden(p.name))
    if not folders:
        raise InputError(f"{root} has no folders. Put each class's photos in a folder of its name.")
    by_class: dict[str, dict[str, Path]] = {clean_id(folder.name): {} for folder in folders}
    # One walk for all classes, so that a link to another class adds nothing.
    for image, path in find_files(root).items():
        if (name := image.partition("/")[0]) in by_class:
            by_class[name][image] = path
    if empty := [name for name, photos in by_class.items() if not photos]:
        raise InputError(
            f"In {root}, the class folder {some(empty)} has no photos. Fill it or remove it."
        )
    return by_class
