"""`runs` and `remove`."""

from collections.abc import Sequence
from typing import Any

from xaiwsol.store.names import in_order, select
from xaiwsol.store.workspace import Workspace


def list_runs(workspace: Workspace, patterns: Sequence[str]) -> list[dict[str, Any]]:
    records = {}
    if workspace.results_path.exists():
        with workspace.results() as results:
            for result in filter(None, map(results.find, results.names())):
                counts = {"maps": 0, "samples": result.images + result.missing, "bytes": 0}
                records[result.run] = counts | {
                    "settings": result.settings,
                    "origin": result.origin,
                }
    stored = workspace.heatmaps.names()
    names = select(patterns, [*stored, *records])
    planned: dict[str, int] = {}
    for run in map(workspace.heatmaps.run, set(names).intersection(stored)):
        if run.truth_file not in planned:
            planned[run.truth_file] = len(run.samples())
        records[run.name] = {
            "maps": len(run.index().entries),
            "samples": planned[run.truth_file],
            "bytes": sum(part.stat().st_size for part in run.parts()),
            "settings": run.description.settings,
            "origin": run.description.origin,
        }
    return [{"run": name} | records[name] for name in in_order(names)]


def remove_runs(workspace: Workspace, patterns: Sequence[str]) -> list[str]:
    with workspace.results() as results:
        known = [*workspace.heatmaps.names(), *results.names()]
        # A run's own name deletes that run alone, even where it is also a prefix of others.
        names = in_order(n for p in patterns for n in ([p] if p in known else select([p], known)))
        for name in names:
            results.remove(name)
            workspace.heatmaps.remove(name)
    return names
