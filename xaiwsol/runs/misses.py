"""`misses`: why a run misses, on which objects, and where another run does not."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xaiwsol.errors import InputError
from xaiwsol.evaluation.outcomes import TOO_LARGE, TOO_SMALL, WHOLE_FRAME, WRONG_PLACE, on_grid
from xaiwsol.jobs.score import Query, compare, with_scorer
from xaiwsol.report.comparison import Line
from xaiwsol.runs.names import select_one
from xaiwsol.runs.scorer import Scorer
from xaiwsol.runs.store.stores import Stores

Record = dict[str, Any]
HIT, CONSTANT = 3, 4
VERDICTS = {
    HIT: "hit",
    TOO_LARGE: "too_large",
    TOO_SMALL: "too_small",
    WRONG_PLACE: "wrong_place",
    CONSTANT: "constant",
}
_SIZES = {"under 5 %": 0, "5 to 20 %": 0.05, "20 to 50 %": 0.2, "over 50 %": 0.5}


def verdicts(scorer: Scorer, line: Line) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's IoU and verdict, for a line of the largest contour at one δ."""
    (part,), outcomes = line.score.deltas, scorer.results.outcomes(line.result)
    iou, fit = (
        outcomes.at(name, np.array([on_grid(part.tau)]))[0] for name in ("iou_largest", "fit")
    )
    miss = np.where(outcomes.constant(), CONSTANT, fit % WHOLE_FRAME)
    return iou.astype(int), np.where(iou >= part.delta, HIT, miss)


def misses(
    workspace: Stores, run: str, against: str | None, delta: int, partial: bool
) -> tuple[list[Line], list[Record]]:
    def job(scorer: Scorer) -> tuple[list[Line], list[Record]]:
        names = [select_one(pattern, scorer.names) for pattern in (run, against) if pattern]
        comparison = compare(
            scorer, Query(names[:1], ["v1"], [delta], partial=partial), lambda _: (), names
        )
        lines = [next(line for line in comparison.lines if line.name == name) for name in names]
        if lines[0].block != lines[-1].block:
            raise InputError(
                f"{names[0]} and {names[1]} differ in their images or truth, so they cannot be "
                "compared."
            )
        outcomes, (iou, verdict) = (
            scorer.results.outcomes(lines[0].result),
            verdicts(scorer, lines[0]),
        )
        size = np.digitize(outcomes["area"], list(_SIZES.values())) - 1
        labels, label = np.unique(outcomes["label"], return_inverse=True)
        classes = (
            workspace.heatmaps.run(names[0]).classes()
            if names[0] in workspace.heatmaps.names()
            else None
        )
        titles = [text.decode() or "(none or several)" for text in labels]
        titles = [
            classes.name(found[0]) if classes and len(found := classes.meanings(t)) == 1 else t
            for t in titles
        ]
        by_class = _breakdown("class", titles, label, verdict)
        records = [
            *_breakdown("all", ["all"], np.zeros_like(size), verdict),
            *_breakdown("size", list(_SIZES), size, verdict),
            *sorted(by_class, key=lambda r: (-r["images"] * (100 - r["hit"]), r["hit"])),
        ]
        constant = outcomes["image"][outcomes.constant()]
        records += [{"by": "constant", "name": image.decode()} for image in constant]
        if against:
            other, paired = np.empty_like(iou), scorer.results.outcomes(lines[1].result)
            other[outcomes.paired_order()] = verdicts(scorer, lines[1])[0][paired.paired_order()]
            images = outcomes["image"]
            records += [
                {
                    "by": "image",
                    "name": images[row].decode(),
                    "iou": int(iou[row]),
                    "other_iou": int(other[row]),
                }
                for row in np.argsort(-abs(iou - other), kind="stable")
                if iou[row] != other[row]
            ]
        return lines, records

    return with_scorer(workspace, partial, job)


def _breakdown(
    by: str, names: Sequence[str], group: np.ndarray, verdict: np.ndarray
) -> list[Record]:
    counts = np.bincount(group * len(VERDICTS) + verdict, minlength=len(names) * len(VERDICTS))
    return [
        {"by": by, "name": name, "images": sum(own)}
        | {key: 100 * own[code] / sum(own) for code, key in VERDICTS.items()}
        for name, own in zip(names, counts.reshape(len(names), -1).tolist(), strict=True)
        if sum(own)
    ]
