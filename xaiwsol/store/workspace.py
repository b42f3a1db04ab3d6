"""The folder that holds both stores."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from xaiwsol.errors import InputError
from xaiwsol.store.heatmaps import HeatmapStore
from xaiwsol.store.results import (
    ChangedError,
    DamagedResultsError,
    Results,
    is_writable,
    open_results,
)

T = TypeVar("T")
_RETRIES = 8


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.heatmaps = HeatmapStore(folder / "heatmaps")
        self.results_path = folder / "results.db"

    def with_results(self, job: Callable[[Results], T], note: Callable[[str], None]) -> T:
        """Run a job on the results, and again if they prove damaged or change under it."""
        if not self.results_path.exists() and not self.heatmaps.names():
            raise self.empty()
        opened = self._results_file()
        try:
            return self._attempts(job, False)
        except DamagedResultsError:
            if not self.heatmaps.names():
                raise
        note(f"{self.results_path} is damaged. Its counts are made anew from the heatmaps.")
        if is_writable(self.results_path) and self._results_file() == opened:
            with suppress(FileNotFoundError):  # another process may be rebuilding it too
                self.results_path.replace(self.results_path.with_suffix(".db.damaged"))
        return self._attempts(job, True)

    def _attempts(self, job: Callable[[Results], T], blank: bool) -> T:
        with open_results(self.results_path, blank) as results:
            for _ in range(_RETRIES):
                with suppress(ChangedError):
                    return job(results)
            return job(results)

    def _results_file(self) -> int | None:
        with suppress(FileNotFoundError):
            return self.results_path.stat().st_ino
        return None

    def empty(self) -> InputError:
        return InputError(
            f"The workspace {self.folder} has no runs. Make some with `xaiwsol attribute`, or "
            "name another workspace with -w."
        )
