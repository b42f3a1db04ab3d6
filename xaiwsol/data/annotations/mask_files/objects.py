"""Turning the mask files that annotations name into objects."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from xaiwsol.data.annotations.listed import Instance, Listed, own_number
from xaiwsol.data.annotations.mask_files.drawings import Drawing, read_drawing
from xaiwsol.data.annotations.mask_files.meaning import Meaning, meaning_of
from xaiwsol.data.annotations.mask_files.values import MaskValues, value_name
from xaiwsol.data.limits import MAX_MASK_CLASSES
from xaiwsol.errors import InputError
from xaiwsol.threads import batched, ordered_map

_SPREAD = 64  # images read from all over a set, so that a few masks mean what they do in it


def read_mask_files(
    chosen: Sequence[Listed],
    whole_set: Sequence[Listed],
    side: int,
    mask_values: MaskValues | None,
    by_class: bool,
    always_numbered: bool,
) -> None:
    """Give the chosen images their masks.

    A file is one object. With `by_class`, each value in a set of class numbers is one, and has that
    number as its label. With `always_numbered`, so has a set's only value.
    """
    asked = [*chosen, *whole_set[:: max(1, len(whole_set) // _SPREAD)]]
    files = (instance.file for item in asked for instance in item.instances if instance.file)
    drawings = _read(files, side, mask_values)
    if not drawings:
        return
    meaning = meaning_of(list(drawings.values()), mask_values)
    ignored = _read((file for item in chosen for file in item.ignore_files), side, None)
    of_ignored = meaning_of(list(ignored.values()), None)
    numbered = always_numbered or (by_class and meaning.has_classes)
    for item in chosen:
        instances, item.instances = item.instances, []
        for instance in instances:
            if instance.file:
                _add(item, instance, drawings[instance.file], meaning, numbered)
            else:
                item.instances.append(instance)
        for drawing in map(ignored.__getitem__, item.ignore_files):
            item.ignored += (partial(drawing.bitmap, np.logical_or(*of_ignored.roles(drawing))),)


def _read(paths: Iterable[Path], side: int, mask_values: MaskValues | None) -> dict[Path, Drawing]:
    def read(batch: list[Path]) -> list[Drawing]:
        return [read_drawing(path, side, mask_values) for path in batch]

    batches = ordered_map(read, batched(dict.fromkeys(paths), 16))
    return {drawing.path: drawing for batch in batches for drawing in batch}


def _add(item: Listed, file: Instance, drawing: Drawing, meaning: Meaning, numbered: bool) -> None:
    objects, ignored = meaning.roles(drawing)
    item.drawn_at = item.drawn_at or drawing.size
    if drawing.turned:
        item.on_stored_pixels = False
    if ignored.any():
        item.ignored += (partial(drawing.bitmap, ignored),)
    if not objects.any():
        return
    parts = {file.label: objects}
    if numbered and not file.label and drawing.look in meaning.soft:
        parts = {own_number(255): objects}
    elif numbered and not file.label:
        if objects.sum() > MAX_MASK_CLASSES:
            raise InputError(
                f"{drawing.path} has more classes than the limit of {MAX_MASK_CLASSES:,}."
            )
        parts = {
            own_number(value_name(value).removeprefix("#")): drawing.values == value
            for value in drawing.values[objects].tolist()
        }
    item.instances += [
        Instance(file.place, label, mask=partial(drawing.bitmap, chosen))
        for label, chosen in parts.items()
    ]
