"""The packed form of a sample's mask."""

import zlib

import numpy as np


def pack(foreground: np.ndarray, ignored: np.ndarray) -> bytes:
    return zlib.compress(np.packbits([foreground, ignored & ~foreground]).tobytes(), 1)


def unpack(packed: bytes, side: int) -> np.ndarray:
    """The foreground and the ignored pixels, as 2 × side × side."""
    bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=2 * side * side)
    return bits.reshape(2, side, side)
