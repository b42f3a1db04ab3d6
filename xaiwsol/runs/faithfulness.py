"""A run's stored outcomes under the metrics that run a model. Reading them needs no torch."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from xaiwsol.data.ids import stem
from xaiwsol.data.samples import Sample
from xaiwsol.evaluation.metrics.base import Metric
from xaiwsol.evaluation.outcomes import Outcomes
from xaiwsol.runs.scorer import Scorer
from xaiwsol.runs.store.heatmaps import Run
from xaiwsol.runs.store.results import Result

if TYPE_CHECKING:
    from xaiwsol.runs.probing import RunModel


@dataclass(frozen=True)
class Probing:
    """How the metrics that run a model come by it and by the photos."""

    # The runs' models, where the second value says whether a run's method is needed too.
    load: "Callable[[Sequence[tuple[Run, bool]]], list[RunModel]]"
    names_a_model: bool
    limit: int | None
    batch_size: int | None
    photos: Path | None
    target: str | None  # for runs that have no model of their own

    def count(self, result: Result) -> int:
        samples = result.images + result.without_objects
        return min(samples, self.limit or samples)


def in_judging_order(samples: Sequence[Sample]) -> list[Sample]:
    """That of the stored rows: by file name, in whichever folders the photos lie."""
    return sorted(samples, key=lambda sample: (stem(sample.image), sample.key))


def stored_rows(scorer: Scorer, result: Result, metric: Metric, count: int) -> np.ndarray | None:
    """The first `count` of the rows that `runs/probing.py` stores, if there are so many."""
    outcomes = scorer.results.outcomes(result)
    if metric.outcome in outcomes and len(rows := outcomes[metric.outcome]) >= count:
        return rows[:count]
    return None


def why_not(scorer: Scorer, result: Result, metric: Metric, probing: Probing) -> str | None:
    """What the run lacks for the metric."""
    identity = result.identity
    if identity.weights and not identity.preprocessing:
        return "its model is no network"
    if metric.needs == "method" and not identity.weights:
        return "its method cannot be run on other weights"
    if stored_rows(scorer, result, metric, probing.count(result)) is not None:
        return None
    if result.run not in scorer.with_maps:
        return "only its counts are here, and not its maps"
    if not identity.weights and not probing.names_a_model:
        return "it has no model of its own. Name the one that its maps explain with --model"
    return None


def as_results(result: Result, metric: Metric, rows: np.ndarray) -> list[tuple[Result, Outcomes]]:
    """The run and then its trivial baselines, as if they had only these samples."""
    images, first = rows["image"].tolist(), rows[0]
    cohort = _hash(list(map(stem, images)), rows["photo"].tolist())
    constant = rows["image"][rows["constant"]].tolist()
    probed = Result(
        result.run,
        result.fingerprint,
        cohort,
        len(rows),
        replace(result.identity, target=str(first["asked"])) if first["asked"] else result.identity,
        replace(result.origin, model=str(first["model"]), checks=None),
        photos=len(set(images)),
        constant=len(constant),
        first_constant=constant[:3],
        trivial_key=_hash(cohort, first["model_key"], rows["target"].tolist()),
    )
    results = [probed]
    for name in metric.trivial:
        identity = replace(probed.identity, method=name)
        results.append(replace(probed, run=probed.trivial(name), identity=identity))
    facts = {name: np.char.encode(rows[name]) for name in ("image", "label")}
    facts |= {"area": rows["area"], "place": np.arange(len(rows))}
    return [
        (of_map, Outcomes(facts | {metric.outcome: values}))
        for of_map, values in zip(results, rows["values"].T, strict=True)
    ]


def _hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]
