"""Finding and decoding photos."""

import io
import os
import struct
import zlib
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from xaiwsol.data import pillow_limit
from xaiwsol.data.ids import PHOTO_SUFFIXES, Ids
from xaiwsol.data.limits import MAX_PIXELS, check_pixels
from xaiwsol.data.orientation import Turn, turn_of
from xaiwsol.data.samples import Size
from xaiwsol.data.text import clean_id
from xaiwsol.data.tones import Tones, as_rgb
from xaiwsol.data.walk import walk
from xaiwsol.errors import InputError, some


class Header(NamedTuple):
    size: Size  # of the upright photo
    turn: Turn


def find_files(root: Path, suffixes: Collection[str] = PHOTO_SUFFIXES) -> dict[str, Path]:
    """The files below `root` by their ids, sorted. Hidden ones are passed over."""
    if root.is_file():
        return {clean_id(root.name): root}
    files = {}
    for folder, names in walk(root):
        prefix = folder.relative_to(root).as_posix()
        for name in names:
            if name[name.rfind(".") :].lower() in suffixes:
                files[clean_id(f"{prefix}/{name}")] = folder / name
    return dict(sorted(files.items()))


def _photos_in(root: Path, apart_from: Path | None) -> dict[str, Path]:
    files = find_files(root)
    if apart_from and root.resolve() in apart_from.resolve().parents:
        inner = f"{apart_from.resolve().relative_to(root.resolve()).as_posix()}/"
        return {name: path for name, path in files.items() if not name.startswith(inner)}
    return files


def pair(ids: Sequence[str], root: Path, apart_from: Path | None = None) -> dict[str, Path]:
    """The photo of each id that has one. Files in `apart_from` are masks, not photos."""
    prefix = f"{root}{os.sep}"
    if not any(root.iterdir()) if root.is_dir() else not root.exists():
        return {}
    paths = {image: root / image for image in ids if os.path.isfile(prefix + image)}  # noqa: PTH113
    if len(paths) == len(ids):
        return paths
    files = _photos_in(root, apart_from)
    known = Ids(files)
    for image in ids:
        if image not in paths and (names := known.meanings(image)):
            if len(names) > 1:
                raise InputError(
                    f"In {root}, '{image}' may mean {some(names)}. Name the folder of just these "
                    "photos."
                )
            paths[image] = files[names[0]]
    # `a/1.jpg` and `b/1.jpg` are two images, even where the folder holds only a `1.jpg`.
    folders_of: dict[Path, set[str]] = {}
    for image, path in paths.items():
        folders = folders_of.setdefault(path, set())
        folders.add(f"/{image.rpartition('/')[0].casefold()}".rstrip("/"))
        if not all(max(folders, key=len).endswith(folder) for folder in folders):
            raise InputError(
                f"Ids in several folders, such as {image}, all lead to {path}. Name the folder "
                "above them."
            )
    return paths


def check_paired(ids: Iterable[str], photos: Container[str], root: Path) -> None:
    if missing := [image for image in ids if image not in photos]:
        raise InputError(
            f"{root} lacks {some(missing)}, which the annotations list. Name the folder that holds "
            "them all."
        )


def pair_given(ids: Sequence[str], root: Path, apart_from: Path | None = None) -> dict[str, Path]:
    """As `pair`, for a few photos of a large set. The folders above `root` tell ids apart."""
    known = Ids(ids)
    present = set()
    for name, path in _photos_in(root, apart_from).items():
        present.update(known.meanings(path.resolve().as_posix()) or known.meanings(name))
    return pair([image for image in ids if image in present], root, apart_from)


def checksum(content: bytes) -> int:
    return zlib.crc32(content)


@contextmanager
def opened(source: Path | io.BytesIO, name: object) -> Iterator[Image.Image]:
    """Open a picture within the pixel limit. Faults in reading it become errors that name it."""
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory at its turned size.
        with (
            source.open("rb") if isinstance(source, Path) else nullcontext(source) as file,
            pillow_limit.lifted(),
            Image.open(file) as photo,
        ):
            check_pixels(photo.size, name)
            yield photo
    except InputError:
        raise
    except Image.UnidentifiedImageError:
        raise InputError(f"{name} is not an image.") from None
    except Image.DecompressionBombError:
        raise InputError(f"{name} is over the limit of {MAX_PIXELS:,} pixels. Shrink it.") from None
    except (OSError, SyntaxError, ValueError, struct.error) as error:
        raise InputError(f"{name} cannot be read: {error}.") from None


def decode(source: bytes | Path, name: object, tones: Tones | None = None) -> Image.Image:
    """The photo upright and in RGB, with its true tones."""
    with opened(source if isinstance(source, Path) else io.BytesIO(source), name) as photo:
        return upright_rgb(photo, tones, name)


def load(path: Path, tones: Tones | None = None) -> Image.Image:
    return decode(path, path, tones)


def header(path: Path) -> Header:
    with opened(path, path) as photo:
        turn = turn_of(photo)
        stored = photo.size
        if tags := getattr(photo, "tag_v2", None):  # Pillow may give a TIFF's size already turned
            stored = tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]
        return Header(turn.size(stored), turn)


def upright_rgb(
    photo: Image.Image, tones: Tones | None = None, name: object = "A photo"
) -> Image.Image:
    """The photo as `decode` gives it. The given one is loaded, and else left as it is."""
    shown = as_rgb(photo, tones, name)
    photo.load()
    return turn_of(photo).picture(shown)


def resized(photo: Image.Image, height: int, width: int) -> np.ndarray:
    return np.asarray(photo.resize((width, height), Image.Resampling.BILINEAR))
