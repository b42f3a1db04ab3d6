"""Annotations as a file states them, before they are paired with photos and checked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xaiwsol.data.samples import Box, Size
from xaiwsol.data.text import Row
from xaiwsol.errors import InputError


class Bitmap(NamedTuple):
    pixels: np.ndarray  # in the frame
    size: Size  # that it was drawn at
    box: Box | None  # at that size; None if it is empty


Mask = Callable[[int], Bitmap]  # drawn on demand, in a frame of the given side
Place = tuple[Path, int | str]  # a file, and a line or the name of an entry


def error_at(place: Place, cause: str) -> InputError:
    path, spot = place
    return Row(path, spot, []).error(cause)


class Instance(NamedTuple):
    place: Place
    label: str = ""
    box: Box | None = None
    mask: Mask | None = None


@dataclass(slots=True)
class Listed:
    image: str
    place: Place
    size: Size | None = None
    instances: list[Instance] = field(default_factory=list)
    ignored: tuple[Mask, ...] = ()
    in_fractions: bool = False


def own_number(label: object) -> str:
    """A label in a numbering that only the data set shares. No model's class has such a name."""
    return f"#{label}"
