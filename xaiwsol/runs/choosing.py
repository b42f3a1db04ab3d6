"""Which photos `plot maps` shows, and each run's view of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xaiwsol import messages
from xaiwsol.data.classes import plain_name
from xaiwsol.data.ids import Ids
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, UsageError, some, unknown
from xaiwsol.runs.photos import Album
from xaiwsol.runs.store.heatmaps import Run
from xaiwsol.runs.views import SIDE, View, Viewer

USUAL_COUNT = 8
MOST_PICTURES = 2000


@dataclass(frozen=True)
class Choice:
    """All but `images` go by the first run."""

    images: Sequence[str] = ()
    classes: Sequence[str] = ()
    only_wrong: bool = False
    ranking: Sequence[Sample] | None = None  # to take them in this order, and not at random
    count: int = USUAL_COUNT
    seed: int = 0


def chosen_views(
    runs: Sequence[Run], choice: Choice, photos: Path | None
) -> dict[str, list[View | None]]:
    """For each run, its view of each chosen sample, if it has one."""
    if (pictures := len(runs) * (len(choice.images) or choice.count)) > MOST_PICTURES:
        raise UsageError(
            f"That is {pictures:,} pictures, and the limit is {MOST_PICTURES:,}. Name fewer runs "
            "or photos."
        )
    album = Album(photos, SIDE)
    viewers = [Viewer(run, album) for run in runs]
    rows = _named(viewers, choice.images) if choice.images else _chosen(viewers[0], choice)
    columns = {viewer.run.name: _column(viewer, rows) for viewer in viewers}
    if absent := [name for name, views in columns.items() if not any(views)]:
        messages.note(f"None of these photos is in {some(absent)}.")
    album.require_any()
    album.name_faults()
    return {name: views for name, views in columns.items() if name not in absent}


def _named(viewers: Sequence[Viewer], images: Sequence[str]) -> list[Sample]:
    rows = []
    for image in images:
        if not (samples := next(filter(None, (v.of_image(image) for v in viewers)), None)):
            raise InputError(f"None of these runs has the image '{image}'.")
        rows += samples
    return rows


def _chosen(viewer: Viewer, choice: Choice) -> list[Sample]:
    samples, labels, entries = viewer.samples, viewer.labels, viewer.index.entries
    if choice.ranking is None:
        samples = [samples[n] for n in np.random.default_rng(choice.seed).permutation(len(samples))]
    else:
        samples = list(choice.ranking)
    if choice.classes:
        names = [labels.true(s) or [labels.explained(s, entries[s.key]) or ""] for s in samples]
        known = {plain_name(name): name for of_sample in names for name in of_sample if name}
        wanted = {plain_name(labels.name(name)): name for name in choice.classes}
        for name in wanted.keys() - known.keys():
            raise unknown(f"class in {viewer.run.name}:", wanted[name], sorted(known.values()))
        pairs = zip(samples, names, strict=True)
        samples = [s for s, of_sample in pairs if wanted.keys() & map(plain_name, of_sample)]
    if choice.only_wrong:
        verdicts = [labels.is_wrong(sample, entries[sample.key]) for sample in samples]
        if all(verdict is None for verdict in verdicts):
            raise InputError(
                f"--wrong needs predictions, and labels that are the model's classes. "
                f"{viewer.run.name} lacks one of the two."
            )
        if not (samples := [s for s, is_wrong in zip(samples, verdicts, strict=True) if is_wrong]):
            raise InputError(f"{viewer.run.name} has no wrong prediction among these photos.")
    if not samples:
        raise InputError(f"{viewer.run.name} has no maps yet. Repeat the command that made it.")
    return samples[: choice.count]


def _column(viewer: Viewer, rows: Sequence[Sample]) -> list[View | None]:
    by_image: dict[str, list[Sample]] = {}
    for sample in viewer.samples:
        by_image.setdefault(sample.image, []).append(sample)
    ids = Ids(by_image)

    def counterpart(row: Sample) -> Sample | None:
        meanings = ids.meanings(row.image)
        samples = by_image[meanings[0]] if len(meanings) == 1 else []
        return next((s for s in samples if s.subject == row.subject), next(iter(samples), None))

    samples = list(map(counterpart, rows))
    views = iter(viewer.views([sample for sample in samples if sample]))
    return [next(views) if sample else None for sample in samples]
