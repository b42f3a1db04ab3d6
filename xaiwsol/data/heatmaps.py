"""Heatmaps that other tools made: a folder of files, or one `.npz` archive keyed by image id."""

import io
import zipfile
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xaiwsol.data import images
from xaiwsol.data.ids import Ids
from xaiwsol.data.limits import MAX_BYTES
from xaiwsol.data.text import clean_id, read_bytes
from xaiwsol.errors import InputError, some


class Source(NamedTuple):
    name: str
    read: Callable[[], bytes]


def find_heatmaps(root: Path, ids: Sequence[str]) -> dict[str, Source]:
    if root.is_dir():
        files = images.find_files(root, {".npy", ".npz", ".png"})
        sources = {
            name: Source(str(path), partial(read_bytes, path)) for name, path in files.items()
        }
    else:
        sources = _members(root, root)
    by_stem: dict[str, list[str]] = {}
    for name in sources:
        by_stem.setdefault(name[:-4], []).append(name)
    stems = Ids(by_stem)
    found = {
        image: [name for stem in stems.meanings(image) for name in by_stem[stem]] for image in ids
    }
    if missing := [image for image, names in found.items() if not names]:
        raise InputError(
            f"{root} has no heatmap for {some(missing)}. Name each <image id>.npy, .npz or .png."
        )
    owners: dict[str, str] = {}
    for image, names in found.items():
        # A PNG beside an array is its preview.
        found[image] = names = [
            name for name in names if not name.lower().endswith(".png")
        ] or names
        if len(names) > 1 or owners.setdefault(names[0], image) != image:
            raise InputError(
                f"In {root}, {some(names)} cannot be paired with one image alone. Name each <image "
                "id>.npy."
            )
    return {image: sources[names[0]] for image, names in found.items()}


def _members(file: Path | io.BytesIO, name: object) -> dict[str, Source]:
    def read(member: zipfile.ZipInfo) -> bytes:
        if member.file_size > MAX_BYTES:
            raise InputError(f"{name} unpacks to more than {MAX_BYTES >> 30} GB.")
        try:
            return archive.read(member)
        except (zipfile.BadZipFile, zlib.error):
            raise InputError(f"{name} is damaged.") from None

    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise InputError(f"{name} is not an .npz archive.") from None
    return {
        clean_id(m.filename): Source(f"{name}: {m.filename}", partial(read, m))
        for m in archive.infolist()
    }


def decode(content: bytes, name: str) -> np.ndarray:
    if name.lower().endswith(".npz"):
        members = _members(io.BytesIO(content), name)
        if len(members) != 1:
            raise InputError(
                f"{name} holds {len(members)} arrays ({some(list(members))}). Keep only the "
                "heatmap."
            )
        (member,) = members.values()
        content = member.read()
    elif name.lower().endswith(".png"):
        return _gray_levels(content, name)
    try:
        return checked(np.lib.format.read_array(io.BytesIO(content), allow_pickle=False), name)
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{name} is not a readable .npy array: {error}") from None


def _gray_levels(content: bytes, name: str) -> np.ndarray:
    with images.opened(io.BytesIO(content), name) as picture:
        if len(picture.getbands()) == 1 and picture.mode != "P":
            return np.asarray(picture)
        colours = np.asarray(picture.convert("RGB"))
    if (colours != colours[..., :1]).any():
        raise InputError(
            f"{name} is in colour, which does not tell the values. Save it in gray, or as .npy."
        )
    return colours[..., 0].copy()


def checked(array: np.ndarray, name: object) -> np.ndarray:
    """The array as one two-dimensional map of finite numbers."""
    heatmap = array if array.ndim == 2 else array.squeeze()
    if heatmap.ndim != 2 or not heatmap.size or heatmap.dtype.kind not in "biuf":
        raise InputError(
            f"{name} holds {array.dtype} of shape {array.shape}, not a heatmap. Give one "
            "two-dimensional array of numbers for each image."
        )
    if not np.isfinite(heatmap).all():
        raise InputError(f"{name} holds NaN or infinity. Make that heatmap again.")
    return heatmap
