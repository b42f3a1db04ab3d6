"""The folder that holds both stores."""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import TypeVar

from xaiwsol.arguments import PathName
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.messages import note
from xaiwsol.runs.names import select_one
from xaiwsol.runs.store.heatmaps import HeatmapStore, Run
from xaiwsol.runs.store.results import (
    ChangedError,
    DamagedResultsError,
    Results,
    is_writable,
    open_results,
)

T = TypeVar("T")
_RETRIES = 8


class Stores:
    def __init__(self, place: PathName | None = None) -> None:
        self.folder = folder = Path(place or os.environ.get("XAIWSOL_WORKSPACE") or "workspace")
        if folder.is_file():
            raise UsageError(f"{folder} is a file. A workspace is a folder.")
        self.heatmaps = HeatmapStore(folder / "heatmaps")
        self.results_path = folder / "results.db"

    def one_run(self, pattern: str) -> Run:
        if not (names := self.heatmaps.names()):
            raise self.empty()
        return self.heatmaps.run(select_one(pattern, names))

    def with_results(self, job: Callable[[Results], T]) -> T:
        """Run a job on the results, and again if they prove damaged or change under it."""
        if not self.results_path.exists() and not self.heatmaps.names():
            raise self.empty()
        opened = self._results_file()
        try:
            with open_results(self.results_path) as results:
                return _attempts(job, results)
        except DamagedResultsError:
            if not self.heatmaps.names():
                raise
        note(f"{self.results_path} is damaged. Its counts are made anew from the heatmaps.")
        damaged = self.results_path
        if is_writable(self.results_path) and self._results_file() == opened:
            damaged = self._set_aside()
        with open_results(self.results_path, True) as results:
            if lost := results.rescue(damaged, but=self.heatmaps.names()):
                note(f"The counts of {some(lost)} are lost, as their heatmaps are not here.")
            return _attempts(job, results)

    def _set_aside(self) -> Path:
        endings = chain([""], (f"-{number}" for number in count(2)))
        names = (self.results_path.with_suffix(f".db.damaged{ending}") for ending in endings)
        free = next(path for path in names if not path.exists())
        with suppress(FileNotFoundError):  # another process may be rebuilding it too
            self.results_path.rename(free)
        return free

    def _results_file(self) -> int | None:
        with suppress(FileNotFoundError):
            return self.results_path.stat().st_ino
        return None

    def empty(self) -> InputError:
        return InputError(
            f"The workspace {self.folder} has no runs. Make some with `xaiwsol attribute`, or "
            "name another workspace with -w."
        )


def _attempts(job: Callable[[Results], T], results: Results) -> T:
    for _ in range(_RETRIES):
        with suppress(ChangedError):
            return job(results)
    return job(results)
