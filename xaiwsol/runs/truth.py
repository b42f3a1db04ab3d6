"""Reading a run's truth, also afterwards with `score --annotations`."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from xaiwsol import messages
from xaiwsol.arguments import PathName, existing, one_of
from xaiwsol.data.annotations.mask_files.values import MaskValues
from xaiwsol.data.annotations.reading import Annotated, Annotations, read_annotations
from xaiwsol.data.classes import Classes
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.evaluation.targets import labels_in, target_labels
from xaiwsol.runs.identity import Origin
from xaiwsol.runs.names import select
from xaiwsol.runs.outputs import recorded
from xaiwsol.runs.scorer import comparable_truth
from xaiwsol.runs.store.heatmaps import Run
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.store.truth import Truth


def annotations_of(
    path: PathName | None, labels: PathName | None, split: str | None, mask_values: str | None
) -> Annotations | None:
    """From the annotations' options, as the command line or a caller gives them."""
    if path is None:
        given = {"--labels": labels, "--split": split, "--mask-values": mask_values}
        for option in filter(given.get, given):
            raise UsageError(f"{option} needs --annotations.")
        return None
    return Annotations(
        existing(path),
        existing(labels, "file"),
        split and one_of("split", split, ("train", "val", "test", "all")),
        None if mask_values is None else MaskValues.parse(mask_values),
    )


def read_for_target(
    read: Callable[..., Annotated],
    target: int | str | None,
    classes: Classes | None,
    limit: int | None = None,
) -> Annotated:
    """`read_annotations`, with only the objects of a fixed target, if any label means it."""
    if target in (None, "predicted", "label"):
        return read(limit=limit)
    labels = labels_in(everything := read(wanted=lambda _: True))
    wanted = target_labels(labels, target, classes) or labels
    if wanted == labels and not limit:
        return everything
    return read(wanted=wanted.__contains__, limit=limit)


def give_truth(
    stores: Stores, patterns: Sequence[str], annotations: Annotations, overwrite: bool
) -> None:
    if not (names := stores.heatmaps.names()):
        raise InputError(f"New truth needs the heatmaps, and {stores.folder} holds none.")
    runs = [stores.heatmaps.run(name) for name in select(patterns, names)]
    truths: dict[tuple[str, int], Truth] = {}
    keys = [(run.truth_file, run.identity.frame) for run in runs]
    for run, key in zip(runs, keys, strict=True):
        if key not in truths:
            truths[key] = _new_truth(run, annotations, overwrite)
    for run, key in zip(runs, keys, strict=True):
        run.set_truth(truths[key])
        run.learn(run.identity, Origin(inputs=recorded([annotations.path, annotations.labels])))


def _new_truth(run: Run, annotations: Annotations, overwrite: bool) -> Truth:
    old, photos = run.samples(), run.origin.images
    read = partial(
        read_annotations,
        annotations,
        Path(photos) if photos and Path(photos).exists() else None,
        frame=run.identity.frame,
        by_label=bool(old[0].subject),
        only=list(dict.fromkeys(sample.image for sample in old)),
        upright=not run.identity.imported,
        note=cache(messages.note),
    )
    samples = read_for_target(read, run.identity.target, run.classes())
    new = {sample.key: sample for sample in samples}
    if missing := [f"{s.subject} in {s.image}" for s in old if s.key not in new]:
        raise InputError(f"{annotations.path} has no {some(missing)}, which {run.name} explains.")
    if not overwrite and any(s.size and s != new[s.key] for s in comparable_truth(run, old)):
        raise InputError(
            f"{run.name} already has other truth than {annotations.path}. Add --overwrite to "
            "replace it."
        )
    return Truth([new[sample.key] for sample in old])
