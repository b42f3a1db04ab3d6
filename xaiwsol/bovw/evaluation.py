"""`bovw-evaluate`: each photo's confidence, and average precision by group."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from xaiwsol.bovw.model import Model
from xaiwsol.bovw.photos import Photo, Reader, check_class, unseen_photos
from xaiwsol.bovw.precision import average_precision, precision_at_counts
from xaiwsol.bovw.words import histograms
from xaiwsol.data.groups import read_groups
from xaiwsol.data.images import find_files
from xaiwsol.errors import InputError, some

Record = dict[str, Any]


def bovw_evaluate(
    model_path: Path,
    images: Path,
    groups_path: Path | None,
    target: str | None,
    classifiers: Sequence[str],
) -> tuple[list[Record], list[str]]:
    """A record for each photo, or with groups for each group; and why photos were left out."""
    model = Model.load(model_path)
    check_class(model, target)
    classifiers = model.classifiers(classifiers)
    groups = read_groups(groups_path, find_files(images)) if groups_path else None
    photos, reader = unseen_photos(model, images), Reader(model)

    def counts_of(chosen: Sequence[Photo]) -> dict[Photo, np.ndarray]:
        return dict(
            reader.map(lambda photo, _, words: (photo, words.counts()), [(p, p) for p in chosen])
        )

    if groups is None:
        records = []
        for photo, counts in counts_of(photos).items():
            # A photo of no known class, such as the background, gets its likeliest class.
            own = target or photo.own_class
            for name in classifiers:
                labels = [own] if own in model.detectors else list(model.detectors)
                found = {
                    str(label): _confidence(model, str(label), name, counts) for label in labels
                }
                best = max(found, key=found.__getitem__)
                records.append(
                    {
                        "image": photo.image,
                        "class": best,
                        "classifier": name,
                        "confidence": found[best],
                    }
                )
        return records, reader.left_out()

    grouped = {photo.own_class for photo in photos if photo.image in groups}
    labels = [label for label in model.detectors if label in grouped and target in (None, label)]
    if not labels:
        raise InputError(
            f"{groups_path} lists no held-out photo in the folder of "
            f"{target or 'a class of the model'}."
        )
    if strangers := [p.image for p in photos if p.image in groups and not p.own_class]:
        raise InputError(
            f"{some(strangers)} lie in no folder of a class of the model, so their truth is "
            "unknown."
        )
    counted = counts_of(
        [
            p
            for p in photos
            if p.image in groups or any(_is_negative(model, p, label) for label in labels)
        ]
    )
    records = [
        r
        for label in labels
        for name in classifiers
        for r in _by_group(model, label, name, counted, groups)
    ]
    return records, reader.left_out()


def _confidence(model: Model, label: str, classifier: str, counts: np.ndarray) -> float:
    detector = model.detectors[label][classifier]
    return float(detector.confidences(detector.classifier.scores(histograms(counts[None])))[0])


def _is_negative(model: Model, photo: Photo, label: str) -> bool:
    return (
        photo.own_class == model.background
        if model.background
        else photo.own_class not in (label, None)
    )


def _by_group(
    model: Model,
    label: str,
    classifier: str,
    counted: Mapping[Photo, np.ndarray],
    groups: Mapping[str, str],
) -> list[Record]:
    detector, photos = model.detectors[label][classifier], list(counted)
    scores = detector.classifier.scores(histograms(np.array(list(counted.values()))))
    positives, negatives = defaultdict(list), defaultdict(list)
    for row, photo in enumerate(photos):
        if _is_negative(model, photo, label):
            negatives[groups.get(photo.image)].append(row)
        elif photo.own_class == label and photo.image in groups:
            positives[groups[photo.image]].append(row)
    if not negatives:
        raise InputError(
            f"Average precision needs held-out photos of {model.background or 'other classes'} "
            "too. Give the folder of all classes."
        )
    # A group that lists no negatives of its own is ranked against them all.
    every = [row for rows in negatives.values() for row in rows]
    sides = {
        group: (rows, negatives.get(group, every)) for group, rows in sorted(positives.items())
    }
    fewest = (
        min(len(own) for own, _ in sides.values()),
        min(len(other) for _, other in sides.values()),
    )
    return [
        {
            "class": label,
            "classifier": classifier,
            "group": group,
            "positives": len(own),
            "negatives": len(other),
            "confidence": float(detector.confidences(scores[own]).mean()),
            "ap": average_precision(np.arange(len(own + other)) < len(own), scores[own + other]),
            "ap_at_equal_prevalence": precision_at_counts(scores[own], scores[other], fewest),
            "photos": {photos[row].image: float(detector.confidences(scores[row])) for row in own},
        }
        for group, (own, other) in sides.items()
    ]
