"""Whether a model relies on a place: covering it, against the same cover elsewhere."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from scipy.special import logit, stdtr

from xaiwsol.auditing.tally import GRID
from xaiwsol.data.classes import Classes

_ELSEWHERE = 3  # other places for each photo
_LEVEL = 0.01
_SURE = 1e-12


class PhotoModel(NamedTuple):
    """A network or visual words, as the audit uses either."""

    classes: Classes
    load: Callable[[Path], Image.Image]
    probabilities: Callable[[Iterable[Image.Image]], np.ndarray]  # photos × classes


class Covered(NamedTuple):
    """The mean probability of the class explained."""

    photos: int
    intact: float
    here: float
    elsewhere: float
    is_confirmed: bool


def covered(photo: Image.Image, region: np.ndarray) -> Image.Image:
    """Filled smoothly from around, as a flat patch would be a mark of its own."""
    side = 4 * GRID
    hidden = cv2.resize(region.astype(np.uint8), (side, side), interpolation=cv2.INTER_NEAREST)
    hidden = cv2.dilate(hidden, np.ones((3, 3)))
    small = np.asarray(photo.resize((side, side), Image.Resampling.BOX))
    filling = cv2.GaussianBlur(cv2.inpaint(small, hidden, 3, cv2.INPAINT_TELEA), (0, 0), 0.8)
    mask = Image.fromarray(255 * hidden).resize(photo.size, Image.Resampling.BILINEAR)
    return Image.composite(Image.fromarray(filling).resize(photo.size), photo, mask)


def _other_places(region: np.ndarray) -> list[np.ndarray]:
    """The region, moved so that it overlaps itself as little as can be."""
    moved = [np.roll(region, shift, (0, 1)) for shift in np.ndindex(GRID, GRID)]
    overlaps = np.array([(other & region).sum() for other in moved])
    return [moved[n] for n in np.flatnonzero(overlaps <= overlaps.min() + region.sum() // 10)]


def cover(
    model: PhotoModel, photos: Sequence[Image.Image], targets: Sequence[int], region: np.ndarray
) -> Covered:
    """Confirmed, if the odds fall further here than elsewhere, by a paired t-test."""
    random, others = np.random.default_rng(0), _other_places(region)

    def versions() -> Iterator[Image.Image]:
        for photo in photos:
            places = region, *(others[n] for n in random.integers(len(others), size=_ELSEWHERE))
            yield photo
            yield from (covered(photo, place) for place in places)

    by_version = model.probabilities(versions()).reshape(len(photos), 2 + _ELSEWHERE, -1)
    chances = by_version[np.arange(len(photos)), :, targets]
    odds = logit(chances.clip(_SURE, 1 - _SURE))
    falls = odds[:, 2:].mean(1) - odds[:, 1]
    t = falls.mean() * len(falls) ** 0.5 / (falls.std(ddof=1) or _SURE)
    has_fallen = odds[:, 1].mean() < odds[:, 0].mean()
    is_confirmed = bool(has_fallen and stdtr(len(falls) - 1, -t) < _LEVEL)
    intact, here = chances[:, :2].mean(0).tolist()
    return Covered(len(photos), intact, here, float(chances[:, 2:].mean()), is_confirmed)
