"""Bringing a run's counts up to date with its heatmaps and truth."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from xaiwsol.data.classes import Classes
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError
from xaiwsol.jobs.monitor import Monitor
from xaiwsol.scoring.frame import Frame
from xaiwsol.store.heatmaps import Run
from xaiwsol.store.parts import Entry
from xaiwsol.store.results import Result, Results, baseline_name


class NotReadyError(InputError):
    """One run cannot be scored yet. The others can."""


def frame_of(settings: Mapping[str, Any]) -> Frame:
    return Frame(settings["frame"], settings["normalize"])


def incomplete(run: str, done: int, planned: int, damaged: Sequence[Path] = ()) -> NotReadyError:
    cause = f", as {damaged[0]} is damaged" if damaged else ""
    return NotReadyError(
        f"{run} has maps for {done:,} of its {planned:,} samples{cause}. Repeat the command that "
        "made it, or use --partial."
    )


class Scorer:
    def __init__(self, results: Results, partial: bool, monitor: Monitor) -> None:
        self.results, self.partial, self.monitor = results, partial, monitor
        self._samples: dict[str, list[Sample]] = {}

    def current(self, run: Run) -> Result:
        parts = run.parts()
        fingerprint = run.fingerprint(parts)
        result = self.results.find(run.name)
        if result and result.fingerprint == fingerprint:
            return result
        if result:
            self.results.remove(run.name)
        return self._score(run, parts, fingerprint)

    def _score(self, run: Run, parts: Sequence[Path], fingerprint: str) -> Result:
        from xaiwsol.attribution.baselines import center
        from xaiwsol.scoring.judge import Judge  # rescoring needs no numba

        if run.truth_file not in self._samples:
            self._samples = {run.truth_file: run.samples()}
        planned, index = self._samples[run.truth_file], run.index(parts)
        if not all(sample.size for sample in planned):
            raise NotReadyError(
                f"{run.name} has no truth. Give it some with `xaiwsol score --annotations PATH`."
            )
        samples = [sample for sample in planned if sample.key in index.entries]
        if not samples or (len(samples) < len(planned) and not self.partial):
            raise incomplete(run.name, len(samples), len(planned), index.damaged)

        description = run.description
        judge = Judge(samples, frame_of(description.settings))
        rows = {sample.key: row for row, sample in enumerate(samples)}
        with self.monitor.progress(f"Scoring {run.name}", len(samples)) as advance:

            def maps() -> Iterator[tuple[int, np.ndarray]]:
                for item in index.maps(rows):
                    yield item
                    advance(1)

            outcomes = judge.outcomes(maps())

        state = (
            repr(([image for image, _ in rows], judge.frame.size)).encode()
            + judge.boxes.tobytes()
            + judge.ends.tobytes()
        )
        cohort = hashlib.sha256(state).hexdigest()[:24]
        if not self.results.find(name := baseline_name("center", cohort)):
            frame = Frame(judge.frame.size)
            heatmap = center("", frame.size)
            trivial = Judge(samples, frame).outcomes((row, heatmap) for row in rows.values())
            self.results.save(
                Result(name, "", cohort, len(samples), {"method": "center"}, {}), trivial
            )

        entries = [index.entries[key] for key in rows]
        result = Result(
            run.name,
            fingerprint,
            cohort,
            len(samples),
            description.settings,
            description.origin,
            len(planned) - len(samples),
            *_accuracies(samples, entries, run.classes()),
        )
        self.results.save(result, outcomes)
        return result


def _accuracies(
    samples: Sequence[Sample], entries: Sequence[Entry], classes: Classes | None
) -> list[float | None]:
    """Top-1 and top-5 in percent of the labelled images, if the model knows every label."""
    labels = {label for sample in samples for label in sample.labels if label}
    meanings = {label: classes.meanings(label) if classes else [] for label in labels}
    if not labels or any(len(found) != 1 for found in meanings.values()):
        return [None, None]
    ranks: dict[str, int] = {}
    for sample, entry in zip(samples, entries, strict=True):
        for label in filter(None, sample.labels):
            rank = [*entry.top5, *meanings[label]].index(meanings[label][0])
            ranks[sample.image] = min(rank, ranks.get(sample.image, rank))
    return [100 * sum(rank < best for rank in ranks.values()) / len(ranks) for best in (1, 5)]
