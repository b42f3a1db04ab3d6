"""Bringing a run's counts up to date with its heatmaps and truth."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from xaiwsol import messages
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, some
from xaiwsol.evaluation.baselines import TRIVIAL
from xaiwsol.evaluation.cohort import Cohort
from xaiwsol.evaluation.frame import count_tiny
from xaiwsol.evaluation.guesses import judge_guesses
from xaiwsol.evaluation.targets import labels_in, only_objects, target_labels
from xaiwsol.runs.identity import Identity, Origin
from xaiwsol.runs.store.hdf5 import DamagedError
from xaiwsol.runs.store.heatmaps import Index, Run
from xaiwsol.runs.store.results import Result, Results
from xaiwsol.runs.store.stores import Stores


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


class Scorer:
    def __init__(self, workspace: Stores, results: Results, partial: bool) -> None:
        self.results, self.partial = results, partial
        self._store, self._stored = workspace.heatmaps, set(workspace.heatmaps.names())
        # A run whose heatmaps are elsewhere is served from its counts.
        self.names = self._stored.union(results.names())
        if not self.names:
            raise workspace.empty()
        self._samples: dict[str, list[Sample]] = {}

    def samples(self, run: Run) -> list[Sample]:
        if run.truth_file not in self._samples:
            self._samples = {run.truth_file: run.samples()}
        return truth_to_find(run, self._samples[run.truth_file])

    def result(self, name: str) -> Result:
        result = self.results.find(name)
        if name in self._stored or not result:
            result = self._up_to_date(self._store.run(name), result)
        if result.missing and not self.partial:
            done = result.images + result.without_objects
            raise incomplete(name, done, done + result.missing)
        return result

    def _up_to_date(self, run: Run, old: Result | None) -> Result:
        parts = run.parts()
        if old and old.fingerprint == run.fingerprint(parts) and self._has_baselines(old):
            if old.origin != run.origin:
                self.results.save(old := replace(old, origin=run.origin), self.results.arrays(old))
            return old
        if old:
            self.results.remove(old)
        if not self.results.kept:
            messages.note(f"The workspace is read-only, so the counts of {run.name} are not kept.")
        try:
            with suppress(DamagedError):
                return self._score(run, run.index(parts))
            return self._score(run, run.index(parts, verify=lambda _: True))
        except DamagedError as error:
            raise NotReadyError(str(error)) from error

    def _score(self, run: Run, index: Index) -> Result:
        from xaiwsol.evaluation.judge import Judge  # rescoring needs no numba
        from xaiwsol.evaluation.trivial import trivial_outcomes

        planned = self.samples(run)
        if not any(sample.size for sample in planned):
            raise NotReadyError(
                f"{run.name} has no truth. Give it some with `xaiwsol score --annotations PATH`."
            )
        samples = [sample for sample in planned if sample.size and sample.key in index.entries]
        objects = [sample for sample in samples if sample.boxes]
        if not objects or (len(samples) < len(planned) and not self.partial):
            raise incomplete(run.name, len(samples), len(planned), index.damaged)

        frame = run.identity.framing
        judge = Judge(samples, frame.size)
        rows = {sample.key: row for row, sample in enumerate(samples)}
        with messages.progress(f"Scoring {run.name}", len(samples)) as advance:

            def maps() -> Iterator[tuple[int, np.ndarray]]:
                for item in index.maps(rows):
                    yield item
                    advance(1)

            arrays = judge.outcomes(maps(), frame)

        sides = judge.boxes[:, 2:] - judge.boxes[:, :2]
        about = {
            "image": _texts(sample.image for sample in objects),
            "label": _texts(s.labels[0] if len(set(s.labels)) == 1 else "" for s in objects),
            "area": judge.greatest(sides.prod(1) / frame.size**2).astype(np.float32),
        }
        unavailable = {"pxap": "its truth has no masks"}
        if judge.has_masks:
            unavailable, about["pixel_image"] = {}, _texts(sample.image for sample in samples)
        cohort = Cohort.of(samples, frame.size)
        about["place"] = cohort.places[judge.has_object]
        if judge.has_masks:
            about["pixel_place"] = cohort.places
        result = Result(
            run.name,
            run.fingerprint(index.rows),  # of the sound parts
            cohort.framed,
            len(objects),
            run.identity,
            run.origin,
            unavailable=unavailable,
            geometry=cohort.exact,
            baselines=cohort.ordered,
        )
        top5 = [index.entries[sample.key].top5 for sample in objects]
        guesses = judge_guesses(
            objects, top5, run.classes(), run.identity.target, run.identity.imported
        )
        constant = [objects[row].image for row in np.flatnonzero(arrays["constant"])]
        scored = replace(
            result,
            missing=len(planned) - len(samples),
            top1_accuracy=guesses.top1_accuracy,
            top5_accuracy=guesses.top5_accuracy,
            without_objects=len(samples) - len(objects),
            photos=len({sample.image for sample in objects}),
            constant=len(constant),
            first_constant=constant[:3],
            tiny=count_tiny(objects, frame.size),
            unavailable=unavailable | guesses.unavailable,
        )
        # The run first, or another process could take its baselines for unused.
        self.results.save(scored, arrays | about | {"rank": guesses.ranks})
        if not self._has_baselines(result):
            no_model = unavailable | dict.fromkeys(("top1-loc", "top5-loc"), "it has no model")
            for name, outcomes in trivial_outcomes(judge).items():
                trivial = replace(
                    result,
                    run=result.baseline(name),
                    fingerprint="",
                    identity=Identity(frame.size, method=name),
                    origin=Origin(),
                    unavailable=no_model,
                )
                self.results.save(trivial, outcomes | about)
        self.results.remove_unused_baselines()
        return scored

    def _has_baselines(self, result: Result) -> bool:
        return all(self.results.find(result.baseline(name)) for name in TRIVIAL)


def _texts(texts: Iterable[str]) -> np.ndarray:
    return np.array([text.encode(errors="replace") for text in texts], np.bytes_)
