"""Bringing a run's counts up to date with its heatmaps and truth."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from xaiwsol import messages
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, some
from xaiwsol.evaluation.frame import count_tiny
from xaiwsol.evaluation.guesses import GUESSES, judge_guesses
from xaiwsol.evaluation.metrics import METRICS
from xaiwsol.evaluation.metrics.base import BY_THE_MODEL, Metric
from xaiwsol.evaluation.targets import labels_in, only_objects, target_labels
from xaiwsol.evaluation.trivial import TRIVIAL, trivial_maps
from xaiwsol.runs.identity import Identity, Origin
from xaiwsol.runs.store.hdf5 import DamagedError
from xaiwsol.runs.store.heatmaps import Index, Run
from xaiwsol.runs.store.results import Result, Results
from xaiwsol.runs.store.stores import Stores

if TYPE_CHECKING:
    from xaiwsol.evaluation.judge import Judge

T = TypeVar("T")


class NotReadyError(InputError):
    """One run cannot be scored yet. The others can."""


def incomplete(run: str, done: int, planned: int, damaged: Sequence[Path] = ()) -> NotReadyError:
    cause = f", as {damaged[0]} is damaged" if damaged else ""
    return NotReadyError(
        f"{run} has maps for {done:,} of its {planned:,} samples{cause}. Repeat the command that "
        "made it, or use --partial."
    )


def truth_to_find(run: Run, stored: list[Sample]) -> list[Sample]:
    """The maps of one class are to find that class's objects, whatever else the truth holds."""
    labels, target = labels_in(stored), run.identity.target
    wanted = target_labels(labels, target, run.classes() if isinstance(target, int) else None)
    if wanted == labels:
        return stored
    cause = f"none of its labels ({some(sorted(labels))}) is that class; --labels maps them"
    try:
        if wanted:
            return only_objects(stored, wanted, run.identity.frame)
    except InputError as error:
        cause = str(error)
    raise NotReadyError(
        f"{run.name} explains {run.origin.target or target}, and {cause}. Give its truth again "
        f"with `xaiwsol score {run.name} --annotations PATH --overwrite`."
    )


def comparable_truth(run: Run, stored: list[Sample]) -> list[Sample]:
    """As it would be read today: 0.2.0 stored every class's objects for a fixed target."""
    with suppress(NotReadyError):
        return truth_to_find(run, stored)
    return stored


def with_scorer(stores: Stores, partial: bool, job: Callable[["Scorer"], T]) -> T:
    return stores.with_results(lambda results: job(Scorer(stores, results, partial)))


class Scorer:
    def __init__(self, stores: Stores, results: Results, partial: bool) -> None:
        self.store, self.results, self.partial = stores.heatmaps, results, partial
        self.with_maps = set(self.store.names())
        self.names = self.with_maps.union(results.names())  # the others are served from counts
        if not self.names:
            raise stores.empty()
        self._samples: dict[str, list[Sample]] = {}

    def samples(self, run: Run) -> list[Sample]:
        if run.truth_file not in self._samples:
            self._samples = {run.truth_file: run.samples()}
        return truth_to_find(run, self._samples[run.truth_file])

    def mapped_run(self, result: Result) -> Run:
        if result.run not in self.with_maps:
            raise InputError(f"{self.store.folder.parent} holds the counts, but not the heatmaps.")
        return self.store.run(result.run)

    def mapped_samples(self, result: Result) -> tuple[Run, list[Sample]]:
        """The run, and those of its samples that have a map."""
        run = self.mapped_run(result)
        done = run.index().entries if result.missing else None
        samples = self.samples(run)
        known = [sample for sample in samples if sample.size] or samples
        return run, [sample for sample in known if done is None or sample.key in done]

    def result(self, name: str, metrics: Sequence[Metric] = ()) -> Result:
        """The run's result, with the outcomes of these metrics as far as its truth allows."""
        result = self.results.find(name)
        if name in self.with_maps or not result:
            result = self._up_to_date(self.store.run(name), result, metrics)
        elif missing := self._unjudged(result, metrics):
            raise NotReadyError(f"{name} has only its counts, and {missing[0].name} needs maps.")
        if result.missing and not self.partial:
            done = result.images + result.without_objects
            raise incomplete(name, done, done + result.missing)
        return result

    def _unjudged(self, result: Result, metrics: Sequence[Metric]) -> list[Metric]:
        possible = (m for m in metrics if m.needs not in (*result.lacks, *BY_THE_MODEL))
        asked = [metric for metric in possible if not metric.is_always_judged]
        return [metric for metric in asked if metric.outcome not in self.results.outcomes(result)]

    def _up_to_date(self, run: Run, old: Result | None, metrics: Sequence[Metric]) -> Result:
        parts = run.parts()
        if old and old.fingerprint != run.fingerprint(parts):
            self.results.remove(old)
            old = None
        trivial = [self.results.find(old.trivial(name)) for name in TRIVIAL] if old else []
        if old and all(r and not self._unjudged(r, metrics) for r in (old, *trivial)):
            if old.origin != run.origin:
                self.results.save(old := replace(old, origin=run.origin), self.results.arrays(old))
            return old
        if not self.results.kept:
            messages.note(f"The workspace is read-only, so the counts of {run.name} are not kept.")
        try:
            with suppress(DamagedError):
                return self._score(run, run.index(parts), metrics)
            return self._score(run, run.index(parts, verify=lambda _: True), metrics)
        except DamagedError as error:
            raise NotReadyError(str(error)) from error

    def _score(self, run: Run, index: Index, metrics: Sequence[Metric]) -> Result:
        from xaiwsol.evaluation.judge import Judge  # rescoring does without

        planned = self.samples(run)
        has_truth = any(sample.size for sample in planned)
        if not has_truth and not any(metric.needs in BY_THE_MODEL for metric in metrics):
            raise NotReadyError(
                f"{run.name} has no truth. Give it some with `xaiwsol score --annotations PATH`."
            )
        samples = [s for s in planned if (s.size or not has_truth) and s.key in index.entries]
        judge = Judge(samples, run.identity.frame)
        if not (objects := judge.objects) or (len(samples) < len(planned) and not self.partial):
            raise incomplete(run.name, len(samples), len(planned), index.damaged)

        identity = run.identity
        top5 = [index.entries[sample.key].top5 for sample in objects]
        guesses = judge_guesses(objects, top5, run.classes(), identity.target, identity.imported)
        result = Result(
            run.name,
            run.fingerprint(index.rows),  # of the sound parts
            judge.cohort.framed,
            len(objects),
            identity,
            run.origin,
            missing=len(planned) - len(samples),
            top1_accuracy=guesses.top1_accuracy,
            top5_accuracy=guesses.top5_accuracy,
            without_objects=len(samples) - len(objects),
            tiny=count_tiny(objects, identity.frame),
            lacks=judge.lacks | guesses.lacks,
            photos=len({sample.image for sample in objects}),
            geometry=judge.cohort.exact,
            trivial_key=judge.cohort.ordered,
        )
        rows = {sample.key: row for row, sample in enumerate(samples)}
        maps = messages.tracked(index.maps(rows), f"Scoring {run.name}", len(samples))
        facts = judge.facts() | {"rank": guesses.ranks}
        # The run first, or another process could take its trivial baselines for unused.
        result = self._judge(result, judge, maps, metrics, facts)
        for name in TRIVIAL:
            trivial = replace(
                result,
                run=result.trivial(name),
                fingerprint="",
                identity=Identity(
                    identity.frame, "none" if name == "whole frame" else "minmax", name
                ),
                origin=Origin(),
                lacks=judge.lacks | dict.fromkeys(GUESSES, "it has no model"),
            )
            self._judge(
                trivial, judge, trivial_maps(name, len(samples), judge.side), metrics, facts
            )
        self.results.remove_unused_trivial()
        return result

    def _judge(
        self,
        result: Result,
        judge: "Judge",
        maps: Iterable[tuple[int, np.ndarray]],
        metrics: Sequence[Metric],
        facts: Mapping[str, np.ndarray],
    ) -> Result:
        """Store the outcomes that the result lacks."""
        old = self.results.find(result.run)
        if old and old.fingerprint == result.fingerprint:
            if metrics := self._unjudged(old, metrics):
                self.results.add(old, judge.outcomes(maps, result.identity.framing, metrics))
            return old
        metrics = [*(m for m in METRICS.values() if m.is_always_judged), *metrics]
        arrays = {**facts, **judge.outcomes(maps, result.identity.framing, metrics)}
        constant = [image.decode() for image in arrays["image"][arrays["constant"]]]
        result = replace(result, constant=len(constant), first_constant=constant[:3])
        self.results.save(result, arrays)
        return result
