"""Starting or resuming runs: every check first, and only then a change to the workspace."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from xaiwsol.data.annotations import Annotations
from xaiwsol.data.samples import Sample
from xaiwsol.errors import UsageError
from xaiwsol.files import check_space
from xaiwsol.jobs.conflicts import check_settings, check_source, extended
from xaiwsol.jobs.monitor import Monitor
from xaiwsol.report.sheet import tiny_note
from xaiwsol.scoring.frame import count_tiny
from xaiwsol.store.heatmaps import Description, HeatmapStore, Run
from xaiwsol.store.names import check_name
from xaiwsol.store.parts import Entry
from xaiwsol.store.truth import Truth
from xaiwsol.team import ALONE, Team
from xaiwsol.threads import batched, ordered_map

_ENTRY_BYTES = 64


@dataclass(frozen=True)
class Plan:
    description: Description
    bytes_each: int


@dataclass(frozen=True)
class Work:
    sample: Sample
    runs: list[Run]  # those that lack its map


def dataset_name(images: Path | None, annotations: Annotations | None) -> str:
    """The nearest folder's name that says more than what kind of files it holds."""
    plain = {
        "images",
        "jpegimages",
        "metadata",
        "annotations",
        "masks",
        "labels",
        "voc",
        "yolo",
        "101_objectcategories",
    }
    path = (images or (annotations.path if annotations else Path())).resolve()
    return next(
        (p.name for p in (path, *path.parents) if p.is_dir() and p.name.lower() not in plain), ""
    )


def note_truth(samples: Sequence[Sample], frame: int, monitor: Monitor) -> None:
    if bare := sum(1 for sample in samples if sample.size and not sample.boxes):
        monitor.note(f"{bare:,} images have no object, and are left out of the box metrics.")
    if tiny := count_tiny(samples, frame):
        monitor.note(tiny_note(tiny))


def start_runs(
    store: HeatmapStore,
    plans: Sequence[Plan],
    samples: Sequence[Sample],
    checksum: Callable[[str], int],
    monitor: Monitor,
    overwrite: bool = False,
    shard: tuple[int, int] = (0, 1),
    team: Team = ALONE,
) -> list[Work]:
    """What is left for this process to do. `checksum` reads the source of an image id."""
    if overwrite and shard[1] > 1:
        raise UsageError(
            "With --overwrite, shards would delete each other's work. Use `xaiwsol remove` first."
        )
    for plan in plans:
        check_name(plan.description.name)
    asked = samples[shard[0] :: shard[1]]
    share = {sample.key: Work(sample, []) for sample in asked[team.rank :: team.size]}
    present = set() if overwrite else set(store.names())
    truths, checksum = _Truths(samples), cache(checksum)
    lacking = {plan.description.name: list(share) for plan in plans}
    damaged: dict[str, list[Path]] = {}  # of the runs that go on
    for plan in plans:
        if (name := plan.description.name) in present:
            run = store.run(name)
            if run.description.settings != plan.description.settings and not run.parts():
                continue  # a first try that failed before any map leaves nothing to protect
            check_settings(run, plan.description.settings)
            truths.of(run)
            index = run.index(verify=share.__contains__)
            _check_sources(name, [index.entries[k] for k in share if k in index.entries], checksum)
            lacking[name] = [key for key in share if key not in index.entries]
            damaged[name] = index.damaged
    needed = sum((p.bytes_each + _ENTRY_BYTES) * len(lacking[p.description.name]) for p in plans)
    check_space(store.folder, needed * team.size)

    team.wait()
    for name in lacking.keys() - damaged.keys():
        if overwrite or name in present:
            store.remove(name)
    team.wait()
    store.sweep()
    for plan in plans:
        run = store.create(plan.description, truths.new)
        check_settings(run, plan.description.settings)
        run.set_truth(truths.of(run))
        for part in damaged.get(run.name, ()):
            monitor.fault(f"{part} is damaged. Its maps are made again.")
            run.set_aside(part)
        for key in lacking[run.name]:
            share[key].runs.append(run)
    left = [item for item in share.values() if item.runs]
    if done := sum(team.gather(len(share) - len(left))):
        monitor.note(f"{done:,} of {len(asked):,} samples are already done.")
    return left


class _Truths:
    """The new samples' truth, joined with that of each stored run."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.new = Truth(samples)
        self._by_file = {self.new.file_name: self.new}

    def of(self, run: Run) -> Truth:
        if run.truth_file not in self._by_file:
            joined = extended(run.name, run.samples(), self.new.samples)
            self._by_file[run.truth_file] = Truth(joined)
        return self._by_file[run.truth_file]


def _check_sources(run: str, done: Sequence[Entry], checksum: Callable[[str], int]) -> None:
    def check(entries: list[Entry]) -> None:
        for (image, _), stored, *_ in entries:
            check_source(run, image, stored, checksum(image))

    for _ in ordered_map(check, batched((entry for entry in done if entry.checksum), 64)):
        pass
