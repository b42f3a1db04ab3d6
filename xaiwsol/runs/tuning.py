"""`--param-from`: of a method's runs with several settings, the one that is best on validation."""

from collections import defaultdict
from collections.abc import Sequence

from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.runs.comparison import Line, Tuning
from xaiwsol.runs.names import group_of
from xaiwsol.runs.store.results import Result


def choose_settings(results: Sequence[Result], trials: Sequence[Line]) -> dict[str, Tuning | None]:
    """The runs that stay, each with its choice if there was one. `trials` are of one metric."""
    families: dict[object, list[Result]] = defaultdict(list)
    for result in results:
        identity = result.identity
        family = group_of(result.run, identity), identity.method, identity.layer
        families[family].append(result)
    kept: dict[str, Tuning | None] = {}
    for runs in families.values():
        candidates = [line for line in trials if _is_same_method(line.result, runs[0])]
        if len(runs) == 1 and not any(line.result.identity.parameters for line in candidates):
            kept[runs[0].run] = None
            continue
        best = _best(candidates, runs[0])
        settings = best.result.identity.parameters
        if not (chosen := [run for run in runs if run.identity.parameters == settings]):
            raise InputError(
                f"{best.name} is the best on validation, and that setting is not among the runs "
                f"to report ({some([run.run for run in runs])}). Make it with `attribute --param`."
            )
        kept[chosen[0].run] = Tuning(best.result, best.metric.title, len(candidates))
    if not any(kept.values()):
        raise UsageError("--param-from names no run of these methods that was made with --param.")
    return kept


def _is_same_method(trial: Result, result: Result) -> bool:
    ours, theirs = result.identity, trial.identity
    fields = {"method", "layer", "code", "revision"}
    is_same = not fields.intersection(ours.differences(theirs))
    return bool(ours.method) and is_same and not ours.computes_otherwise(theirs)


def _best(candidates: Sequence[Line], result: Result) -> Line:
    """Of equals, the first."""
    if not candidates:
        raise InputError(
            f"--param-from names no run with the model, method and layer of {result.run}."
        )
    if len({(line.group, line.block) for line in candidates}) > 1:
        raise InputError(
            f"--param-from names runs under several names or on different images for {result.run} "
            f"({some([line.name for line in candidates])}). It needs one set."
        )
    choose = max if candidates[0].metric.higher_is_better else min
    return choose(candidates, key=lambda line: line.score.value)
