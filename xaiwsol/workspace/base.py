"""What a workspace's commands share."""

from collections.abc import Sequence
from typing import Any

from xaiwsol.arguments import PathName, existing, whole
from xaiwsol.errors import UsageError
from xaiwsol.evaluation.metrics import not_applicable
from xaiwsol.evaluation.metrics.base import BY_THE_MODEL, Metric
from xaiwsol.models.choice import ModelChoice
from xaiwsol.runs.faithfulness import Probing
from xaiwsol.runs.store.stores import Stores


class Base:
    def __init__(self, folder: PathName | None = None) -> None:
        self._stores = Stores(folder)
        self.folder = self._stores.folder
        self._live: dict[str, tuple[ModelChoice, list[Any]]] = {}  # what made each run

    def _probing(
        self,
        metrics: Sequence[Metric],
        choice: ModelChoice | None,
        limit: int | None,
        target: int | str | None,
        images: PathName | None,
        device: Any,
        batch_size: int | None,
    ) -> Probing | None:
        """From the options of the metrics that run a model, if one is asked for."""
        given = {"model": choice, "limit": limit, "device": device, "batch-size": batch_size}
        if target is not None and not choice:
            raise UsageError("--target needs --model. A run with its own model has its own target.")
        if not any(metric.needs in BY_THE_MODEL for metric in metrics):
            for option in (name for name, value in given.items() if value is not None):
                raise not_applicable(f"--{option}", [metric.name for metric in metrics])
            return None

        def load(runs: Any) -> Any:
            from xaiwsol.models.devices import choose_device
            from xaiwsol.run_models import ModelFinder

            return ModelFinder(choice, self._live, choose_device(device)).models(runs)

        counts = whole("--limit", limit), whole("--batch-size", batch_size)
        asked = None if target is None else str(target)
        return Probing(load, bool(choice), *counts, existing(images, "folder"), asked)
