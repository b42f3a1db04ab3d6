"""`merge`: the runs of workspaces that were written apart, copied into one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from xaiwsol import messages
from xaiwsol.data.samples import Key
from xaiwsol.errors import InputError, some
from xaiwsol.files import check_space
from xaiwsol.runs.compatibility import (
    ConflictError,
    check_identity,
    check_sibling,
    check_source,
    extended,
)
from xaiwsol.runs.identity import Identity
from xaiwsol.runs.names import select
from xaiwsol.runs.store.heatmaps import HeatmapStore, Run
from xaiwsol.runs.store.results import Results
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.store.truth import Truth
from xaiwsol.threads import ordered_map


@dataclass(frozen=True)
class _Merged:
    copies: Sequence[Run]
    identity: Identity
    truth: Truth
    parts: list[Path]  # those with a sample that no earlier one has
    missing: int
    damaged: list[Path]


def merge(stores: Stores, sources: Sequence[Path], patterns: Sequence[str]) -> list[str]:
    """Return the runs' names. The sources stay as they are, and a conflict changes nothing."""
    store, others = stores.heatmaps, [Stores(folder).heatmaps for folder in sources]
    held = {each: set(each.names()) for each in (store, *others)}
    for folder, other in zip(sources, others, strict=True):
        if not held[other]:
            raise InputError(f"{folder} holds no heatmaps. Name the workspaces' own folders.")
    names = select(patterns, (name for other in others for name in held[other]))
    planner = _Planner(store)
    with messages.progress("Comparing", len(names)) as advance:
        plans = []
        for name in names:
            plans.append(planner.plan([s.run(name) for s, names in held.items() if name in names]))
            advance(1)
    check_space(store.folder, sum(part.stat().st_size for plan in plans for part in plan.parts))

    store.sweep()
    with messages.progress("Copying", sum(len(plan.parts) for plan in plans)) as advance:
        for plan in plans:
            first = plan.copies[0]
            run = store.create(replace(first.description, classes=first.classes()), plan.truth)
            check_identity(run.name, run.identity, plan.identity)
            run.set_truth(plan.truth)
            for copy in plan.copies:
                run.learn(copy.identity, copy.origin)
            for part in plan.damaged:
                if part.parent == run.folder:
                    run.set_aside(part)
            for _ in ordered_map(run.copy_part, plan.parts):
                advance(1)
    for path in filter(Path.exists, (Stores(folder).results_path for folder in sources)):
        stores.with_results(partial(Results.take_judgements, other=path))
    unfinished = [plan for plan in plans if plan.missing]
    if damaged := [part for plan in unfinished for part in plan.damaged]:
        raise InputError(
            f"{some(damaged, 1)} is damaged; the rest is merged. Copy it again, or repeat the "
            "command that made the run."
        )
    if unfinished:
        messages.note(
            f"Not every run is complete: {unfinished[0].copies[0].name} lacks "
            f"{unfinished[0].missing:,} of its {len(unfinished[0].truth.samples):,} maps. Merge "
            "the other shards, or repeat the command that made it."
        )
    return names


class _Planner:
    def __init__(self, store: HeatmapStore) -> None:
        self._store = store
        self._runs = list(store.readable_runs())
        self._truths: dict[tuple[str, ...], Truth] = {}

    def plan(self, copies: Sequence[Run]) -> _Merged:
        """For the copies of one run, of which the workspace's own is the first."""
        first, identity, truth = copies[0], copies[0].identity, None
        if first.folder.parent != self._store.folder:
            self._store.check_replaceable(first.name)
        checksums: dict[Key, int] = {}
        parts, damaged = [], []

        def is_new(key: Key) -> bool:
            return key not in checksums

        for copy in copies:
            index = copy.index(verify=is_new)
            try:
                check_identity(first.name, identity, copy.identity)
                for run in filter(Run.parts, self._runs):
                    check_sibling(run, copy.description, copy.truth_file)
                truth = self._joined(truth, copy)
                for key in index.entries.keys() & checksums.keys():
                    check_source(first.name, key[0], checksums[key], index.entries[key].checksum)
            except ConflictError as error:
                raise InputError(
                    f"{copy.folder.parents[1]} does not fit the others. {error.cause} Choose the "
                    "runs to merge with --run."
                ) from None
            identity = identity.joined(copy.identity)
            damaged += index.damaged
            if copy.folder.parent != self._store.folder:
                parts += [part for part, rows in index.rows.items() if any(map(is_new, rows))]
            checksums |= {key: entry.checksum for key, entry in index.entries.items()}
            self._runs.append(copy)
        assert truth
        missing = sum(is_new(sample.key) for sample in truth.samples)
        return _Merged(copies, identity, truth, parts, missing, damaged)

    def _joined(self, truth: Truth | None, copy: Run) -> Truth:
        if truth and truth.file_name == copy.truth_file:
            return truth
        key = truth.file_name if truth else "", copy.truth_file
        if key not in self._truths:
            self._truths[key] = Truth(
                extended(copy.name, truth.samples if truth else (), copy.samples())
            )
        return self._truths[key]
