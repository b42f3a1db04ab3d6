"""Whether new maps may join a stored run."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, some
from xaiwsol.store.heatmaps import Description, Run
from xaiwsol.store.names import group_of

_OF_THE_MODEL = "weights", "preprocessing", "target", "tree"


class ConflictError(InputError):
    def __init__(
        self,
        run: str,
        cause: str,
        way_out: str = "Choose another --name, or replace the run with --overwrite.",
    ) -> None:
        self.cause = f"The run {run} {cause}."
        super().__init__(f"{self.cause} {way_out}")


def check_settings(run: Run, settings: Mapping[str, Any]) -> None:
    old = run.description.settings
    if differing := [key for key, value in settings.items() if old.get(key) != value]:
        raise ConflictError(run.name, f"was made with other settings ({some(differing)})")


def check_siblings(runs: Iterable[Run], new: Description) -> None:
    """A report shows the runs of one name as one model, so they must be."""
    if "weights" not in new.settings:
        return
    for run in runs:
        own = run.description.settings
        same_name = group_of(run.name, own) == group_of(new.name, new.settings)
        if same_name and "weights" in own and run.parts():
            check_settings(run, {key: new.settings.get(key) for key in _OF_THE_MODEL})


def check_source(run: str, image: str, stored: int, checksum: int) -> None:
    """The same ids may name other pictures, as in a corrupted copy of a data set."""
    if stored != checksum:
        raise ConflictError(run, f"was made from another file for {image}")


def extended(run: str, stored: Sequence[Sample], samples: Sequence[Sample]) -> list[Sample]:
    """A run may gain samples, as when a --limit is lifted, and truth where it had none."""
    known = {sample.key: sample for sample in stored}
    asked = {sample.key for sample in samples}
    if not (asked <= known.keys() or asked >= known.keys()):
        raise ConflictError(run, "was made from other images")
    for sample in samples:
        old = known.setdefault(sample.key, sample)
        if old.size is None:
            known[sample.key] = sample
        elif sample.size is not None and old != sample:
            raise ConflictError(
                run,
                f"has other truth for {sample.image}",
                "Choose another --name, or replace the truth with `xaiwsol score --annotations "
                "PATH --overwrite`.",
            )
    return list(known.values())
