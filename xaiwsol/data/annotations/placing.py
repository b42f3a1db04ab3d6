"""Putting one image's annotations on its upright photo."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from xaiwsol.data import fixations, masks
from xaiwsol.data.annotations.labels import mapped
from xaiwsol.data.annotations.listed import Listed
from xaiwsol.data.ids import names_a_photo
from xaiwsol.data.images import Header
from xaiwsol.data.orientation import NO_TURN, Turn
from xaiwsol.data.samples import FRAME, Box, Sample, Size, box_fault
from xaiwsol.data.text import error_at


@dataclass(frozen=True)
class Placing:
    """How annotations become samples."""

    labels: Mapping[str, str]
    frame: int
    with_masks: bool
    by_label: bool
    upright: bool
    wanted: Callable[[str], bool] | None

    def wants(self, label: str) -> bool:
        return not self.wanted or self.wanted(label)


@dataclass(slots=True)
class _Subject:
    """The objects of one sample."""

    pixels: np.ndarray | None
    boxes: list[Box] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)


def shows_stored_pixels(item: Listed, photo: Header) -> bool | None:
    """Whether the annotations lie on the stored pixels, if a quarter turn lets their size tell."""
    size = item.size or item.drawn_at
    if not size or not photo.turn.swaps:
        return None
    agreement = (size[0] - size[1]) * (photo.size[0] - photo.size[1])
    return agreement < 0 if agreement else None


def as_samples(item: Listed, photo: Header | None, placing: Placing) -> list[Sample]:
    """The image's sample, or with `by_label` one for each of its labels."""
    turn = _turn(item, photo) if photo else NO_TURN
    size = item.size or (turn.size(photo.size) if photo else item.drawn_at)
    if size is None:
        return _without_truth(item, placing)
    turn = turn if placing.upright else NO_TURN
    if item.fixations:
        inside = fixations.pack(item.fixations, size, turn)
        return [Sample(item.image, turn.size(size), fixations=inside)]

    def blank() -> np.ndarray | None:
        return np.zeros((placing.frame, placing.frame), bool) if placing.with_masks else None

    subjects = {} if placing.by_label else {"": _Subject(blank())}
    for instance in item.instances:
        if not placing.wants(label := mapped(instance.label, placing.labels)):
            continue
        bitmap = None
        if instance.mask and (placing.with_masks or not instance.box):
            bitmap = instance.mask(placing.frame, size)
        if box := instance.box:
            box = _in_whole_pixels(box, size) if item.in_fractions else box
        elif bitmap and bitmap.box:
            box = _scaled(bitmap.box, bitmap.size, size)
        else:
            continue
        if fault := box_fault(box, size):
            raise error_at(instance.place, f"the box of {item.image} {fault}")
        if placing.by_label and not instance.label:
            raise error_at(instance.place, "--target label needs a label, and this object has none")
        if (name := label if placing.by_label else "") not in subjects:
            subjects[name] = _Subject(blank())
        subject = subjects[name]
        subject.boxes.append(box if turn is NO_TURN else turn.box(box, size))
        subject.labels.append(label)
        if bitmap and subject.pixels is not None:
            subject.pixels |= bitmap.pixels

    if (ignored := blank()) is not None:
        for mask in item.ignored:
            ignored |= mask(placing.frame, size).pixels
    samples = []
    for name, subject in subjects.items():
        packed = None
        if subject.pixels is not None and ignored is not None:
            packed = masks.pack(turn.pixels(subject.pixels), turn.pixels(ignored))
        boxes, labels = tuple(subject.boxes), tuple(subject.labels)
        samples.append(Sample(item.image, turn.size(size), boxes, labels, name, packed))
    return samples


def _turn(item: Listed, photo: Header) -> Turn:
    """The turn that takes the annotations to the upright photo."""
    if (stored := shows_stored_pixels(item, photo)) is not None:
        return photo.turn if stored else NO_TURN
    width, height = photo.size
    if width != height and (item.size or item.drawn_at) == (height, width):
        raise item.error(f"{item.image} is {width}×{height}, so its width and height are swapped")
    return photo.turn if item.on_stored_pixels else NO_TURN


def _without_truth(item: Listed, placing: Placing) -> list[Sample]:
    """For an image of unknown size: its photo is unreadable, or is missing and has no object."""
    labels = [mapped(instance.label, placing.labels) for instance in item.instances]
    if item.fixations:
        return [Sample(item.image)]
    subjects = dict.fromkeys(filter(placing.wants, labels)) if placing.by_label else [""]
    return [Sample(item.image, None if labels else (FRAME, FRAME), subject=s) for s in subjects]


def check_sized(item: Listed) -> None:
    """Refuse an image whose photo was not found, unless it needs none to tell its size."""
    has_truth = item.instances or item.fixations
    if not (item.size or item.drawn_at) and (has_truth or not names_a_photo(item.image)):
        raise item.error(f"the size of {item.image} is not stated, and its photo was not found")


def _scaled(box: Box, old: Size, new: Size) -> Box:
    x0, y0, x1, y1 = box
    width, height = new
    return x0 * width / old[0], y0 * height / old[1], x1 * width / old[0], y1 * height / old[1]


def _in_whole_pixels(fractions: Box, size: Size) -> Box:
    x0, y0, x1, y1 = _scaled(fractions, (1, 1), size)
    return round(x0), round(y0), round(x1), round(y1)
