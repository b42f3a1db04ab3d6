"""Maps that never look at the image. A method that does not beat them localises nothing."""

import zlib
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

TRIVIAL = ("center", "whole frame", "noise")  # those that every report shows
