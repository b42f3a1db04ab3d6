"""Reading annotations, and pairing them with a run's samples."""

from collections.abc import Sequence
from pathlib import Path

from xaiwsol.data import wsol
from xaiwsol.data.samples import NO_CLASS, Sample
from xaiwsol.errors import InputError, some


def read_annotations(path: Path) -> list[Sample]:
    """One sample for each image, in the file's order."""
    folder = path.parent if path.name == "localization.txt" else path
    if not (folder / "localization.txt").is_file():
        raise InputError(
            f"{path} is not a folder of wsolevaluation metadata: it has no localization.txt."
        )
    samples = wsol.read(folder)
    if not samples:
        raise InputError(f"{path} lists no images.")
    return samples


def by_label(samples: Sequence[Sample]) -> list[Sample]:
    """One sample for each pair of image and class."""
    if unlabelled := [sample.image for sample in samples if not sample.labels]:
        raise InputError(
            f"--target label needs labels, and {some(unlabelled)} have none. Give annotations "
            "with labels, or use --target predicted."
        )
    return [sample._replace(subject=label) for sample in samples for label in sample.labels]


def with_truth(samples: Sequence[Sample], annotated: Sequence[Sample], path: Path) -> list[Sample]:
    """The same samples, with the truth that `path` gave as `annotated`."""
    if samples[0].subject != NO_CLASS:
        annotated = by_label(annotated)
    truth = {sample.key: sample for sample in annotated}
    if missing := [sample.image for sample in samples if sample.key not in truth]:
        raise InputError(
            f"{path} has no truth for {some(missing)}. Give the run's own annotations."
        )
    return [truth[sample.key] for sample in samples]
