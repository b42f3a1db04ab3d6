"""Heatmaps that other tools made."""

import io

import numpy as np

from xaiwsol.errors import InputError


def checked(array: np.ndarray, name: object) -> np.ndarray:
    """The array as one two-dimensional map of finite numbers."""
    heatmap = array if array.ndim == 2 else array.squeeze()
    if heatmap.ndim != 2 or not heatmap.size or heatmap.dtype.kind not in "biuf":
        raise InputError(
            f"{name} holds {array.dtype} of shape {array.shape}, not a heatmap. Give one "
            "two-dimensional array of numbers for each image."
        )
    if not np.isfinite(heatmap).all():
        raise InputError(f"{name} holds NaN or infinity. Make that heatmap again.")
    return heatmap


def decode(content: bytes, name: object) -> np.ndarray:
    try:
        array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{name} is not a readable .npy array: {error}") from None
    return checked(array, name)
