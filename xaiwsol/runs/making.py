"""Making runs of heatmaps from photos."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from xaiwsol import messages
from xaiwsol.data import images
from xaiwsol.data.samples import Sample
from xaiwsol.distributed import World
from xaiwsol.errors import InputError, some
from xaiwsol.evaluation.targets import labels_in, target_labels
from xaiwsol.evaluation.trivial import TRIVIAL_METHODS
from xaiwsol.runs.compatibility import witnesses
from xaiwsol.runs.identity import Identity, Origin
from xaiwsol.runs.resume import Plan, Work, note_truth, start_runs
from xaiwsol.runs.sources import Source
from xaiwsol.runs.store.heatmaps import Description, HeatmapStore
from xaiwsol.runs.store.parts import Entry
from xaiwsol.runs.store.truth import Truth
from xaiwsol.runs.store.writer import PartWriter

if TYPE_CHECKING:
    from xaiwsol.runs.model_maps import ModelMaps


def make_runs(
    store: HeatmapStore,
    name: str,
    source: Source,
    target: str,
    trivial: Sequence[str],
    load_model: "Callable[[], ModelMaps] | None",
    origin: Origin,
    overwrite: bool,
    shard: tuple[int, int],
    world: World,
) -> list[str]:
    """Make the missing maps of the `trivial` methods and the model's. Return the runs' names."""
    if target in ("predicted", "label"):  # faults of the truth come before the model's slow start
        samples, photos = source.read(target, None)
        model = load_model() if load_model else None
    else:
        model = load_model() if load_model else None
        samples, photos = _read_for_class(source, target, model, bool(trivial))
    note_truth(samples, source.frame)
    plans = []
    for method in trivial:
        description = Description(f"{name}/{method}", Identity(source.frame, method=method), origin)
        plans.append(Plan(description, 0 if method == "center" else source.frame**2))
    if model:
        ids = dict.fromkeys(sample.image for sample in samples)
        images.check_paired(ids, photos, source.root)
        photos = {image: photos[image] for image in ids}
        if any(path != source.root / image for image, path in photos.items()):
            # Pictures look for the photos there later, where ids alone must tell them apart.
            root = Path(os.path.commonpath({path.parent for path in photos.values()}))
            origin = replace(origin, images=str(root.resolve()))
        identity = Identity(source.frame, photos=witnesses(photos))
        plans += model.plans(name, samples, identity, origin)
    if world.size > 1:
        world.agree("images or truth", (shard, Truth(samples).file_name))
        for field, value in vars(plans[-1].description.identity).items():
            world.agree(field, value)
        world.agree("runs", [(p.description.name, p.description.identity) for p in plans])

    def checksum(image: str) -> int:
        return images.checksum(photos[image].read_bytes())

    work = start_runs(store, plans, samples, checksum, overwrite, shard, world, bool(source.limit))
    with PartWriter() as writer:
        work = _fill_trivial(work, writer)
        failures = model.fill(work, photos, writer) if model and work else []
    # Only now may a process fail: torchrun then stops the others.
    if failures := [image for of_process in world.gather(failures) for image in of_process]:
        raise InputError(
            f"{len(failures):,} of {len(samples):,} samples have no maps; the rest are stored. "
            f"Replace {some(failures)} and repeat the command, or score with --partial."
        )
    world.wait()
    return [plan.description.name for plan in plans]


def _read_for_class(
    source: Source, name: str, model: "ModelMaps | None", must_match: bool
) -> tuple[list[Sample], dict[str, Path]]:
    """A model's run says later that no label fits; a trivial one would be scored on them all."""
    target = model.target if model else f"class {name}"
    classes = model.classifier.classes if model else None
    samples, photos = source.read(target, classes)
    if (labels := labels_in(samples)) and not target_labels(labels, target, classes):
        cause = (
            f"The target {name} is none of the labels ({some(sorted(labels))}), so there is no "
            "object to find. --labels maps them to the model's classes."
        )
        if must_match:
            raise InputError(cause)
        messages.note(cause)
    return samples, photos


def _fill_trivial(work: list[Work], writer: PartWriter) -> list[Work]:
    """Make the maps that need no model, and return the rest of the work."""
    rest = []
    for item in work:
        maps = {
            run: make(item.sample.image, run.identity.frame)
            for run in item.runs
            if (make := TRIVIAL_METHODS.get(str(run.identity.method)))
        }
        writer.add(Entry(item.sample.key), maps)
        if others := [run for run in item.runs if run not in maps]:
            rest.append(Work(item.sample, others))
    return rest
