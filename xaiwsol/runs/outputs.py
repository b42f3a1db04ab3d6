"""Whether a command may write to a path. Each that takes one asks here, before it works."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from xaiwsol import arguments
from xaiwsol.arguments import PathName
from xaiwsol.data.ids import PHOTO_SUFFIXES
from xaiwsol.errors import InputError, UsageError
from xaiwsol.files import is_stream
from xaiwsol.runs.store.heatmaps import HeatmapStore, is_run
from xaiwsol.runs.store.stores import Stores

# What is read from a folder of annotations or maps, besides pictures.
_DATA_SUFFIXES = {".txt", ".xml", ".mat", ".yaml", ".yml", ".names", ".npy", ".npz"}
_OF_A_TRAINING = re.compile(r"(model|tree)\.json|(resume|epoch-\d+)\.safetensors")


def check_outputs(
    stores: Stores,
    outputs: Iterable[Path | None],
    inputs: Iterable[Path | None] = (),
    photos: Iterable[Path | None] = (),
    are_folders: bool = False,
    are_annotations: bool = False,
) -> None:
    """Refuse an output that would land in a store, or on an input of this command or of a run.

    `inputs` are the command's files and folders. From the folders in `photos` it takes every
    picture, so neither a picture nor a folder may be written below them. Only annotations may
    replace annotations that no run is known to read.
    """
    if not (paths := [path for path in outputs if path and not is_stream(path)]):
        return
    origins = [run.origin for run in stores.heatmaps.readable_runs()]
    read = _resolved([*inputs, *(p for o in origins for p in (o.maps, *(o.inputs or ())))])
    taken = _resolved(photos)
    albums = [*taken, *_resolved(origin.images for origin in origins)]
    heatmaps, results = stores.heatmaps.folder.resolve(), stores.results_path.resolve()

    @cache
    def is_store(folder: Path) -> bool:
        holds_runs = folder.name == "heatmaps" and HeatmapStore(folder).names()
        return folder == heatmaps or is_run(folder) or bool(holds_runs)

    seen: set[Path] = set()
    for path in paths:
        real = path.resolve()
        is_picture = real.suffix.lower() in PHOTO_SUFFIXES
        if real == results or _is_stored_file(real) or any(map(is_store, (real, *real.parents))):
            cause = "would be written into a store of xaiwsol's"
        elif real.is_file() and (
            _is_input(real, read, albums) or (not are_annotations and _holds_annotations(real))
        ):
            cause = "is an input, which would be lost"
        elif (is_picture or are_folders) and any(map(real.is_relative_to, taken)):
            cause = "lies among the photos, and would be read with them"
        elif not are_folders and real.is_dir():
            cause = "is a folder"
        elif are_folders and real.is_file():
            cause = "is a file"
        elif real in seen:
            cause = "is given for two outputs"
        else:
            seen.add(real)
            continue
        raise InputError(f"{path} {cause}. Choose another place for it.")


def check_figure(
    stores: Stores | None, output: PathName | None, inputs: Iterable[Path | None] = ()
) -> Path | None:
    if (path := arguments.path(output)) and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"{path} must end in .png or .svg or .pdf.")
    check_outputs(stores or Stores(), [path], inputs)
    return path


def recorded(inputs: Iterable[Path | None]) -> list[str]:
    """A run's inputs, as its origin keeps them."""
    return sorted(map(str, _resolved(inputs)))


def _resolved(paths: Iterable[Path | str | None]) -> list[Path]:
    return [Path(path).resolve() for path in set(paths) if path]


def _is_stored_file(path: Path) -> bool:
    """Another workspace's counts, or a file of a `finetune` folder."""
    if _OF_A_TRAINING.fullmatch(path.name):
        return path.with_name("resume.safetensors").exists()
    return path.name == "results.db" and path.exists()


def _is_input(file: Path, read: Sequence[Path], albums: Sequence[Path]) -> bool:
    if any(path.is_file() and path.samefile(file) for path in (*read, *albums)):
        return True
    if file.suffix.lower() in PHOTO_SUFFIXES:
        # Links may lead to a photo anywhere, so only a figure is ever replaced.
        among_inputs = any(map(file.is_relative_to, (*read, *albums)))
        software = _software(file)
        return (
            software is not None and ("xaiwsol" if among_inputs else "Matplotlib") not in software
        )
    return file.suffix.lower() in _DATA_SUFFIXES and any(map(file.is_relative_to, read))


def _software(picture: Path) -> str | None:
    """What drew it, or None if it is no picture."""
    from xaiwsol.data.images import opened

    with suppress(InputError), opened(picture, picture) as image:
        return str(image.info.get("Software", ""))
    return None


def _holds_annotations(file: Path) -> bool:
    """They may have moved, and 0.2.0 did not record their path."""
    from xaiwsol.data.annotations.reading import Annotations

    with suppress(InputError):
        return bool(Annotations(file).reader(file, None))
    return False
