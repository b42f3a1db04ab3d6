"""Reading annotations, and pairing them with a run's samples."""

from collections.abc import Sequence
from pathlib import Path

from xaiwsol.data import caltech, wsol
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, some


def read_annotations(path: Path, photos: Path | None = None) -> list[Sample]:
    """One sample for each image, in the file's order. `photos` give sizes that are not stated."""
    folder = path.parent if path.name == "localization.txt" else path
    if (folder / "localization.txt").is_file():
        samples = wsol.read(folder)
    elif any(folder.glob("*/annotation_*.mat")):
        samples = caltech.read(folder, photos)
    else:
        raise InputError(f"{path} is neither wsolevaluation's metadata nor Caltech's Annotations.")
    if not samples:
        raise InputError(f"{path} lists no images.")
    return samples


def by_label(samples: Sequence[Sample]) -> list[Sample]:
    """One sample for each pair of image and class."""
    if unlabelled := [
        sample.image for sample in samples if not sample.labels or "" in sample.labels
    ]:
        raise InputError(
            f"--target label needs labels, and {some(unlabelled)} have none. Give annotations "
            "with labels, or use --target predicted."
        )
    return [
        sample._replace(
            boxes=tuple(
                box for box, own in zip(sample.boxes, sample.labels, strict=True) if own == label
            ),
            labels=(label,) * sample.labels.count(label),
            subject=label,
        )
        for sample in samples
        for label in dict.fromkeys(sample.labels)
    ]


def like_run(samples: Sequence[Sample], for_labels: bool) -> list[Sample]:
    """Another run's samples, for a run whose target is the label or is not."""
    if for_labels:
        return by_label(samples)
    whole: dict[str, Sample] = {}
    for sample in samples:
        known = whole.get(sample.image, Sample(sample.image))
        whole[sample.image] = Sample(
            sample.image, sample.size, known.boxes + sample.boxes, known.labels + sample.labels
        )
    return list(whole.values())


def with_truth(samples: Sequence[Sample], annotated: Sequence[Sample], path: Path) -> list[Sample]:
    """The same samples, with the truth that `path` gave as `annotated`."""
    if samples[0].subject:
        annotated = by_label(annotated)
    truth = {sample.key: sample for sample in annotated}
    if missing := [sample.image for sample in samples if sample.key not in truth]:
        raise InputError(
            f"{path} has no truth for {some(missing)}. Give the run's own annotations."
        )
    return [truth[sample.key] for sample in samples]
