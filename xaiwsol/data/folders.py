"""Photos in a folder for each class."""

from pathlib import Path
from typing import NamedTuple

from xaiwsol.data.images import find_files
from xaiwsol.data.text import clean_id
from xaiwsol.errors import InputError, some


class Labelled(NamedTuple):
    path: Path
    label: int


def class_folders(root: Path) -> dict[str, dict[str, Path]]:
    """Each class's photos by their ids, the paths below `root`. Stray files are passed over."""
    folders = sorted(
        p for p in root.iterdir() if p.is_dir() and not p.name.startswith((".", "__MACOSX"))
    )
    if not folders:
        raise InputError(f"{root} has no folders. Put each class's photos in a folder of its name.")
    found = {
        (name := clean_id(folder.name)): {
            f"{name}/{image}": path for image, path in find_files(folder).items()
        }
        for folder in folders
    }
    if empty := [name for name, photos in found.items() if not photos]:
        raise InputError(
            f"In {root}, the class folder {some(empty)} has no photos. Fill it or remove it."
        )
    return found
