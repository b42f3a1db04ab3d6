"""Finding and decoding photos."""

import io
import os
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from xaiwsol.data.ids import PHOTO_SUFFIXES, Ids
from xaiwsol.data.samples import Size
from xaiwsol.data.text import clean_id
from xaiwsol.data.walk import walk
from xaiwsol.errors import InputError, some

MAX_PIXELS = 2**28
# Pillow warns from 89 megapixels, and phones take 200.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def find_files(root: Path, suffixes: Collection[str] = PHOTO_SUFFIXES) -> dict[str, Path]:
    """The files below `root` by their ids, sorted. Hidden ones are passed over."""
    if root.is_file():
        return {clean_id(root.name): root}
    found = {}
    for folder, names in walk(root):
        prefix = folder.relative_to(root).as_posix()
        for name in names:
            if name[name.rfind(".") :].lower() in suffixes:
                found[clean_id(f"{prefix}/{name}")] = folder / name
    return dict(sorted(found.items()))


def pair(ids: Sequence[str], root: Path, apart_from: Path | None = None) -> dict[str, Path]:
    """The photo of each id that has one. Files in `apart_from` are masks, not photos."""
    prefix = f"{root}{os.sep}"
    if not any(root.iterdir()) if root.is_dir() else not root.exists():
        return {}
    paths = {image: root / image for image in ids if os.path.isfile(prefix + image)}  # noqa: PTH113
    if len(paths) == len(ids):
        return paths
    files = find_files(root)
    if apart_from and root.resolve() in apart_from.resolve().parents:
        inner = f"{apart_from.resolve().relative_to(root.resolve()).as_posix()}/"
        files = {name: path for name, path in files.items() if not name.startswith(inner)}
    known = Ids(files)
    for image in ids:
        if image not in paths and (found := known.meanings(image)):
            if len(found) > 1:
                raise InputError(
                    f"In {root}, '{image}' may mean {some(found)}. Name the folder of just these "
                    "photos."
                )
            paths[image] = files[found[0]]
    # `a/1.jpg` and `b/1.jpg` are two images, even where the folder holds only a `1.jpg`.
    folders: dict[Path, set[str]] = {}
    for image, path in paths.items():
        own = folders.setdefault(path, set())
        own.add(f"/{image.rpartition('/')[0].casefold()}".rstrip("/"))
        if not all(max(own, key=len).endswith(folder) for folder in own):
            raise InputError(
                f"Ids in several folders, such as {image}, all lead to {path}. Name the folder "
                "above them."
            )
    return paths


def locate(ids: Sequence[str], root: Path, apart_from: Path | None = None) -> dict[str, Path]:
    paths = pair(ids := list(dict.fromkeys(ids)), root, apart_from)
    if missing := [image for image in ids if image not in paths]:
        raise InputError(
            f"{root} lacks {some(missing)}, which the annotations list. Name the folder that holds "
            "them all."
        )
    return paths


def check_pixels(size: Size, name: object) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise InputError(
            f"{name} has {size[0]}×{size[1]} pixels, over the limit of {MAX_PIXELS:,}. Shrink it."
        )


def checksum(content: bytes) -> int:
    return zlib.crc32(content)


@contextmanager
def opened(source: Path | io.BytesIO, name: object) -> Iterator[Image.Image]:
    try:
        with Image.open(source) as photo:
            check_pixels(photo.size, name)
            yield photo
    except InputError:
        raise
    except Image.UnidentifiedImageError:
        raise InputError(f"{name} is not an image.") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{name} cannot be read: {error}.") from None


def decode(source: bytes | Path, name: object) -> Image.Image:
    """The photo upright and in RGB, with its true tones."""
    with opened(source if isinstance(source, Path) else io.BytesIO(source), name) as photo:
        return upright_rgb(photo)


def load(path: Path) -> Image.Image:
    return decode(path, path)


def load_as_stored(path: Path) -> Image.Image:
    with opened(path, path) as photo:
        return photo.convert("RGB")


def header(path: Path) -> tuple[Size, int]:
    """The upright photo's width and height, and its EXIF orientation."""
    with opened(path, path) as photo:
        # Pillow would decode a whole PNG in search of a tag that comes after the pixels.
        exif = Image.Image.getexif(photo)
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        turned = orientation in (5, 6, 7, 8) and photo.format != "TIFF"  # which Pillow has turned
        return (photo.height, photo.width) if turned else photo.size, orientation


def turn_upright(photo: Image.Image) -> None:
    ImageOps.exif_transpose(photo, in_place=True)


def upright_rgb(photo: Image.Image) -> Image.Image:
    turn_upright(photo)
    if photo.mode[0] in "IF":  # Pillow would clip these to white or black
        values = np.asarray(photo)
        white = next((top for top in (1, 255) if photo.mode == "F" and values.max() <= top), 65535)
        photo = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    elif photo.has_transparency_data:  # as a viewer shows it
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    return photo if photo.mode == "RGB" else photo.convert("RGB")


def resized(photo: Image.Image, height: int, width: int) -> np.ndarray:
    return np.asarray(photo.resize((width, height), Image.Resampling.BILINEAR))
