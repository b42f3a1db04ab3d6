"""Lifting Pillow's pixel limit only while our own files are open.

Pillow warns from 89 megapixels, and phones take 200. Its limit is one value for the whole process,
which may be a user's, and it has no way to give one call another.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from PIL import Image

from xaiwsol.data.limits import MAX_PIXELS

_lock = Lock()
_before: list[int | None] = []  # an entry for each open file; the first is the process's own limit

if hasattr(os, "register_at_fork"):  # a child that inherits the lock taken would hang
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@contextmanager
def lifted() -> Iterator[None]:
    with _lock:
        _before.append(limit := Image.MAX_IMAGE_PIXELS)
        Image.MAX_IMAGE_PIXELS = limit and max(limit, MAX_PIXELS)
    try:
        yield
    finally:
        with _lock:
            Image.MAX_IMAGE_PIXELS = _before.pop()
