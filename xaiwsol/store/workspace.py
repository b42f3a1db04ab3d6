"""The folder that holds both stores."""

from contextlib import AbstractContextManager
from pathlib import Path

from xaiwsol.errors import InputError
from xaiwsol.store.heatmaps import HeatmapStore
from xaiwsol.store.results import Results, open_results


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.heatmaps = HeatmapStore(folder / "heatmaps")
        self.results_path = folder / "results.db"

    def results(self) -> AbstractContextManager[Results]:
        if not self.results_path.exists() and not self.heatmaps.names():
            raise self.empty()
        return open_results(self.results_path)

    def empty(self) -> InputError:
        return InputError(
            f"The workspace {self.folder} has no runs. Make some with `xaiwsol attribute`, or "
            "name another workspace with -w."
        )
