"""The heap. Its settings hold for the whole process, so only commands make them."""

import atexit
import ctypes
import gc
import platform
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
_TRIM_SECONDS = 5
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def collect_rarely() -> None:
    """Full collections among torch's million objects take a quarter of a short command's time."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)


def keep_freed_memory() -> None:
    """Stop glibc from returning each large array to the system, to fault it in again at once."""
    if _glibc:
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        _glibc.mallopt(trim_threshold, 2**30)
        _glibc.mallopt(top_pad, 2**26)
        _glibc.mallopt(mmap_threshold, 2**25)


def trimming(items: Iterable[T]) -> Iterator[T]:
    """Now and then, return the holes that aligned tensors leave in glibc's heap, or it creeps."""
    trimmed = time.monotonic()
    for item in items:
        if _glibc and time.monotonic() - trimmed > _TRIM_SECONDS:
            _glibc.malloc_trim(0)
            trimmed = time.monotonic()
        yield item
