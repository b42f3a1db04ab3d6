"""Starting or resuming runs: every check first, and only then a change to the workspace."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from xaiwsol import __version__, messages
from xaiwsol.data.annotations.reading import Annotations
from xaiwsol.data.samples import Sample
from xaiwsol.distributed import ALONE, World
from xaiwsol.errors import UsageError, some
from xaiwsol.evaluation.frame import count_tiny, tiny_note
from xaiwsol.files import check_space
from xaiwsol.runs.compatibility import (
    ConflictError,
    check_identity,
    check_sibling,
    check_source,
    extended,
    sibling_differences,
    spot_check,
)
from xaiwsol.runs.identity import Origin
from xaiwsol.runs.names import check_name
from xaiwsol.runs.outputs import recorded
from xaiwsol.runs.scorer import comparable_truth
from xaiwsol.runs.store.heatmaps import Description, HeatmapStore, Run
from xaiwsol.runs.store.parts import Entry
from xaiwsol.runs.store.truth import Truth
from xaiwsol.threads import batched, ordered_map

_PLAIN_FOLDERS = "images|jpegimages|metadata|annotations|masks|labels|voc|yolo|101_objectcategories"
_ENTRY_BYTES = 64
_OF_OTHER_SHARDS = 1000  # photos that are read again; each of many shards cannot read them all


@dataclass(frozen=True)
class Plan:
    description: Description
    bytes_each: int


@dataclass(frozen=True)
class Work:
    sample: Sample
    runs: list[Run]  # those that lack its map


def origin_of(
    photos: Path | None, annotations: Annotations | None, inputs: Iterable[Path | None]
) -> Origin:
    """The data set is named after the nearest folder that tells more than its kind of files."""
    path = (photos or (annotations.path if annotations else Path())).resolve()
    folders = (p.name for p in (path, *path.parents) if p.is_dir())
    dataset = next((name for name in folders if not re.fullmatch(_PLAIN_FOLDERS, name.lower())), "")
    read = [*inputs, *((annotations.path, annotations.labels) if annotations else ())]
    images = str(photos.resolve()) if photos else None
    return Origin(__version__, dataset, images=images, inputs=recorded(read))


def note_truth(samples: Sequence[Sample], frame: int) -> None:
    bare = sum(1 for sample in samples if sample.size and not sample.boxes)
    if bare and any(sample.boxes for sample in samples):
        messages.note(f"{bare:,} images have no object, and are left out of the box metrics.")
    if tiny := count_tiny(samples, frame):
        messages.note(tiny_note(tiny))


def start_runs(
    store: HeatmapStore,
    plans: Sequence[Plan],
    samples: Sequence[Sample],
    checksum: Callable[[str], int],
    overwrite: bool = False,
    shard: tuple[int, int] = (0, 1),
    world: World = ALONE,
    limited: bool = False,
) -> list[Work]:
    """What is left for this process to do. `checksum` reads the source of an image id.

    With `limited`, the samples are only the first of their set, so a run may have more.
    """
    if overwrite and shard[1] > 1:
        raise UsageError(
            "With --overwrite, shards would delete each other's work. Use `xaiwsol remove` first."
        )
    planned = {plan.description.name: plan.description for plan in plans}
    for name in planned:
        check_name(name)
    asked = samples[shard[0] :: shard[1]]
    share = {sample.key: Work(sample, []) for sample in asked[world.rank :: world.size]}
    present = set(store.names())
    truths, checksum = _Truths(samples, limited), cache(checksum)
    others = set(spot_check((sample.image for sample in samples), _OF_OTHER_SHARDS))
    checked = [sample.key for sample in samples if sample.key in share or sample.image in others]
    lacking = {name: list(share) for name in planned}
    damaged: dict[str, list[Path]] = {}  # of the runs that go on
    for name, description in planned.items():
        run = store.run(name) if name in present and not overwrite else None
        # A first try that failed before any map leaves nothing to protect.
        if not run or (run.identity.differences(description.identity) and not run.parts()):
            store.check_replaceable(name)
            continue
        check_identity(name, run.identity, description.identity)
        truths.of(run)
        index = run.index(verify=share.__contains__)
        _check_sources(name, [index.entries[k] for k in checked if k in index.entries], checksum)
        lacking[name] = [key for key in share if key not in index.entries]
        damaged[name] = index.damaged
    newest, truth_file = plans[-1].description, truths.new.file_name

    def rivals() -> list[Run]:
        others = (run for run in store.readable_runs() if run.name not in planned)
        return [run for run in others if sibling_differences(run, newest, truth_file)]

    for rival in (empty_rivals := rivals()):
        if rival.parts():
            check_sibling(rival, newest, truth_file)
    needed = sum((p.bytes_each + _ENTRY_BYTES) * len(lacking[p.description.name]) for p in plans)
    check_space(store.folder, needed * world.size)

    world.wait()
    for name in (*(present & planned.keys() - damaged.keys()), *(r.name for r in empty_rivals)):
        store.remove(name)
    world.wait()
    store.sweep()
    kept = len(samples)
    for name, description in planned.items():
        run = store.create(description, truths.new)
        check_identity(name, run.identity, description.identity)
        run.set_truth(truth := truths.of(run))
        kept = max(kept, len(truth.samples))
        # Only new maps say something about what made the run.
        run.learn(description.identity if lacking[name] else run.identity, description.origin)
        for part in damaged.get(name, ()):
            messages.warn(f"{part} is damaged. Its maps are made again.")
            run.set_aside(part)
        for key in lacking[name]:
            share[key].runs.append(run)
    for rival in rivals():  # of a command that started at the same time
        check_sibling(rival, newest, truth_file)
    left = [item for item in share.values() if item.runs]
    if done := sum(world.gather(len(share) - len(left))):
        messages.note(f"{done:,} of {len(asked):,} samples are already done.")
    if kept > len(samples):
        messages.note(f"--limit shrinks no run: all {kept:,} stored samples stay, and are scored.")
    return left


class _Truths:
    """The new samples' truth, joined with that of each stored run."""

    def __init__(self, samples: Sequence[Sample], limited: bool) -> None:
        self.new, self._limited = Truth(samples), limited
        self._by_file = {self.new.file_name: self.new}

    def of(self, run: Run) -> Truth:
        if run.truth_file not in self._by_file:
            joined = extended(run.name, comparable_truth(run, run.samples()), self.new.samples)
            if len(joined) > len(self.new.samples) and not self._limited:
                asked = {sample.key for sample in self.new.samples}
                gone = [" ".join(s.key).strip() for s in joined if s.key not in asked]
                raise ConflictError(
                    run.name,
                    f"has {some(gone)}, which these images lack",
                    "Give the same images (--split all takes every split), choose another --name, "
                    "or replace the run with --overwrite.",
                )
            self._by_file[run.truth_file] = Truth(joined)
        return self._by_file[run.truth_file]


def _check_sources(run: str, done: Sequence[Entry], checksum: Callable[[str], int]) -> None:
    def check(entries: list[Entry]) -> None:
        for (image, _), stored, *_ in entries:
            check_source(run, image, stored, checksum(image))

    for _ in ordered_map(check, batched((entry for entry in done if entry.checksum), 64)):
        pass
