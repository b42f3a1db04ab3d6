"""`bovw-evaluate`: each photo's confidence, and average precision by group."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from xaiwsol.arguments import PathName, Several, existing, names
from xaiwsol.bovw.model import Model
from xaiwsol.bovw.photos import Photo, Reader, load_model, unseen_photos
from xaiwsol.bovw.precision import average_precision, precision_at_counts
from xaiwsol.bovw.tables import confidence_table, group_table
from xaiwsol.bovw.words import histograms
from xaiwsol.data.groups import read_groups
from xaiwsol.data.images import find_files
from xaiwsol.errors import InputError, some
from xaiwsol.report.output import Output, check_format, complete

Record = dict[str, Any]


def evaluate(
    model: PathName,
    images: PathName,
    *,
    groups: PathName | None = None,
    class_: str | None = None,
    classifier: Several = (),
    format: str = "table",
) -> Output:
    """Give each held-out photo's confidence, or with `groups` each group's average precision.

    >>> _ = xaiwsol.bovw.train("blotches", classifier="linear-svm", output="model.bovw")
    >>> {r["class"] for r in xaiwsol.bovw.evaluate("model.bovw", "blotches/dark").records()}
    {'dark'}
    """
    root, table, format = existing(images), existing(groups, "file"), check_format(format)
    loaded = load_model(existing(model, "file"), class_)
    classifiers, reader = loaded.classifiers(names(classifier)), Reader(loaded)
    group_of = read_groups(table, find_files(root)) if table else {}
    photos = unseen_photos(loaded, root)
    if table:
        records = _group_records(reader, photos, group_of, table, class_, classifiers)
    else:
        counted = _word_counts(reader, photos).items()
        records = [_photo_record(loaded, p, n, class_, c) for p, n in counted for c in classifiers]
    tables = [(group_table if table else confidence_table)(records)]
    return complete(Output(records, tables, format), reader.left_out())


def _word_counts(reader: Reader, photos: Sequence[Photo]) -> dict[Photo, np.ndarray]:
    return dict(reader.map(lambda p, _, words: (p, words.counts()), [(p, p) for p in photos]))


def _photo_record(
    model: Model, photo: Photo, counts: np.ndarray, target: str | None, classifier: str
) -> Record:
    """A photo of no known class, such as the background, gets its likeliest class."""
    label = target or photo.own_class or ""
    labels = [label] if label in model.detectors else list(model.detectors)
    confidences = {label: _confidence(model, label, classifier, counts) for label in labels}
    best = max(confidences, key=confidences.__getitem__)
    record = {"image": photo.image, "class": best, "classifier": classifier}
    return record | {"confidence": confidences[best]}


def _group_records(
    reader: Reader,
    photos: Sequence[Photo],
    groups: Mapping[str, str],
    groups_path: Path,
    target: str | None,
    classifiers: Sequence[str],
) -> list[Record]:
    model = reader.model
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
    needed = [
        p for p in photos if p.image in groups or any(_is_negative(model, p, x) for x in labels)
    ]
    counted, pairs = _word_counts(reader, needed), product(labels, classifiers)
    return [r for label, name in pairs for r in _by_group(model, label, name, counted, groups)]


def _confidence(model: Model, label: str, classifier: str, counts: np.ndarray) -> float:
    detector = model.detectors[label][classifier]
    return float(detector.confidences(detector.classifier.scores(histograms(counts[None])))[0])


def _is_negative(model: Model, photo: Photo, label: str) -> bool:
    if model.background:
        return photo.own_class == model.background
    return photo.own_class not in (label, None)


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
    fewest = min(len(a) for a, _ in sides.values()), min(len(b) for _, b in sides.values())
    return [
        {
            "class": label,
            "classifier": classifier,
            "group": group,
            "positives": len(rows),
            "negatives": len(other),
            "confidence": float(detector.confidences(scores[rows]).mean()),
            "ap": average_precision(np.arange(len(rows + other)) < len(rows), scores[rows + other]),
            "ap_at_equal_prevalence": precision_at_counts(scores[rows], scores[other], fewest),
            "photos": {photos[row].image: float(detector.confidences(scores[row])) for row in rows},
        }
        for group, (rows, other) in sides.items()
    ]
