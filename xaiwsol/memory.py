"""Settings for the whole process, so only commands make them, never the Python functions."""

import atexit
import ctypes
import gc
import platform


def collect_rarely() -> None:
    """Full collections among torch's million objects take a quarter of a short command's time."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)


def keep_freed_memory() -> None:
    """Stop glibc from returning each large array to the system, to fault it in again at once."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**30)
        mallopt(top_pad, 2**26)
        mallopt(mmap_threshold, 2**25)
