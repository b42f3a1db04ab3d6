"""Judging runs by their models: every check first, then only what is not stored yet."""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import NamedTuple, cast

import numpy as np

from xaiwsol import messages
from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.methods import Cell
from xaiwsol.attribution.probing import Probe, effects, scores_of, shuffled_maps
from xaiwsol.data import images
from xaiwsol.data.ids import stem
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, UsageError
from xaiwsol.evaluation.frame import Frame, FramedMap
from xaiwsol.evaluation.judge import Judge
from xaiwsol.evaluation.metrics.base import Metric
from xaiwsol.evaluation.metrics.faithfulness import Perturbation, Randomization
from xaiwsol.evaluation.trivial import center, random_patches
from xaiwsol.models.classifier import Classifier
from xaiwsol.runs.faithfulness import Probing, in_judging_order, stored_rows
from xaiwsol.runs.photos import lies_on_stored_pixels, photo_files
from xaiwsol.runs.scorer import Scorer
from xaiwsol.runs.store.judgements import Judgements, judgement_key
from xaiwsol.runs.store.results import Result
from xaiwsol.threads import ordered_map

SAVE_SECONDS = 1.0


class RunModel(NamedTuple):
    classifier: Classifier
    maker: MapMaker
    key: str  # a hash of all that decides its probabilities
    cell: Cell | None  # the run's, where it is needed


def probe_runs(
    scorer: Scorer, asked: Sequence[tuple[Result, Sequence[Metric]]], probing: Probing
) -> None:
    """Store each run's rows for its metrics."""
    subjects = [_Subjects(scorer, result, probing) for result, _ in asked]
    if probing.target and all(of_run.has_model for of_run in subjects):
        raise UsageError("These runs have their own targets. Leave out --target.")
    with_method = [any(metric.needs == "method" for metric in metrics) for _, metrics in asked]
    models = probing.load([(s.run, needs) for s, needs in zip(subjects, with_method, strict=True)])
    work = []
    for (result, metrics), of_run, model in zip(asked, subjects, models, strict=True):
        state = model.key, of_run.asked
        stored = {m: stored_rows(scorer, result, m, len(of_run.samples)) for m in metrics}
        if left := [m for m, rows in stored.items() if rows is None or _state(rows) != state]:
            of_run.check(model.classifier)
            work.append((result, left, of_run, model))
    for result, metrics, of_run, model in work:
        rows = _Judging(of_run, model, probing.batch_size).rows(metrics, scorer.results.judgements)
        scorer.results.add(result, rows)


def _state(rows: np.ndarray) -> tuple[str, str]:
    return rows["model_key"][0], rows["asked"][0]


class _Subjects:
    """A run's first samples by file name, which are the same in whichever folders they lie."""

    def __init__(self, scorer: Scorer, result: Result, probing: Probing) -> None:
        self.run, samples = scorer.mapped_samples(result)
        ordered = in_judging_order(samples)
        self.samples, self._root = ordered[: probing.count(result)], probing.photos
        self.has_model = bool(self.run.identity.weights)
        self.asked = "" if self.has_model else probing.target or "predicted"

    def check(self, classifier: Classifier) -> None:
        """Find the photos and the targets. Targets that are None are still to be predicted."""
        self.index, self.files = self.run.index(), photo_files(self.run, self.samples, self._root)
        entries = [self.index.entries[sample.key] for sample in self.samples]
        paths = [self.files[sample.image] for sample in self.samples]
        self.checksums = list(ordered_map(lambda path: images.checksum(path.read_bytes()), paths))
        for path, entry, checksum in zip(paths, entries, self.checksums, strict=True):
            if self.has_model and checksum != entry.checksum:
                raise InputError(
                    f"{path} is not the photo that {self.run.name} was made from. Name the folder "
                    "of the original photos with --images."
                )
        pairs = zip(self.samples, paths, strict=True)
        self.is_turned = [lies_on_stored_pixels(self.run, sample, path) for sample, path in pairs]
        self.targets: list[int] | None = None
        if self.has_model:
            self.targets = [int(entry.target) for entry in entries]
        elif self.asked == "label":
            self.targets = [classifier.class_of_label(self._label(s)) for s in self.samples]
        elif self.asked != "predicted":
            self.targets = [classifier.classes.index(self.asked)] * len(self.samples)

    def _label(self, sample: Sample) -> str:
        if not (label := sample.label):
            raise UsageError(f"--target label needs one class for {sample.image}.")
        return label


class _Judging:
    """One run's samples under its model."""

    def __init__(self, subjects: _Subjects, model: RunModel, batch_size: int | None) -> None:
        self._subjects, self._model, self._batch_size = subjects, model, batch_size
        self._frame = subjects.run.identity.framing
        self._rows = range(len(subjects.samples))
        self._targets = subjects.targets or self._predictions()
        self._areas = Judge(subjects.samples, self._frame.size).areas()
        self._hashes, self._constant = {}, {}
        for row, raw in subjects.index.maps({s.key: r for r, s in enumerate(subjects.samples)}):
            heatmap = FramedMap(raw, self._frame)
            self._hashes[row] = hashlib.sha256(heatmap.values.data).hexdigest()
            self._constant[row] = heatmap.is_constant

    def rows(self, metrics: Sequence[Metric], store: Judgements) -> dict[str, np.ndarray]:
        """For each metric, a row for each sample, with its map's value and the trivial maps'."""
        keys = {
            (row, metric, kind): self._key(row, metric, kind)
            for row in self._rows
            for metric in metrics
            for kind in ("", *metric.trivial)
        }
        values = store.find(keys.values())
        left = {key: trial for trial, key in keys.items() if key not in values}
        task = f"Judging {self._subjects.run.name} and the trivial maps"
        judged = messages.tracked(self._judged(left), task, len(left))
        fresh, saved = {}, time.monotonic()
        try:
            for key, value in judged:
                values[key] = fresh[key] = value
                if time.monotonic() - saved > SAVE_SECONDS:
                    store.save(fresh)
                    fresh, saved = {}, time.monotonic()
        finally:
            store.save(fresh)
        table = np.array([values[key] for key in keys.values()])
        by_metric = table.reshape(len(self._rows), len(metrics), -1).swapaxes(0, 1)
        return {m.outcome: self._table(v) for m, v in zip(metrics, by_metric, strict=True)}

    def _key(self, row: int, metric: Metric, kind: str) -> bytes:
        """`kind` is a trivial map's name, or "" for the run's own map."""
        sample, identity = self._subjects.samples[row], self._subjects.run.identity
        photo = stem(sample.image), self._subjects.checksums[row], self._subjects.is_turned[row]
        heatmap = (kind, self._frame.size) if kind else self._hashes[row]
        method: tuple[object, ...] = ()
        if metric.needs == "method":
            method = identity.method, identity.layer, identity.code, identity.revision
        if method and identity.parameters:
            method += (sorted(identity.parameters.items()),)
        return judgement_key(
            self._model.key, metric.name, photo, self._targets[row], heatmap, method
        )

    def _judged(
        self, left: Mapping[bytes, tuple[int, Metric, str]]
    ) -> Iterator[tuple[bytes, float]]:
        """The values of those keys. They are in the order of their rows."""
        perturbing = {key: left[key] for key in left if isinstance(left[key][1], Perturbation)}
        probes = []
        for row, group in groupby(perturbing.values(), lambda trial: trial[0]):
            trials = [
                (cast(Perturbation, m), partial(self._map, row, kind)) for _, m, kind in group
            ]
            probes.append(self._probe(row)._replace(trials=trials))
        maker, cell = self._model.maker, cast(Cell, self._model.cell)
        yield from zip(perturbing, effects(maker, probes, self._batch_size), strict=True)

        others = {key: trial for key, trial in left.items() if key not in perturbing}
        probes = [self._probe(row) for row, _, kind in others.values() if not kind]
        with closing(shuffled_maps(maker, cell, probes, self._batch_size)) as shuffled:
            for key, (row, metric, kind) in others.items():
                heatmap = self._map(row, kind)
                other = heatmap if kind else self._frame.heatmap(next(shuffled))
                yield key, cast(Randomization, metric).similarity(heatmap, other)

    def _probe(self, row: int) -> Probe:
        return Probe(partial(self._input, row), self._targets[row])

    def _input(self, row: int) -> np.ndarray:
        preprocessing = self._model.classifier.preprocessing
        path = self._subjects.files[self._subjects.samples[row].image]
        photo = preprocessing.load(path)
        if self._subjects.is_turned[row]:
            photo = images.header(path).turn.back.picture(photo)
        return preprocessing.input(photo)

    def _map(self, row: int, kind: str) -> np.ndarray:
        side, subjects = self._frame.size, self._subjects
        if kind:
            seed = subjects.checksums[row]
            raw = center("", side) if kind == "center" else random_patches(seed, side)
            return Frame(side).heatmap(raw)
        return self._frame.heatmap(subjects.index.map(subjects.samples[row].key))

    def _predictions(self) -> list[int]:
        inputs = messages.tracked(self._rows, "Predicting", len(self._rows))
        scores = scores_of(self._model.maker, ordered_map(self._input, inputs), self._batch_size)
        return [int(row.argmax()) for row in scores]

    def _table(self, values: np.ndarray) -> np.ndarray:
        samples, count = self._subjects.samples, len(values)
        columns = {
            "values": values,
            "image": [sample.image for sample in samples],
            "label": [sample.label for sample in samples],
            "area": self._areas,
            "constant": [self._constant[row] for row in self._rows],
            "photo": self._subjects.checksums,
            "target": self._targets,
            "asked": [self._subjects.asked] * count,
            "model": [self._subjects.run.origin.model or self._model.classifier.name] * count,
            "model_key": [self._model.key] * count,
        }
        arrays = {name: np.asarray(column) for name, column in columns.items()}
        layout = [(name, array.dtype, array.shape[1:]) for name, array in arrays.items()]
        return np.rec.fromarrays(arrays.values(), layout)
