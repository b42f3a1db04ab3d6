"""Maps that never look at the image. A method that does not beat them localises nothing."""

import zlib
from collections.abc import Iterator
from functools import cache

import numpy as np


@cache
def _gaussian(size: int) -> np.ndarray:
    x, y = np.meshgrid(np.linspace(-1, 1, size), np.linspace(-1, 1, size))
    return np.exp(-(x**2 + y**2) / 2)


def center(image: str, size: int) -> np.ndarray:
    return _gaussian(size)


def noise(image: str, size: int) -> np.ndarray:
    """Seeded by the image's id, so that shards and resumed jobs agree."""
    generator = np.random.default_rng(zlib.crc32(image.encode()))
    return generator.integers(0, 256, (size, size), np.uint8)


TRIVIAL_METHODS = {"center": center, "noise": noise}
TRIVIAL = "center", "whole frame", "noise"  # those that every report shows
# Sweeping new noise for each image would cost five times as much as scoring a CAM run.
_NOISE_MAPS = 64
_PATCHES = 14  # along each side


def trivial_maps(name: str, count: int, side: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each of so many samples' row with its map. The whole frame's must not be normalised."""
    rows = range(count)
    if name == "noise":
        pool = (noise(str(row), side) for row in rows[:_NOISE_MAPS])
        return ((row, shared) for n, shared in enumerate(pool) for row in rows[n::_NOISE_MAPS])
    heatmap = _gaussian(side) if name == "center" else np.ones((side, side))
    return ((row, heatmap) for row in rows)


def random_patches(seed: int, side: int) -> np.ndarray:
    """A random order of whole patches. Scattered pixels would harm more than any removal."""
    order = np.random.default_rng(seed).permutation(_PATCHES**2).reshape(_PATCHES, _PATCHES)
    patch = np.arange(side) * _PATCHES // side
    return order[patch[:, None], patch]
