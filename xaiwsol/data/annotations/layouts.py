"""Telling the format of annotations from their files."""

from collections import Counter
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from xaiwsol.data.annotations.formats import mask_folder, voc, yolo
from xaiwsol.data.annotations.listed import Listed
from xaiwsol.data.annotations.splits import is_list
from xaiwsol.data.ids import PHOTO_SUFFIXES
from xaiwsol.data.images import find_files
from xaiwsol.errors import InputError

Reader = Callable[[Path, Path | None], list[Listed]]
# Modules of `formats`. The first whose `recognizes(path)` is true reads the path.
FORMATS = "wsol", "cub", "caltech", "voc", "coco", "tables"
_FOLDERS: dict[str, Reader] = {".xml": voc.read, ".txt": yolo.read}


def reader_of(path: Path) -> Reader:
    for name in FORMATS:
        module = import_module(f"xaiwsol.data.annotations.formats.{name}")
        if module.recognizes(path):
            return module.read
    if path.is_file():
        raise InputError(
            f"{path} is no known kind of annotation file. Give JSON, XML or CSV, or a folder."
        )
    return _folder_reader(path)


def _folder_reader(path: Path) -> Reader:
    """A folder with a file for each image goes by its commonest kind of file."""
    files = find_files(path, {".json", ".csv", *_FOLDERS, *PHOTO_SUFFIXES}).values()
    counts = Counter(file.suffix.lower() for file in files if not is_list(file))
    pictures = sum(counts[suffix] for suffix in PHOTO_SUFFIXES)
    # A stray note beside the files is no second format.
    most = max(counts[suffix] for suffix in _FOLDERS)
    suffixes = [suffix for suffix in _FOLDERS if counts[suffix] and counts[suffix] >= most / 2]
    if len(suffixes) > 1:
        raise InputError(f"{path} holds both XML and YOLO files. Name the folder of one of them.")
    if suffixes and (most > 1 or pictures < 2):
        return _FOLDERS[suffixes[0]]
    if pictures and not counts[".json"] + counts[".csv"]:
        return mask_folder.read
    raise InputError(
        f"{path} holds no annotations of a known layout. If they are one file, name that."
    )
