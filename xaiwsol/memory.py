"""A setting for the whole process, so only commands make it, never the Python functions."""

import ctypes
import platform


def keep_freed_memory() -> None:
    """Stop glibc from returning each large array to the system, to fault it in again at once."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**30)
        mallopt(top_pad, 2**26)
        mallopt(mmap_threshold, 2**25)
