"""Pairing an id as a user wrote it with the image that it means."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from xaiwsol.data.text import Row, clean_id
from xaiwsol.errors import some

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
)
# The titles of a table's column of images, by preference.
IMAGE_COLUMN = (
    *("image", "filename", "imagepath", "imagename", "file", "filepath", "path", "photo"),
    *("imageid", "imageindex", "id"),
)


def without_suffix(image: str) -> str:
    stem, dot, suffix = image.rpartition(".")
    return stem if f"{dot}{suffix}".lower() in PHOTO_SUFFIXES else image


def names_a_photo(text: str) -> bool:
    return without_suffix(text) != text


def _endings(image: str) -> Iterator[str]:
    """`a/b/c`, `b/c`, `c`."""
    while image:
        yield image
        image = image.partition("/")[2]


def stem(image: str) -> str:
    """What a photo is called in every folder and format."""
    return without_suffix(image.rpartition("/")[2])


def folder_name(image: str) -> str:
    """Of the folder that the photo lies in, or ""."""
    return image.rpartition("/")[0].rpartition("/")[2]


class Ids:
    """An id may lack its extension or folders, or have more folders, or another letter case."""

    def __init__(self, known: Iterable[str]) -> None:
        self.known = dict.fromkeys(known)

    @cached_property
    def _loose(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        whole, endings = defaultdict(list), defaultdict(list)
        for image in self.known:
            key = without_suffix(image).casefold()
            whole[key].append(image)
            for ending in _endings(key):
                endings[ending].append(image)
        return whole, endings

    def at_most_one(self, row: Row) -> str | None:
        """The image that a row's first cell names."""
        written = row.cells[0]
        if len(images := self.meanings(written)) > 1:
            raise row.error(f"'{written}' may mean {some(images)}; add its folder or extension")
        return images[0] if images else None

    def meanings(self, written: str) -> list[str]:
        """The images that it may mean. Folders that both sides name must agree."""
        written = clean_id(written)
        if written in self.known:
            return [written]
        key = without_suffix(written).casefold().lstrip("/")
        whole, endings = self._loose
        shortened = (whole[ending] for ending in _endings(key) if ending in whole)
        images = whole.get(key) or endings.get(key) or next(shortened, [])
        name = written.rpartition("/")[2]
        return [image for image in images if image.rpartition("/")[2] == name] or images
