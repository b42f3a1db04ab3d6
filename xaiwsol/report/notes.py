"""The words below a table, which say what its scores are."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from xaiwsol.data.samples import FRAME
from xaiwsol.evaluation.frame import tiny_note
from xaiwsol.evaluation.metrics.base import BY_THE_MODEL, Thresholded
from xaiwsol.runs.comparison import Line
from xaiwsol.runs.names import cell_of, group_of


def tau_text(tau: float) -> str:
    return (f"{tau:.2f}" if round(tau, 2) == tau else f"{tau:g}").removeprefix("0")


def shown_id(image: str) -> str:
    """An id that is a whole path would tell the author's folders."""
    return PurePosixPath(image).name if re.match(r"/|[A-Za-z]:/", image) else image


def notes(lines: Sequence[Line], name: Callable[..., str] = lambda ours, *_: ours) -> list[str]:
    """What the scores are, and how each group of runs was made. `name` replaces names."""
    texts: list[str | None] = []
    is_mixed = not all(line.metric.is_percentage for line in lines)
    for line in lines:
        title = line.title.replace(line.metric.title, name(line.metric.title, line.metric.name))
        unit = " in %" * (is_mixed and line.metric.is_percentage)
        lower = "; lower is better" * (not line.metric.higher_is_better)
        texts.append(f"{title}{unit}: {line.metric.description}{lower}.")
    # The tables count the samples of the metrics that run the model.
    whole = {(x.name, x.model) for x in lines if x.metric.needs not in BY_THE_MODEL}
    told = (
        x for x in lines if x.metric.needs not in BY_THE_MODEL or (x.name, x.model) not in whole
    )
    texts += [
        *map(tau_note, lines),
        *map(_tuning_note, lines),
        *(_run_note(line, name) for line in told),
    ]
    texts += map(_constant_note, lines)
    texts += [tiny_note(line.result.tiny) for line in lines if line.result.tiny]
    return list(dict.fromkeys(filter(None, texts)))


def tau_note(line: Line) -> str | None:
    if not isinstance(line.metric, Thresholded):
        return None
    each = " for each δ" * bool(line.score.deltas)
    if line.tau_from:
        source, identity = line.tau_from.run, line.tau_from.identity
        if identity.method and cell_of(source, identity) == line.cell:
            source = group_of(source, identity)
        same = " (the same images, so not held out)" * (line.tau_from.cohort == line.result.cohort)
        return f"τ:{each and f'{each},'} the best of {source}{same}."
    if line.metric.tau is not None:
        return f"τ: fixed at {line.metric.tau:g}."
    return f"τ: best{each} on these images, in steps of {line.metric.tau_step:g}."


def _tuning_note(line: Line) -> str | None:
    if not line.tuning:
        return None
    best, metric, settings = line.tuning
    same = " (the same images, so not held out)" * (best.cohort == line.result.cohort)
    source = group_of(best.run, best.identity)
    return f"{line.cell}: the best of {settings} by {metric} on {source}{same}."


def _constant_note(line: Line) -> str | None:
    if not (result := line.result).constant:
        return None
    first = ", ".join(map(shown_id, result.first_constant))
    more = result.constant - len(result.first_constant)
    return (
        f"{line.name}: {result.constant:,} of {result.images:,} maps are constant, and mark "
        f"nothing: {first}{f' and {more:,} more' if more else ''}."
    )


def _run_note(line: Line, name: Callable[..., str]) -> str:
    result, identity = line.result, line.result.identity
    facts = [line.extent(result.images)]
    if result.missing:
        facts = [f"only {result.images:,} of {result.images + result.missing:,} {line.unit}"]
    if result.without_objects:
        of_boxes = "object, left out of the box metrics"
        lacking = "fixation, left out" if "boxes" in result.lacks else of_boxes
        facts.append(f"and {result.without_objects:,} with no {lacking}")
    if line.model:
        facts += [name(line.model), f"target: {line.target}"]
        facts += [f"prompt “{result.origin.prompt}”"] * bool(result.origin.prompt)
    elif identity.imported:
        rule = "scored as given" if identity.normalize == "none" else "min-max normalised"
        facts += ["imported", rule]
    if identity.frame != FRAME:
        facts.append(f"frame {identity.frame}")
    if result.top1_accuracy is not None:
        facts.append(f"top-1 accuracy {result.top1_accuracy:.2f} %")
    return f"{name(line.group)}: {', '.join(facts)}."
