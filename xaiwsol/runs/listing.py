"""`runs` and `remove`."""

from collections.abc import Sequence
from typing import Any

from xaiwsol.errors import InputError
from xaiwsol.runs.identity import as_record
from xaiwsol.runs.names import in_order, select
from xaiwsol.runs.store.heatmaps import Run
from xaiwsol.runs.store.results import Result, Results, is_writable
from xaiwsol.runs.store.stores import Stores


def list_runs(stores: Stores, patterns: Sequence[str]) -> list[dict[str, Any]]:
    def record(run: Run | Result, maps: int, samples: int, size: int) -> dict[str, Any]:
        about = {"settings": as_record(run.identity), "origin": as_record(run.origin)}
        return {"maps": maps, "samples": samples, "bytes": size} | about

    def scored(results: Results) -> dict[str, dict[str, Any]]:
        kept = filter(None, map(results.find, results.names()))
        return {result.run: record(result, 0, result.images + result.missing, 0) for result in kept}

    records = stores.with_results(scored) if stores.results_path.exists() else {}
    stored = stores.heatmaps.names()
    names = select(patterns, [*stored, *records])
    planned: dict[str, int] = {}
    for run in map(stores.heatmaps.run, set(names).intersection(stored)):
        if run.truth_file not in planned:
            planned[run.truth_file] = len(run.samples())
        size = sum(part.stat().st_size for part in run.parts())
        records[run.name] = record(run, len(run.index().entries), planned[run.truth_file], size)
    return [{"run": name} | records[name] for name in in_order(names)]


def remove_runs(stores: Stores, patterns: Sequence[str]) -> list[str]:
    def forget(results: Results) -> None:
        for result in filter(None, map(results.find, names)):
            results.remove(result)
        results.remove_unused_trivial()

    scored = stores.results_path.exists()
    known = stores.heatmaps.names()
    known += stores.with_results(Results.names) if scored else []
    if not known:
        raise stores.empty()
    # A run's own name deletes that run alone, even where it is also a prefix of others.
    names = in_order(n for p in patterns for n in ([p] if p in known else select([p], known)))
    if not is_writable(stores.results_path):
        raise InputError(f"{stores.folder} is read-only.")
    for name in names:  # first, as on a full disk SQLite has no room to delete
        stores.heatmaps.remove(name)
    stores.heatmaps.sweep()
    if scored:
        stores.with_results(forget)
    return names
