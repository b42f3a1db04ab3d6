"""Heatmaps that other tools made: a folder of files, or one `.npz` archive keyed by image id."""

import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from xaiwsol.data import images
from xaiwsol.data.ids import Ids
from xaiwsol.data.limits import MAX_MAP_PIXELS, MAX_UNPACKED_BYTES, check_bytes, check_pixels
from xaiwsol.data.text import clean_id, read_bytes
from xaiwsol.errors import InputError, some
from xaiwsol.threads import READING_NPY

_MOST_BYTES = 8 * MAX_MAP_PIXELS + 2**20  # of one map's file: doubles, and a header
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError
# Other methods unpack without bounds, whatever size the archive states.
_COMPRESSIONS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED


class Source(NamedTuple):
    name: str
    read: Callable[[], bytes]
    unpacked_bytes: int = 0  # if it is in an archive


def find_heatmaps(root: Path, ids: Sequence[str]) -> dict[str, Source]:
    """Each image's file in the folder, or its member of the archive."""
    if root.is_dir():
        files = images.find_files(root, {".npy", ".npz", ".png"})
        sources = {
            name: Source(str(path), partial(read_bytes, path, _MOST_BYTES))
            for name, path in files.items()
        }
    else:
        sources = _members(root, root)
    by_stem: dict[str, list[str]] = {}
    for name in sources:
        by_stem.setdefault(name[:-4], []).append(name)
    stems = Ids(by_stem)
    candidates = {image: stems.meanings(image) for image in ids}
    if missing := [image for image in candidates if not candidates[image]]:
        raise InputError(
            f"{root} has no heatmap for {some(missing)}. Name each <image id>.npy, .npz or .png."
        )
    owners: dict[str, str] = {}
    for image in candidates:
        names = [name for stem in candidates[image] for name in by_stem[stem]]
        # A PNG beside an array is its preview.
        names = [name for name in names if not name.lower().endswith(".png")] or names
        if len(names) > 1 or owners.setdefault(names[0], image) != image:
            raise InputError(
                f"In {root}, {some(names)} cannot be paired with one image alone. Name each <image "
                "id>.npy."
            )
    chosen = {image: sources[name] for name, image in owners.items()}
    if not root.is_dir():
        _check_unpacked_size(root, chosen.values())
    return chosen


def _check_unpacked_size(archive: Path, members: Iterable[Source]) -> None:
    total = 0
    for member in members:
        total += member.unpacked_bytes
        if member.name.lower().endswith(".npz"):
            inner = _members(io.BytesIO(member.read()), member.name)
            total += sum(source.unpacked_bytes for source in inner.values())
        check_bytes(total, MAX_UNPACKED_BYTES, f"Unpacked, {archive}")


def _members(file: Path | io.BytesIO, name: object) -> dict[str, Source]:
    def read(member: zipfile.ZipInfo) -> bytes:
        check_bytes(member.file_size, _MOST_BYTES, f"Unpacked, {name}: {member.filename}")
        if member.flag_bits & 1 or member.compress_type not in _COMPRESSIONS:
            raise InputError(f"{name} is encrypted, or not compressed as NumPy does it. Unpack it.")
        try:
            with archive.open(member) as stream:
                if member.filename.lower().endswith(".npy"):
                    _check_header(stream, f"{name}: {member.filename}")
                    stream.seek(0)
                return stream.read(member.file_size)
        except InputError:
            raise
        except _DAMAGE:
            raise InputError(f"{name} is damaged.") from None

    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
        raise InputError(f"{name} is not an .npz archive.") from None
    return {
        clean_id(m.filename): Source(f"{name}: {m.filename}", partial(read, m), m.file_size)
        for m in archive.infolist()
    }


def _check_header(stream: IO[bytes], name: str) -> None:
    """NumPy would allocate what the header states before it reads any of it."""
    npy = np.lib.format
    try:
        version = npy.read_magic(stream)
        read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        with READING_NPY:
            shape, _, dtype = read(stream)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{name} is not a readable .npy array: {error}") from None
    if dtype.hasobject:
        raise InputError(f"{name} is not a readable .npy array: it holds Python objects.")
    if dtype.kind not in "biuf" or not shape or min(shape) < 1:
        raise _no_heatmap(name, dtype, shape)
    check_pixels((shape[-1], math.prod(shape[:-1])), name, MAX_MAP_PIXELS)


def decode(content: bytes, name: str) -> np.ndarray:
    """The map in a file's bytes. The name's suffix tells their format."""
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
    _check_header(io.BytesIO(content), name)
    try:
        with READING_NPY:
            array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"{name} is not a readable .npy array: {error}") from None
    return checked(array, name)


def _gray_levels(content: bytes, name: str) -> np.ndarray:
    with images.opened(io.BytesIO(content), name) as picture:
        check_pixels(picture.size, name, MAX_MAP_PIXELS)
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
        raise _no_heatmap(name, array.dtype, array.shape)
    check_pixels((heatmap.shape[1], heatmap.shape[0]), name, MAX_MAP_PIXELS)
    if not np.isfinite(heatmap).all():
        raise InputError(f"{name} holds NaN or infinity. Make that heatmap again.")
    return heatmap


def _no_heatmap(name: object, dtype: np.dtype, shape: tuple[int, ...]) -> InputError:
    return InputError(
        f"{name} holds {dtype} of shape {shape}, not a heatmap. Give one two-dimensional array of "
        "numbers for each image."
    )
