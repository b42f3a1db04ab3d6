"""Auditing a stored run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from xaiwsol import messages
from xaiwsol.auditing.covering import Covered, PhotoModel, cover
from xaiwsol.auditing.findings import LEAST_PHOTOS, Finding, find
from xaiwsol.auditing.tally import PHOTO_SIDE, Tally, edges_of, object_cells, on_grid
from xaiwsol.data.ids import folder_name
from xaiwsol.data.samples import Key, Sample
from xaiwsol.errors import InputError
from xaiwsol.runs.compatibility import spot_check
from xaiwsol.runs.photos import Album
from xaiwsol.runs.scorer import incomplete
from xaiwsol.runs.views import Viewer
from xaiwsol.threads import batched, ordered_map

MOST_COVERED = 10  # classes
_PHOTOS_OF_A_CLASS = 48
_PHOTOS_IN_ALL = 12_000


@dataclass
class Audit:
    viewer: Viewer
    findings: list[Finding]
    grouping: str  # what gave the samples their classes
    # For the samples whose prediction can be judged: the wrong class, or None if it is right.
    mistakes: dict[Key, str | None] = field(default_factory=dict)
    covered: dict[str, Covered] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def suspects(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_suspect]


def audit_run(viewer: Viewer, photos: Path | None, partial: bool) -> Audit:
    if viewer.missing and not (partial and viewer.samples):
        done = len(viewer.samples)
        raise incomplete(viewer.run.name, done, done + viewer.missing, viewer.index.damaged)
    grouping, class_of = _classes(viewer)
    tallies = {name: Tally() for name in sorted(set(class_of.values()))}
    side = viewer.run.identity.frame

    def summed(
        batch: list[tuple[Sample, np.ndarray]],
    ) -> list[tuple[Sample, np.ndarray, np.ndarray | None]]:
        return [(sample, on_grid(raw), object_cells(sample, side)) for sample, raw in batch]

    maps = viewer.index.maps({s.key: s for s in viewer.samples if s.key in class_of})
    for batch in ordered_map(
        summed, batched(messages.tracked(maps, "Reading maps", len(class_of)), 32)
    ):
        for sample, grid, inside in batch:
            tallies[class_of[sample.key]].add_map(sample, grid, inside)
    album, run, entries = Album(photos, PHOTO_SIDE), viewer.run, viewer.index.entries
    files = album.files(run, [sample for _, samples in _to_read(tallies) for sample in samples])
    read_photos(tallies, lambda s: album.photo(run, s, entries[s.key], files.get(s.image)))
    audit = Audit(viewer, find(tallies), grouping)
    if photos:
        album.require_any()
    album.name_faults()
    if any(f.is_judged for f in audit.findings) and not any(
        t.photos_read for t in tallies.values()
    ):
        audit.notes.append("The photos are not at hand, so only the maps were searched.")
    if left_out := len(viewer.samples) - len(class_of):
        audit.notes.append(f"{left_out:,} photos with no class or with several are left out.")
    for sample in viewer.samples:
        entry = viewer.index.entries[sample.key]
        if (is_wrong := viewer.labels.is_wrong(sample, entry)) is not None:
            audit.mistakes[sample.key] = viewer.labels.predicted(entry) if is_wrong else None
    return audit


def _classes(viewer: Viewer) -> tuple[str, dict[Key, str]]:
    """By the first of three ways that tells any classes apart."""
    labels, entries = viewer.labels, viewer.index.entries
    ways: dict[str, Callable[[Sample], str | None]] = {
        "their labels": lambda s: labels.name(s.subject or s.label),
        "their folders": lambda s: labels.name(folder_name(s.image)),
        "the class explained": lambda s: labels.explained(s, entries[s.key]),
    }
    for grouping, class_of in ways.items():
        classes = {s.key: name for s in viewer.samples if (name := class_of(s))}
        if len(set(classes.values())) > 1:
            return grouping, classes
    raise InputError(
        f"An audit compares classes, and {viewer.run.name} has no two. Give `attribute` a folder "
        "for each class, or labels with --annotations."
    )


def some_samples(samples: Sequence[Sample], count: int) -> list[Sample]:
    """As good as drawn at random, and the same whatever their order."""
    by_image = {sample.image: sample for sample in samples}
    return [by_image[image] for image in spot_check(by_image, count)]


def _to_read(tallies: Mapping[str, Tally]) -> list[tuple[Tally, list[Sample]]]:
    large = [tally for tally in tallies.values() if len(tally.samples) >= LEAST_PHOTOS]
    count = np.clip(_PHOTOS_IN_ALL // max(len(large), 1), LEAST_PHOTOS + 1, _PHOTOS_OF_A_CLASS)
    return [(tally, some_samples(tally.samples, int(count))) for tally in large]


def read_photos(
    tallies: Mapping[str, Tally], photo_of: Callable[[Sample], Image.Image | None]
) -> None:
    """Show each class that is large enough some of its photos."""

    def read(task: tuple[Tally, list[Sample]]) -> None:
        task[0].set_photos([edges_of(photo) for photo in map(photo_of, task[1]) if photo])

    tasks = _to_read(tallies)
    for _ in messages.tracked(ordered_map(read, tasks), "Reading photos", len(tasks)):
        pass


def _loaded(
    audit: Audit, samples: Sequence[Sample], model: PhotoModel, photos: Path | None
) -> Iterator[tuple[Sample, Image.Image]]:
    files = Album(photos, 0).files(audit.viewer.run, samples)
    for sample in (sample for sample in samples if sample.image in files):
        with suppress(InputError, OSError):
            yield sample, model.load(files[sample.image])


def confirm(audit: Audit, model: PhotoModel, photos: Path | None, count: int) -> None:
    """Cover the place of each of the first suspects, on `count` of its photos."""
    entries, labels = audit.viewer.index.entries, audit.viewer.labels
    for finding in audit.suspects[:MOST_COVERED]:
        loaded = list(_loaded(audit, some_samples(finding.tally.samples, count), model, photos))
        targets = []
        for sample, _ in loaded:
            entry = entries[sample.key]
            is_own = audit.viewer.run.identity.weights and entry.target >= 0
            name = labels.explained(sample, entry) or sample.label or finding.name
            targets.append(entry.target if is_own else model.classes.index(name))
        if len(loaded) > 1:
            pictures = [picture for _, picture in loaded]
            audit.covered[finding.name] = cover(model, pictures, targets, finding.region)
    if len(audit.suspects) > MOST_COVERED:
        audit.notes.append(f"Only the first {MOST_COVERED} suspects were covered.")


def predict(audit: Audit, model: PhotoModel, photos: Path | None) -> None:
    """For a run that has stored no predictions."""
    class_of = {s.key: f.name for f in audit.findings for s in f.tally.samples}
    known = [s for s in audit.viewer.samples if model.classes.meanings(class_of.get(s.key, ""))]
    loaded = messages.tracked(_loaded(audit, known, model, photos), "Predicting", len(known))
    for batch in batched(loaded, 64):
        guesses = model.probabilities(picture for _, picture in batch).argmax(1).tolist()
        for (sample, _), guess in zip(batch, guesses, strict=True):
            is_right = guess in model.classes.meanings(class_of[sample.key])
            audit.mistakes[sample.key] = None if is_right else model.classes.name(guess)
