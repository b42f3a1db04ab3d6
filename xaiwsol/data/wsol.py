"""wsolevaluation's metadata folder."""

from collections import defaultdict
from itertools import dropwhile
from pathlib import Path

from xaiwsol.data.samples import Box, Sample, Size, box_fault
from xaiwsol.data.text import Row, clean_id, read_rows, read_text
from xaiwsol.errors import InputError, some


def _rows(path: Path, columns: str) -> list[Row]:
    if not path.exists():
        return []
    rows = read_rows(path)
    # A title or a header has no numbers and names no file.
    rows = list(
        dropwhile(
            lambda row: not row.has_numbers and not Path(row.cells[0]).suffix[1:].isalpha(), rows
        )
    )
    for row in rows:
        if len(row.cells) != columns.count(",") + 1:
            raise row.error(f"expected {columns}, but found {len(row.cells)} columns")
    return rows


def read(folder: Path) -> list[Sample]:
    sizes: dict[str, Size] = {}
    for row in _rows(folder / "image_sizes.txt", "id,width,height"):
        size = row.whole(1, least=1), row.whole(2, least=1)
        if sizes.setdefault(clean_id(row.cells[0]), size) != size:
            raise row.error(f"{row.cells[0]} already has another size")

    labels: dict[str, str] = {}
    for row in _rows(folder / "class_labels.txt", "id,class"):
        label = str(row.whole(1))
        if labels.setdefault(clean_id(row.cells[0]), label) != label:
            raise row.error(f"{row.cells[0]} already has another class")

    boxes: dict[str, list[Box]] = defaultdict(list)
    for row in _rows(folder / "localization.txt", "id,x0,y0,x1,y1"):
        image = clean_id(row.cells[0])
        box = row.number(1), row.number(2), row.number(3), row.number(4)
        if image not in sizes:
            raise row.error(f"{image} has no size in image_sizes.txt")
        if fault := box_fault(box, sizes[image]):
            raise row.error(f"the box {fault}")
        boxes[image].append(box)

    listing = folder / "image_ids.txt"
    lines = read_text(listing).split("\n") if listing.exists() else list(boxes)
    images = dict.fromkeys(clean_id(line.strip()) for line in lines if line.strip())
    if bare := [image for image in images if image not in boxes]:
        raise InputError(
            f"{folder / 'localization.txt'} has no box for {some(bare)}. Add the boxes, or take "
            "the images out of image_ids.txt."
        )
    return [
        Sample(
            image, sizes[image], tuple(boxes[image]), (labels.get(image, ""),) * len(boxes[image])
        )
        for image in images
    ]
