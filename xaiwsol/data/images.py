"""Finding and decoding photos."""

import io
import os
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from xaiwsol.data.ids import PHOTO_SUFFIXES
from xaiwsol.data.samples import Size
from xaiwsol.data.text import clean_id
from xaiwsol.errors import InputError, some


def find_files(root: Path, suffixes: Collection[str] = PHOTO_SUFFIXES) -> dict[str, Path]:
    """The files below `root` by their ids, sorted. Hidden ones are passed over."""
    if root.is_file():
        return {clean_id(root.name): root}
    found = {}
    for folder, subfolders, names in os.walk(root, followlinks=True):
        base, real = Path(folder), Path(folder).resolve()
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith(".") and not real.is_relative_to((base / name).resolve())
        ]
        prefix = base.relative_to(root).as_posix()
        for name in names:
            if not name.startswith(".") and name[name.rfind(".") :].lower() in suffixes:
                found[clean_id(f"{prefix}/{name}")] = base / name
    return dict(sorted(found.items()))


def locate(ids: Sequence[str], root: Path, suffix: str = "") -> dict[str, Path]:
    """The file of each id: its photo, or with a `suffix`, its heatmap."""
    paths = {image: root / f"{image}{suffix}" for image in ids}
    if missing := [f"{image}{suffix}" for image, path in paths.items() if not path.is_file()]:
        raise InputError(
            f"{root} lacks {some(missing)}, which the annotations list. Ids are paths below that "
            "folder."
        )
    return paths


def checksum(content: bytes) -> int:
    return zlib.crc32(content)


@contextmanager
def _opened(source: Path | io.BytesIO, name: object) -> Iterator[Image.Image]:
    try:
        with Image.open(source) as photo:
            yield photo
    except Image.UnidentifiedImageError:
        raise InputError(f"{name} is not an image.") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{name} cannot be read: {error}.") from None


def decode(source: bytes | Path, name: object) -> Image.Image:
    """The photo upright and in RGB, with its true tones."""
    with _opened(source if isinstance(source, Path) else io.BytesIO(source), name) as photo:
        return upright_rgb(photo)


def load(path: Path) -> Image.Image:
    return decode(path, path)


def size_of(path: Path) -> Size:
    """The upright photo's width and height, from its header alone."""
    with _opened(path, path) as photo:
        turned = photo.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (photo.height, photo.width) if turned else photo.size


def upright_rgb(photo: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(photo, in_place=True)
    if photo.mode.startswith("I"):  # Pillow would clip 16 bits to white
        photo = Image.fromarray((np.asarray(photo).clip(0, 65535) >> 8).astype(np.uint8))
    return photo if photo.mode == "RGB" else photo.convert("RGB")


def resized(photo: Image.Image, height: int, width: int) -> np.ndarray:
    return np.asarray(photo.resize((width, height), Image.Resampling.BILINEAR))
