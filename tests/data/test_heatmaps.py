import gc
import io
import time

import numpy as np

from xaiwsol.data.heatmaps import decode
from xaiwsol.threads import ordered_map


def test_threads_read_arrays_while_the_collector_switches_between_them(request):
    """NumPy parses a header with `ast`, whose count of its depth all threads share."""
    np.save(file := io.BytesIO(), heatmap := np.eye(3))
    thresholds = gc.get_threshold()
    request.addfinalizer(lambda: (gc.callbacks.pop(), gc.set_threshold(*thresholds)))
    gc.callbacks.append(lambda *_: time.sleep(1e-5))
    gc.set_threshold(5, 10**6)
    for read in ordered_map(lambda content: decode(content, "a.npy"), [file.getvalue()] * 100, 4):
        assert (read == heatmap).all()
