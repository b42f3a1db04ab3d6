"""Telling the format of annotations from their files."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from xaiwsol.data.annotations.formats import (
    caltech,
    coco,
    cub,
    mask_folder,
    tables,
    voc,
    wsol,
    yolo,
)
from xaiwsol.data.annotations.listed import Listed
from xaiwsol.data.annotations.splits import is_list
from xaiwsol.data.ids import PHOTO_SUFFIXES
from xaiwsol.data.images import find_files
from xaiwsol.errors import InputError

Reader = Callable[[Path, Path | None], list[Listed]]
_LAYOUTS = wsol, cub, caltech, voc
_FILES: dict[str, Reader] = {
    ".json": coco.read,
    ".xml": voc.read,
    ".csv": tables.read,
    ".tsv": tables.read,
    ".txt": tables.read,
}
_FOLDERS: dict[str, Reader] = {".xml": voc.read, ".txt": yolo.read}


def reader_of(path: Path) -> Reader:
    for layout in _LAYOUTS:
        if layout.recognizes(path):
            return layout.read
    if path.is_file():
        if reader := _FILES.get(path.suffix.lower()):
            return reader
        raise InputError(
            f"{path} is no known kind of annotation file. Give JSON, XML or CSV, or a folder."
        )
    counts = Counter(
        file.suffix.lower()
        for file in find_files(path, {*_FILES, *PHOTO_SUFFIXES}).values()
        if not is_list(file)
    )
    pictures = sum(counts[suffix] for suffix in PHOTO_SUFFIXES)
    # A stray note beside the files is no second format.
    most = max(counts[suffix] for suffix in _FOLDERS)
    found = [suffix for suffix in _FOLDERS if counts[suffix] and counts[suffix] >= most / 2]
    if len(found) > 1:
        raise InputError(f"{path} holds both XML and YOLO files. Name the folder of one of them.")
    if found and (most > 1 or pictures < 2):
        return _FOLDERS[found[0]]
    if pictures and not counts[".json"] + counts[".csv"]:
        return mask_folder.read
    raise InputError(
        f"{path} holds no annotations of a known layout. If they are one file, name that."
    )
