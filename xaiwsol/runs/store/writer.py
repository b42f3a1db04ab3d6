"""Collecting a stream of maps into parts."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from xaiwsol.runs.store.heatmaps import Run
from xaiwsol.runs.store.parts import Entry

PART_SECONDS = 60
PART_BYTES = 48 * 2**20  # of all runs together: it is what waits in memory
_WRITERS = 2  # one packs a part while the other waits for the disk


class PartWriter:
    """Writes a part for each run every minute and when it is left, while the maps keep coming."""

    def __init__(self, compress: bool = False) -> None:
        self._compress = compress  # worth its time only for maps with large flat areas
        self._waiting: dict[Run, list[tuple[Entry, np.ndarray]]] = {}
        self._bytes: Counter[Run] = Counter()
        self._since = time.monotonic()
        self._threads = ThreadPoolExecutor(_WRITERS)
        self._writing: deque[Future[None]] = deque()

    def add(self, entry: Entry, maps: Mapping[Run, np.ndarray]) -> None:
        for run, heatmap in maps.items():
            waiting = self._waiting.setdefault(run, [])
            if not waiting or waiting[-1][1] is not heatmap:
                self._bytes[run] += heatmap.nbytes
            waiting.append((entry, heatmap))
        if time.monotonic() - self._since > PART_SECONDS:
            self._start_writing(self._waiting)
            self._since = time.monotonic()
        elif self._bytes.total() > PART_BYTES:  # small maps wait, or a GPU would make tiny files
            self._start_writing(run for run, _ in self._bytes.most_common(1))

    def _start_writing(self, runs: Iterable[Run]) -> None:
        while len(self._writing) >= _WRITERS:
            self._writing[0].result()
            self._writing.popleft()
        for run in list(runs):
            items = self._waiting.pop(run)
            self._writing.append(self._threads.submit(run.add_part, items, self._compress))
            self._bytes.pop(run)

    def __enter__(self) -> "PartWriter":
        return self

    def __exit__(self, *_: object) -> None:
        with self._threads:
            self._start_writing(self._waiting)
            for part in self._writing:
                part.result()
