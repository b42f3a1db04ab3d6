"""Starting or resuming runs: every check first, and only then a change to the workspace."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from xaiwsol.data.annotations import Annotations
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.files import check_space
from xaiwsol.jobs.monitor import Monitor
from xaiwsol.report.sheet import tiny_note
from xaiwsol.scoring.frame import count_tiny
from xaiwsol.store.heatmaps import Description, HeatmapStore, Index, Run
from xaiwsol.store.names import check_name
from xaiwsol.store.truth import Truth
from xaiwsol.threads import ordered_map

_WAY_OUT = "Choose another --name, or replace the run with --overwrite."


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
) -> list[Work]:
    """What is left to do of this shard. `checksum` reads the source of an image id."""
    if overwrite and shard[1] > 1:
        raise UsageError(
            "With --overwrite, shards would delete each other's work. Use `xaiwsol remove` first."
        )
    for plan in plans:
        check_name(plan.description.name)
    share = samples[shard[0] :: shard[1]]
    present = set() if overwrite else set(store.names())
    new_truth = Truth(samples)
    truths: dict[str, Truth] = {}  # by the file of the truth that they extend
    resumed: dict[str, tuple[Run, Index]] = {}
    for plan in plans:
        if (name := plan.description.name) in present:
            run = store.run(name)
            if run.description.settings != plan.description.settings and not run.parts():
                continue  # a first try that failed before any map leaves nothing to protect
            check_settings(run, plan.description.settings)
            if run.truth_file not in truths:
                same = run.truth_file == new_truth.file_name
                truths[run.truth_file] = new_truth if same else _extended(run, samples)
            resumed[name] = run, run.index()
    _check_sources(list(resumed.values()), share, cache(checksum))

    done = {name: index.entries for name, (_, index) in resumed.items()}
    lacking = {
        plan.description.name: [
            s for s in share if s.key not in done.get(plan.description.name, ())
        ]
        for plan in plans
    }
    check_space(store.folder, sum(p.bytes_each * len(lacking[p.description.name]) for p in plans))

    work = {sample.key: Work(sample, []) for sample in share}
    for plan in plans:
        name = plan.description.name
        if name in resumed:
            run, index = resumed[name]
            if truths[run.truth_file].file_name != run.truth_file:
                run.set_truth(truths[run.truth_file])
            elif run.truth_file == new_truth.file_name:
                new_truth.save(run.folder)  # in case it was damaged and deleted
            for part in index.damaged:
                monitor.note(f"{part} is damaged. Its maps are made again.")
                part.replace(part.with_suffix(".damaged"))
        else:
            if overwrite or name in present:
                store.remove(name)
            run = store.create(plan.description, new_truth)
            check_settings(run, plan.description.settings)
        for sample in lacking[name]:
            work[sample.key].runs.append(run)
    left = [item for item in work.values() if item.runs]
    if len(left) < len(share):
        monitor.note(f"{len(share) - len(left):,} of {len(share):,} samples are already done.")
    return left


def check_settings(run: Run, settings: dict[str, object]) -> None:
    old = run.description.settings
    if differing := [key for key, value in settings.items() if old.get(key) != value]:
        raise InputError(
            f"The run {run.name} was made with other settings ({some(differing)}). {_WAY_OUT}"
        )


def _extended(run: Run, samples: Sequence[Sample]) -> Truth:
    """A run may gain samples, as when a --limit is lifted, and truth where it had none."""
    known = {sample.key: sample for sample in run.samples()}
    asked = {sample.key for sample in samples}
    if not (asked <= known.keys() or asked >= known.keys()):
        raise InputError(f"The run {run.name} was made from other images. {_WAY_OUT}")
    for sample in samples:
        old = known.setdefault(sample.key, sample)
        if old.size is None:
            known[sample.key] = sample
        elif sample.size is not None and old != sample:
            raise InputError(
                f"The run {run.name} has other truth for {sample.image}. Choose another --name, or "
                "replace the truth with `xaiwsol score --annotations PATH --overwrite`."
            )
    return Truth(list(known.values()))


def _check_sources(
    resumed: Sequence[tuple[Run, Index]], share: Sequence[Sample], checksum: Callable[[str], int]
) -> None:
    """The same ids may name other pictures, as in a corrupted copy of a data set."""

    def check(sample: Sample) -> None:
        for run, index in resumed:
            entry = index.entries.get(sample.key)
            if entry and entry.checksum and entry.checksum != checksum(sample.image):
                raise InputError(
                    f"The run {run.name} was made from another file for {sample.image}. {_WAY_OUT}"
                )

    if any(entry.checksum for _, index in resumed for entry in index.entries.values()):
        for _ in ordered_map(check, share):
            pass
