"""Which objects a map is to find, where every map explains one and the same class."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from xaiwsol.data.classes import Classes
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError


def labels_in(samples: Sequence[Sample]) -> set[str]:
    return {label for sample in samples for label in sample.labels}


def target_labels(labels: set[str], target: int | str | None, classes: Classes | None) -> set[str]:
    """Those that mean the target: a number among the model's `classes`, or "class NAME"."""
    meanings: Callable[[str], list[int]]
    if isinstance(target, int) and classes:
        meanings, is_named = classes.meanings, classes.has_names
    elif isinstance(target, str) and target.startswith("class "):
        name = target.removeprefix("class ")
        meanings, is_named, target = Classes([[name]]).find, not name.isdecimal(), 0
    else:
        return labels
    if len(labels) == 1:
        # Objects of one kind are the target's, unless their label says that they are not.
        (label,) = labels
        says_nothing = not label or label.startswith("#") or not (is_named or label.isdecimal())
        if says_nothing and not meanings(label):
            return labels
    return {label for label in labels if target in meanings(label)}


def only_objects(samples: Sequence[Sample], labels: Collection[str], side: int) -> list[Sample]:
    """The samples without their objects of other labels."""
    kept = []
    for sample in samples:
        rows = [row for row, label in enumerate(sample.labels) if label in labels]
        if len(rows) < len(sample.labels):
            if sample.mask and rows:
                raise InputError(f"the mask of {sample.image} joins several classes")
            sample = sample._replace(
                boxes=tuple(sample.boxes[row] for row in rows),
                labels=tuple(sample.labels[row] for row in rows),
                mask=sample.mask and _emptied(sample.mask, side),
            )
        kept.append(sample)
    return kept


def _emptied(mask: bytes, side: int) -> bytes:
    from xaiwsol.data import masks  # rescoring does without OpenCV

    return masks.pack(np.zeros((side, side), bool), masks.unpack(mask, side)[1].astype(bool))
