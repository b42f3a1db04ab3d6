"""Another tool's predictions: a row for each image, with its likeliest classes."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from xaiwsol.data.classes import WORDNET_ID, Classes
from xaiwsol.data.ids import Ids
from xaiwsol.data.prediction_table import class_key, guesses_in, prediction_rows
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, some

_NO_VALUE = {"na", "n/a", "nan", "<na>", "null"}


class Predictions(NamedTuple):
    classes: Classes  # those that are guessed or are labels
    guesses: dict[str, list[int]]  # each image's, the likeliest first


def read_predictions(path: Path, samples: Sequence[Sample]) -> Predictions:
    written = {label for sample in samples for label in sample.labels} - {""}
    labels = {label.removeprefix("#") for label in written}
    guesses = _read_guesses(path, [sample.image for sample in samples], labels)
    guessed = {guess for ranking in guesses.values() for guess in ranking}
    if set(map(class_key, guessed)).isdisjoint(map(class_key, labels)):
        raise InputError(
            f"No class in {path} ({some(sorted(guessed))}) is among the labels "
            f"({some(sorted(labels))}). Map the labels to its classes with --labels."
        )
    _check_labels(path, written, guessed)
    names = {class_key(name): name for name in sorted(guessed) + sorted(labels)}
    # These predictions are of the same data set, so its own numbering holds for them.
    classes = Classes([[name, f"#{name}"] for name in names.values()])
    number = {key: index for index, key in enumerate(names)}
    ranked = {image: [number[class_key(guess)] for guess in guesses[image]] for image in guesses}
    return Predictions(classes, ranked)


def _kind(name: str) -> str:
    return "numbers" if name.isdecimal() else "WordNet ids" if WORDNET_ID.fullmatch(name) else ""


def _only_kind(names: Collection[str]) -> str:
    kinds = set(map(_kind, names))
    return kinds.pop() if len(kinds) == 1 else ""


def _check_labels(path: Path, labels: Collection[str], guessed: Collection[str]) -> None:
    """A label that no guess can equal would count as a mistake of the model."""
    if not (kind := _only_kind(guessed)):
        return
    unmapped = {label for label in labels if label.startswith("#")}
    strays = {label for label in labels if _kind(label.removeprefix("#")) != kind}
    if strays := strays or (unmapped if len(unmapped) < len(labels) else set()):
        raise InputError(
            f"The classes in {path} are {kind}, and the label "
            f"{some(sorted(label.removeprefix('#') for label in strays))} is not one of those. "
            "Give it a row in --labels."
        )


def _read_guesses(path: Path, images: list[str], labels: set[str]) -> dict[str, list[str]]:
    """Up to five classes for each image, as written."""
    ids = Ids(images)
    keys = set(map(class_key, labels))
    table = prediction_rows(path, ids, keys)
    rows = [(image, row) for row in table if (image := ids.at_most_one(row))]
    kind = _only_kind(labels)
    # Guesses that are all of another kind need --labels, which is said later.
    kind = kind if any(_kind(guesses_in(row)[0]) == kind for _, row in rows) else ""
    by_image: dict[str, list[str]] = {}
    for image, row in rows:
        guesses = guesses_in(row)
        for guess in guesses:
            is_stray = (kind and _kind(guess) != kind) or guess.lower() in _NO_VALUE
            if is_stray and class_key(guess) not in keys:
                raise row.error(f"'{guess}' is no class{f' among {kind}' if kind else ''}")
        if by_image.setdefault(image, guesses) != guesses:
            raise row.error(f"{image} already has other predictions")
    if missing := [image for image in images if image not in by_image]:
        raise InputError(
            f"{path} has no predictions for {some(missing)}. Give each image a row, under a header "
            "such as image,top1."
        )
    return by_image
