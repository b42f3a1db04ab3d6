"""COCO JSON: boxes, polygons and run-length masks."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from xaiwsol.data import masks
from xaiwsol.data.limits import check_pixels
from xaiwsol.data.listed import Bitmap, Instance, Listed, Place, error_at, own_number
from xaiwsol.data.samples import Size
from xaiwsol.data.text import clean_id, read_json
from xaiwsol.errors import InputError


def read(path: Path, photos: Path | None) -> list[Listed]:
    document = read_json(path)
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        raise InputError(f"{path} is not COCO JSON: it needs `images` and `annotations`.")
    place: Place = path, "categories"
    try:
        names = {
            str(category["id"]): (category.get("name") or "").strip()
            for category in document.get("categories", ())
        }
        listed: dict[str, Listed] = {}
        for number, image in enumerate(document["images"], 1):
            place = path, f"image {number}"
            size = int(image.get("width") or 0), int(image.get("height") or 0)
            item = Listed(
                clean_id(image["file_name"].strip()), place, size if min(size) > 0 else None
            )
            if listed.setdefault(str(image["id"]), item) is not item:
                raise error_at(place, f"the id {image['id']} is used twice")
        for number, entry in enumerate(document["annotations"], 1):
            place = path, f"annotation {number}"
            if not (owner := listed.get(str(entry["image_id"]))):
                raise error_at(place, f"no image has the id {entry['image_id']}")
            category, box, mask = entry.get("category_id"), None, None
            if entry.get("segmentation"):
                mask = partial(_draw, entry["segmentation"], owner.size, place)
            if entry.get("bbox") or not mask:
                x, y, width, height = map(float, entry["bbox"])
                box = x, y, x + width, y + height
            label = "" if category is None else names.get(str(category)) or own_number(category)
            owner.instances.append(Instance(place, label, box, mask))
    except InputError:
        raise
    except KeyError as error:
        raise error_at(place, f"{error} is missing") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise error_at(place, f"a value has the wrong form ({error})") from None
    return list(listed.values())


def _draw(segmentation: Any, size: Size | None, place: Place, side: int) -> Bitmap:
    try:
        if isinstance(segmentation, dict):
            (height, width), runs = map(int, segmentation["size"]), segmentation["counts"]
            check_pixels((width, height), place[0])
            runs = _decoded(runs) if isinstance(runs, str) else runs
            if sum(runs) != width * height:
                raise error_at(place, f"the run lengths do not fill {width}×{height} pixels")
            return masks.from_runs(runs, (width, height), side)
        if size is None:
            raise error_at(place, "a polygon needs its image's width and height")
        polygons = [np.array(points, float).reshape(-1, 2) for points in segmentation]
        return masks.from_polygons(polygons, size, side)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError):
        raise error_at(place, "the segmentation is neither polygons nor run lengths") from None


def _decoded(text: str) -> list[int]:
    """Signed numbers in five bits a character. From the fourth, each adds to the last but one."""
    runs: list[int] = []
    value = shift = 0
    for character in text:
        bits = ord(character) - 48
        value |= (bits & 31) << shift
        shift += 5
        if not bits & 32:
            value -= (1 << shift) if bits & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
