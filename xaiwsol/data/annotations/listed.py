"""Annotations as a file states them, before they are paired with photos and checked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xaiwsol.data.samples import Box, Size
from xaiwsol.data.text import Place, error_at
from xaiwsol.errors import InputError


class Bitmap(NamedTuple):
    pixels: np.ndarray  # in the frame
    size: Size  # that it was drawn at
    box: Box | None  # at that size; None if it is empty


Mask = Callable[[int, Size], Bitmap]  # drawn on demand, from the frame's side and the image's size


class Instance(NamedTuple):
    place: Place
    label: str = ""
    box: Box | None = None
    mask: Mask | None = None
    file: Path | None = None  # of a mask, whose values have a meaning only within the set


@dataclass(slots=True)
class Listed:
    image: str
    place: Place
    size: Size | None = None
    instances: list[Instance] = field(default_factory=list)
    ignored: tuple[Mask, ...] = ()
    ignore_files: tuple[Path, ...] = ()
    drawn_at: Size | None = None  # the size of its masks
    in_fractions: bool = False
    on_stored_pixels: bool | None = None  # and not on the upright photo; None if it is not known
    splits: tuple[str, ...] = ()
    fixations: list[tuple[float, float]] = field(default_factory=list)  # NaN for a lost one

    def error(self, cause: str) -> InputError:
        return error_at(self.place, cause)


def own_number(label: object) -> str:
    """A label in a numbering that only the data set shares. No model's class has such a name."""
    return f"#{label}"


def class_label(name: str | None, number: object) -> str:
    """The label of a data set's class. A name of digits must not pass for a model's number."""
    label = name if name and not name.isdecimal() else own_number(name or number)
    return label.encode(errors="replace").decode()  # JSON and YAML can escape half a character
