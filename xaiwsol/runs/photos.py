"""Finding a run's photos again."""

from collections.abc import Sequence
from pathlib import Path

from xaiwsol.data import images
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, some
from xaiwsol.runs.store.heatmaps import Run


def photo_files(run: Run, samples: Sequence[Sample], moved_to: Path | None) -> dict[str, Path]:
    if not moved_to and not run.origin.images:
        raise InputError(
            f"{run.name} was imported without its photos. Name their folder with --images."
        )
    root = moved_to or Path(str(run.origin.images))
    files = images.pair(ids := list(dict.fromkeys(sample.image for sample in samples)), root)
    if missing := [image for image in ids if image not in files]:
        raise InputError(
            f"The photos were expected in {root}, which lacks {some(missing, 1)}. Name their "
            "folder with --images."
        )
    return files


def lies_on_stored_pixels(run: Run, sample: Sample, path: Path) -> bool:
    """Whether an imported map is of a turned photo as it is stored, and not as it is shown."""
    return run.identity.imported and sample.size == (size := images.header(path).size)[::-1] != size
