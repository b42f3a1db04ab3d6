"""A comparison for each class, size or group of its samples."""

from dataclasses import replace
from functools import partial

import numpy as np

from xaiwsol.arguments import PathName, existing, one_of
from xaiwsol.data.groups import Groups
from xaiwsol.errors import InputError, UsageError
from xaiwsol.evaluation.metrics.base import Thresholded
from xaiwsol.runs.comparison import Comparison, Line
from xaiwsol.runs.names import in_order
from xaiwsol.runs.scorer import Scorer

KINDS = "class", "size", "group"
SIZES = {"under 5 %": 0, "5 to 20 %": 0.05, "20 to 50 %": 0.2, "over 50 %": 0.5}
_NO_OBJECT = "(no object)"


def size_classes(areas: np.ndarray) -> np.ndarray:
    """Each one's place among the `SIZES`."""
    return np.digitize(areas, list(SIZES.values())) - 1


def class_names(scorer: Scorer, run: str, labels: np.ndarray) -> list[str]:
    """Of labels as they are stored, with the names of the run's model where that has them."""
    names = [label.decode() or "(none or several)" for label in labels]
    if run in scorer.with_maps and (classes := scorer.store.run(run).classes()):
        return [classes.name(k[0]) if len(k := classes.meanings(n)) == 1 else n for n in names]
    return names


def by_and_groups(by: str | None, groups: PathName | None) -> tuple[str | None, Groups | None]:
    """From the two options."""
    if (by := by and one_of("kind of part", by, KINDS)) == "group" and not groups:
        raise UsageError("--by group needs --groups, a table of image,group.")
    return by, Groups(existing(groups, "file")) if groups else None


def broken_down(
    scorer: Scorer, comparison: Comparison, by: str | None, groups: Groups | None
) -> Comparison:
    """Fill in its `parts`. Each line keeps the τ of all its samples, or small parts would gain."""
    if not by:
        return comparison
    parts: dict[str, Comparison] = {}
    for lines in comparison.blocks():
        names, part_of = np.unique(_parts(scorer, lines[0], by, groups), return_inverse=True)
        members = np.split(part_of.argsort(kind="stable"), np.bincount(part_of).cumsum()[:-1])
        for line in (*lines, *comparison.trivial_of(lines)):
            metric, outcomes = line.metric, line.outcomes()
            if isinstance(metric, Thresholded) and metric.tau is None:
                metric = metric.at_best_tau_of(outcomes)
            order = outcomes.paired_order(metric.counts_empty_images)
            for name, places in zip(names.tolist(), members, strict=True):
                read = partial(outcomes.part, order[places])
                part = parts.setdefault(name, Comparison(comparison.reference))
                of_part = replace(line, metric=metric, score=metric.score(read()), outcomes=read)
                (part.trivial if line.is_trivial else part.lines).append(
                    replace(of_part, whole=line)
                )
    order_of = {name: place for place, name in enumerate([*SIZES, _NO_OBJECT])}
    ordered = sorted(parts, key=order_of.__getitem__) if by == "size" else in_order(parts)
    comparison.by, comparison.parts = by, {name: parts[name] for name in ordered}
    return comparison


def _parts(scorer: Scorer, line: Line, by: str, groups: Groups | None) -> np.ndarray:
    """Each sample's part, in the order that the runs share."""
    outcomes, with_empty = line.outcomes(), line.metric.counts_empty_images
    if groups and by == "group":
        return groups.of(outcomes.paired_images(with_empty))
    if by == "class":
        labels, label_of = np.unique(outcomes["label"], return_inverse=True)
        names, is_known = np.array(class_names(scorer, line.name, labels))[label_of], any(labels)
    else:
        has_box = ~np.isnan(outcomes["area"])
        sizes = np.array(list(SIZES))[size_classes(outcomes["area"])]
        names, is_known = np.where(has_box, sizes, _NO_OBJECT), has_box.any()
    if not is_known:
        lacking = "labels" if by == "class" else "boxes or masks"
        raise InputError(f"--by {by} needs {lacking}, and the truth of {line.name} has none.")
    if with_empty:
        of_all = np.full(outcomes.count(True), _NO_OBJECT, object)
        of_all[np.isin(outcomes["pixel_image"], outcomes["image"])] = names
        names = of_all.astype(str)
    return names[outcomes.paired_order(with_empty)]
