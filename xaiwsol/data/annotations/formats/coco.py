"""COCO JSON: boxes, polygons and run-length masks, and the boxes of its panoptic form."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from xaiwsol.data.annotations import shapes
from xaiwsol.data.annotations.listed import Bitmap, Instance, Listed, class_label
from xaiwsol.data.annotations.splits import split_named
from xaiwsol.data.limits import MAX_RUNS, check_pixels
from xaiwsol.data.samples import Size, from_corner, rotated
from xaiwsol.data.text import Place, clean_id, error_at, read_json
from xaiwsol.errors import InputError

_MOST_BITS = 35  # of one run's length


def recognizes(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() == ".json"


def read(path: Path, photos: Path | None) -> list[Listed]:
    document = read_json(path)
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        raise InputError(f"{path} is not COCO JSON: it needs `images` and `annotations`.")
    place: Place = path, "categories"
    try:
        categories = document.get("categories") or ()
        labels = {
            str(c["id"]): class_label(str(c.get("name") or "").strip(), c["id"]) for c in categories
        }
        stuff = {str(c["id"]) for c in categories if not c.get("isthing", True)}
        listed: dict[str, Listed] = {}
        for number, image in enumerate(document["images"], 1):
            item = _image(image, place := (path, f"image {number}"))
            if listed.setdefault(str(image["id"]), item) is not item:
                raise error_at(place, f"the id {image['id']} is used twice")
        for number, entry in enumerate(document["annotations"], 1):
            place = path, f"annotation {number}"
            if not (owner := listed.get(str(entry["image_id"]))):
                raise error_at(place, f"no image has the id {entry['image_id']}")
            if "segments_info" in entry:
                things = [s for s in entry["segments_info"] if str(s["category_id"]) not in stuff]
                owner.instances += [_object(thing, owner, labels, place) for thing in things]
            else:
                owner.instances.append(_object(entry, owner, labels, place))
    except InputError:
        raise
    except KeyError as error:
        raise error_at(place, f"{error} is missing") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise error_at(place, f"a value has the wrong form ({error})") from None
    return list(listed.values())


def _image(entry: Any, place: Place) -> Listed:
    width, height = int(entry.get("width") or 0), int(entry.get("height") or 0)
    if width >= 2**31 or height >= 2**31:
        raise error_at(place, "its width and height are no image's")
    size = (width, height) if width > 0 and height > 0 else None
    name = entry["file_name"].strip().encode().decode()  # fails on half a character
    item = Listed(clean_id(name), place, size)
    if "split" in entry and (split := split_named(str(entry["split"]))):
        item.splits = (split,)
    return item


def _object(entry: Any, owner: Listed, labels: Mapping[str, str], place: Place) -> Instance:
    category = entry.get("category_id")
    box = mask = None
    if shape := entry.get("segmentation"):
        mask = partial(_draw, shape, place)
        if isinstance(shape, dict) and not owner.size:
            owner.drawn_at = _size_of(shape, place)
    if entry.get("bbox") or not mask:
        x, y, width, height = map(float, entry["bbox"])
        box = from_corner(x, y, width, height)
        if not mask and isinstance(attributes := entry.get("attributes"), dict):  # CVAT's
            box = rotated(box, float(attributes.get("rotation") or 0), owner.size)
    label = "" if category is None else labels.get(str(category)) or class_label(None, category)
    return Instance(place, label, box, mask)


def _size_of(runs: Any, place: Place) -> Size:
    height, width = map(int, runs["size"])
    if min(width, height) < 1:
        raise error_at(place, "the run lengths have no size")
    check_pixels((width, height), f"{place[0]}, {place[1]}")
    return width, height


def _draw(segmentation: Any, place: Place, side: int, size: Size) -> Bitmap:
    try:
        if not isinstance(segmentation, dict):
            # Some tools leave out the list around a single polygon.
            outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
            return shapes.from_polygons(shapes.checked_polygons(outlines, place), side, size)
        width, height = _size_of(segmentation, place)
        runs = segmentation["counts"]
        if len(runs) > MAX_RUNS:
            raise error_at(place, f"the run lengths are over the limit of {MAX_RUNS:,}")
        runs = _decoded(runs) if isinstance(runs, str) else runs
        if sum(runs) != width * height or min(runs) < 0:
            raise error_at(place, f"the run lengths do not fill {width}×{height} pixels")
        return shapes.from_runs(runs, (width, height), side)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError):
        raise error_at(place, "the segmentation is neither polygons nor run lengths") from None


def _decoded(text: str) -> list[int]:
    """Signed numbers in five bits a character. From the fourth, each adds to the last but one."""
    runs: list[int] = []
    value = shift = 0
    for character in text:
        bits = ord(character) - 48
        value |= (bits & 31) << shift
        shift += 5
        if shift > _MOST_BITS:
            raise OverflowError
        if not bits & 32:
            value -= (1 << shift) if bits & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
