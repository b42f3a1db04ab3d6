"""From annotations in any format to checked samples."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from xaiwsol.data import images
from xaiwsol.data.formats import caltech, coco, cub, mask_folder, tables, voc, wsol, yolo
from xaiwsol.data.ids import PHOTO_SUFFIXES, Ids
from xaiwsol.data.labels import read_label_map
from xaiwsol.data.listed import Listed, error_at
from xaiwsol.data.placing import as_samples
from xaiwsol.data.samples import FRAME, Sample
from xaiwsol.errors import InputError, some
from xaiwsol.threads import batched, ordered_map

Reader = Callable[[Path, Path | None], list[Listed]]
_LAYOUTS = wsol, cub, caltech
_FILES: dict[str, Reader] = {
    ".json": coco.read,
    ".xml": voc.read,
    ".csv": tables.read,
    ".tsv": tables.read,
    ".txt": tables.read,
}
_FOLDERS: dict[str, Reader] = {".xml": voc.read, ".txt": yolo.read}
_USUAL_PHOTO_FOLDERS = "images", "JPEGImages", "101_ObjectCategories", "val"


@dataclass(frozen=True)
class Annotations:
    path: Path
    labels: Path | None = None  # a table from the labels to the model's classes

    @cached_property
    def reader(self) -> Reader:
        return _reader(self.path)

    @property
    def mask_folder(self) -> Path | None:
        """Its pictures must not be taken for the photos."""
        return self.path if self.reader is mask_folder.read else None


def _reader(path: Path) -> Reader:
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
        file.suffix.lower() for file in images.find_files(path, {*_FILES, *PHOTO_SUFFIXES}).values()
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


@contextmanager
def _no_collection() -> Iterator[None]:
    """Collecting cycles among a million new records, which have none, doubles the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def read_annotations(
    source: Annotations,
    photos: Path | None = None,
    *,
    frame: int = FRAME,
    by_label: bool = False,
    limit: int | None = None,
    only: Sequence[str] | None = None,
    upright: bool = True,
) -> list[Sample]:
    """The samples, in the annotations' order, or those of the images in `only` under those ids.

    Photos that can be found check the stated sizes, and give those that are not stated. Without
    `upright`, boxes on a turned photo's stored pixels stay there.
    """
    with _no_collection():
        listed = source.reader(source.path, photos)
        if not listed:
            raise InputError(f"{source.path} lists no images.")
        if photos is None and not all(item.size for item in listed):
            nearby = (
                base / name
                for base in (source.path, source.path.parent)
                for name in _USUAL_PHOTO_FOLDERS
            )
            photos = next(filter(Path.is_dir, nearby), None)
        ids = list(dict.fromkeys(item.image for item in listed))
        files = images.pair(ids, photos, source.mask_folder) if photos else {}
        listed = _merged(listed, files)[:limit]
        if only is not None:
            listed = _chosen(listed, only, files, source.path)
        labels = read_label_map(source.labels) if source.labels else {}
        instances = [instance for item in listed for instance in item.instances]
        with_masks = bool(instances) and all(instance.mask for instance in instances)

        def place(items: list[Listed]) -> list[Sample]:
            return [
                sample
                for item in items
                for sample in as_samples(
                    item,
                    files.get(item.image),
                    labels,
                    frame if with_masks else None,
                    by_label,
                    upright,
                )
            ]

        pieces = ordered_map(place, batched(listed, 64)) if with_masks else [place(listed)]
        samples = [sample for piece in pieces for sample in piece]
    if not any(sample.boxes for sample in samples):
        raise InputError(f"{source.path} has no object on any of these images.")
    return samples


def _merged(listed: Sequence[Listed], files: Mapping[str, Path]) -> list[Listed]:
    """One entry for each image, however its rows spell its id."""
    merged: dict[object, Listed] = {}
    for item in listed:
        first = merged.setdefault(files.get(item.image, item.image), item)
        if first is not item:
            if first.size and item.size and first.size != item.size:
                raise error_at(item.place, f"{item.image} already has another size")
            first.size = first.size or item.size
            first.instances += item.instances
    return list(merged.values())


def _chosen(
    listed: Sequence[Listed], only: Sequence[str], files: dict[str, Path], path: Path
) -> list[Listed]:
    by_id = {item.image: item for item in listed}
    ids = Ids(by_id)
    found = {image: ids.meanings(image) for image in only}
    if missing := [image for image, meanings in found.items() if len(meanings) != 1]:
        raise InputError(
            f"{path} has no single entry for {some(missing)}. Give the run's own annotations."
        )
    if shared := [
        name for name, count in Counter(name for (name,) in found.values()).items() if count > 1
    ]:
        raise InputError(
            f"In {path}, {some(shared)} may mean several of the run's images. Add the folders."
        )
    for image, (name,) in found.items():
        by_id[name].image = image
        if name in files:
            files[image] = files[name]
    return [by_id[name] for (name,) in found.values()]
