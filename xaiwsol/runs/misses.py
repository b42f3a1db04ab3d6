"""Why a run misses, on which objects, and where another run does not."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from xaiwsol.errors import InputError
from xaiwsol.evaluation.metrics import choose_metrics
from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.runs.breakdown import SIZES, class_names, size_classes
from xaiwsol.runs.comparison import Line
from xaiwsol.runs.names import select_one
from xaiwsol.runs.scorer import Scorer
from xaiwsol.runs.verdicts import VERDICTS, box_verdicts

Record = dict[str, Any]


def verdicts(scorer: Scorer, name: str, delta: int = 50) -> tuple[Line, np.ndarray, np.ndarray]:
    """A run's V1 at one δ, and at its best τ each sample's IoU and verdict."""
    (metric,), result = choose_metrics(["v1"], delta), scorer.result(name)
    if reason := result.lacks.get("boxes"):
        raise InputError(f"{name} has no boxes to miss: {reason}.")
    outcomes = scorer.results.outcomes(result)
    line = Line(result, metric, metric.score(outcomes), lambda: outcomes)
    return line, *box_verdicts(line, cast(BoxAccuracy, metric))


def find_misses(
    scorer: Scorer, run: str, against: str | None, delta: int
) -> tuple[list[Line], list[Record]]:
    """The runs' lines, and records of all samples, by size, by class and by image."""
    line, iou, verdict = verdicts(scorer, select_one(run, scorer.names), delta)
    lines, outcomes = [line], scorer.results.outcomes(line.result)
    size = size_classes(outcomes["area"])
    labels, label_of = np.unique(outcomes["label"], return_inverse=True)
    by_class = _breakdown("class", class_names(scorer, line.name, labels), label_of, verdict)
    images = [image.decode() for image in outcomes["image"]]
    records = [
        *_breakdown("all", ["all"], np.zeros_like(size), verdict),
        *_breakdown("size", list(SIZES), size, verdict),
        *sorted(by_class, key=lambda r: (-r["images"] * (100 - r["hit"]), r["hit"])),
        *({"by": "constant", "name": images[row]} for row in np.flatnonzero(outcomes.constant())),
    ]
    if against:
        rival, rival_iou, _ = verdicts(scorer, select_one(against, scorer.names), delta)
        if rival.block != line.block:
            raise InputError(
                f"{line.name} and {rival.name} differ in their images or truth, so they cannot be "
                "compared."
            )
        lines.append(rival)
        in_paired_order = rival_iou[scorer.results.outcomes(rival.result).paired_order()]
        other = in_paired_order[outcomes.paired_order().argsort()]
        records += [
            {"by": "image", "name": images[row], "iou": int(iou[row]), "other_iou": int(other[row])}
            for row in np.argsort(-abs(iou - other), kind="stable")
            if iou[row] != other[row]
        ]
    return lines, records


def _breakdown(
    by: str, names: Sequence[str], group: np.ndarray, verdict: np.ndarray
) -> list[Record]:
    counts = np.bincount(group * len(VERDICTS) + verdict, minlength=len(names) * len(VERDICTS))
    return [
        {"by": by, "name": name, "images": sum(tally)}
        | {key: 100 * tally[code] / sum(tally) for code, key in VERDICTS.items()}
        for name, tally in zip(names, counts.reshape(len(names), -1).tolist(), strict=True)
        if sum(tally)
    ]
