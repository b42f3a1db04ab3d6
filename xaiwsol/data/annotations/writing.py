"""Boxes as COCO, CSV or YOLO."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from xaiwsol.arguments import one_of
from xaiwsol.data.ids import without_suffix
from xaiwsol.data.samples import Box, Size
from xaiwsol.data.text import inert
from xaiwsol.errors import InputError, UsageError

Files = dict[Path, str]


class Boxed(NamedTuple):
    image: str
    size: Size
    objects: Sequence[tuple[str, Box]]


def _numbers(photos: Sequence[Boxed]) -> dict[str, int]:
    names = sorted({label for photo in photos for label, _ in photo.objects})
    return {name: number for number, name in enumerate(names)}


def _coco(photos: Sequence[Boxed], path: Path) -> Files:
    numbers, images, annotations = _numbers(photos), [], []  # type: ignore[var-annotated]
    for number, (image, (width, height), objects) in enumerate(photos, 1):
        images.append({"id": number, "file_name": image, "width": width, "height": height})
        for label, (x0, y0, x1, y1) in objects:
            box = [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)]
            owner = {"image_id": number, "category_id": numbers[label] + 1, "iscrowd": 0}
            area = round(box[2] * box[3], 2)
            annotations.append({"id": len(annotations) + 1, **owner, "bbox": box, "area": area})
    document = {
        "info": {"description": "Model-labelled boxes, from heatmaps"},
        "licenses": [],
        "categories": [{"id": number + 1, "name": name} for name, number in numbers.items()],
        "images": images,
        "annotations": annotations,
    }
    return {path: json.dumps(document) + "\n"}


def _csv(photos: Sequence[Boxed], path: Path) -> Files:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["image", "label", "x0", "y0", "x1", "y1", "image_width", "image_height"])
    for image, size, objects in photos:
        name = image if inert(image) == image else f"./{image}"  # still the same file
        rows = [[inert(label), *(round(corner, 2) for corner in box)] for label, box in objects]
        writer.writerows([name, *row, *size] for row in rows or [[""] * 5])
    return {path: text.getvalue()}


def _yolo(photos: Sequence[Boxed], folder: Path) -> Files:
    numbers = _numbers(photos)
    files = {folder / "classes.txt": "".join(f"{' '.join(name.split())}\n" for name in numbers)}
    for image, (width, height), objects in photos:
        path = folder / f"{without_suffix(image)}.txt"
        if PurePosixPath(image).is_absolute() or ".." in image.split("/"):
            raise InputError(f"The image id {image} points outside {folder}. Use COCO or CSV.")
        if path in files:
            raise InputError(f"In YOLO, {image} would share {path} with another. Use COCO or CSV.")
        files[path] = "".join(
            f"{numbers[label]} {(x0 + x1) / 2 / width:.7f} {(y0 + y1) / 2 / height:.7f} "
            f"{(x1 - x0) / width:.7f} {(y1 - y0) / height:.7f}\n"
            for label, (x0, y0, x1, y1) in objects
        )
    return files


def writer_for(path: Path, format: str | None) -> Callable[[Sequence[Boxed], Path], Files]:
    """By default, the format that the extension means."""
    writers, by_suffix = (
        {"coco": _coco, "csv": _csv, "yolo": _yolo},
        {".json": "coco", ".csv": "csv", "": "yolo"},
    )
    meant = by_suffix.get(path.suffix.lower())
    if not (name := one_of("format", format, writers) if format else meant) or (
        path.suffix and meant not in (name, None)
    ):
        raise UsageError("Write COCO to a .json file, CSV to a .csv file, or YOLO to a folder.")
    return writers[name]
