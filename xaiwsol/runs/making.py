"""`attribute`: photos in, runs of heatmaps out."""

import os
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from xaiwsol import __version__, messages
from xaiwsol.data import images
from xaiwsol.data.annotations.reading import read_annotations
from xaiwsol.data.classes import Classes
from xaiwsol.data.samples import Sample
from xaiwsol.distributed import ALONE, World
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.evaluation.baselines import TRIVIAL_METHODS
from xaiwsol.evaluation.targets import labels_in, only_objects, target_labels
from xaiwsol.jobs.request import Request
from xaiwsol.runs.compatibility import witnesses
from xaiwsol.runs.identity import Identity, Origin
from xaiwsol.runs.names import select_one
from xaiwsol.runs.outputs import recorded
from xaiwsol.runs.resume import Plan, Work, dataset_name, note_truth, start_runs
from xaiwsol.runs.store.heatmaps import Description, HeatmapStore
from xaiwsol.runs.store.parts import Entry
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.store.truth import Truth
from xaiwsol.runs.store.writer import PartWriter
from xaiwsol.runs.truth import read_for_target


def attribute(workspace: Stores, request: Request, world: World = ALONE) -> list[str]:
    """Make the maps that are missing, and return the runs' names."""
    if request.check and request.shard[1] > 1:
        raise UsageError("--check needs the whole run. Add it once the shards are done.")
    if request.methods and not request.model_methods:
        of_a_model = {"--layer": request.layers, "--tree": request.tree, "--check": request.check}
        for option in filter(of_a_model.get, of_a_model):
            raise UsageError(f"{request.methods[0]} runs no model. Leave out {option}.")
    baselines = [method for method in dict.fromkeys(request.methods) if method in TRIVIAL_METHODS]
    is_fixed, explainer = request.target not in ("predicted", "label"), None
    # A fixed target's objects are known only by the model's classes. Other truth is checked first.
    samples = [] if is_fixed else _samples(request, workspace.heatmaps, request.target, None)
    if request.model_methods or not baselines:
        from xaiwsol.runs.model_maps import Explainer  # the baselines need no torch

        explainer = Explainer(request, samples, world)
    if is_fixed:
        target = explainer.target if explainer else f"class {request.target}"
        classes = explainer.classifier.classes if explainer else None
        samples = _samples(request, workspace.heatmaps, target, classes)
        if (labels := labels_in(samples)) and not target_labels(labels, target, classes):
            cause = (
                f"The target {request.target} is none of the labels ({some(sorted(labels))}), so "
                "there is no object to find. --labels maps them to the model's classes."
            )
            if baselines:
                raise InputError(cause)
            messages.note(cause)
    name = request.run_name
    origin = Origin(
        __version__,
        dataset_name(request.images, request.annotations),
        images=str(request.images.resolve()),
        inputs=recorded(request.inputs),
    )
    note_truth(samples, request.frame)
    plans = [
        Plan(
            Description(f"{name}/{method}", Identity(request.frame, method=method), origin),
            0 if method == "center" else request.frame**2,
        )
        for method in baselines
    ]

    photos = {}
    if explainer:
        ids = [sample.image for sample in samples]
        photos = (
            images.locate(
                ids,
                request.images,
                request.annotations.mask_folder if request.annotations else None,
            )
            if request.annotations or request.like
            else images.find_files(request.images)
        )
        if any(path != request.images / image for image, path in photos.items()):
            # Pictures look for the photos there later, where ids alone must tell them apart.
            root = Path(os.path.commonpath({path.parent for path in photos.values()}))
            origin = replace(origin, images=str(root.resolve()))
        identity = Identity(
            request.frame, photos=witnesses({image: photos[image] for image in ids})
        )
        plans += explainer.plans(name, identity, origin)
        messages.note(str(explainer))
    if world.size > 1:
        world.agree("images or truth", (request.shard, Truth(samples).file_name))
        for field, value in vars(plans[-1].description.identity).items():
            world.agree(field, value)
        world.agree("runs", [(p.description.name, p.description.identity) for p in plans])

    work = start_runs(
        workspace.heatmaps,
        plans,
        samples,
        lambda image: images.checksum(photos[image].read_bytes()),
        request.overwrite,
        request.shard,
        world,
        limited=bool(request.limit),
    )
    failures: list[str] = []
    with PartWriter() as writer:
        work = _fill_baselines(work, writer)
        if explainer and work:
            failures = explainer.fill(work, photos, request.batch_size, writer)
    # Only now may a process fail: torchrun then stops the others.
    if failures := [image for own in world.gather(failures) for image in own]:
        raise InputError(
            f"{len(failures):,} of {len(samples):,} samples have no maps; the rest are stored. "
            f"Replace {some(failures)} and repeat the command, or score with --partial."
        )
    if explainer and request.check and world.is_first:
        from xaiwsol.runs.checks import check_runs

        check_runs(workspace.heatmaps, explainer, samples[: request.check], photos)
    world.wait()
    return [plan.description.name for plan in plans]


def _samples(
    request: Request,
    store: HeatmapStore,
    target: int | str,
    classes: Classes | None,
) -> list[Sample]:
    by_label = request.target == "label"
    if request.like:
        like = store.run(select_one(request.like, store.names()))
        if request.annotations or like.identity.frame != request.frame:
            raise UsageError(
                "--like brings the run's truth with it. Leave out --annotations, and give the "
                "run's --frame."
            )
        samples = (stored := like.samples())[: request.limit]
        if wanted := target_labels(labels_in(stored), target, classes):
            try:
                samples = only_objects(samples, wanted, request.frame)
            except InputError as error:
                raise InputError(f"In {like.name}, {error}. Give --annotations.") from None
        if not by_label or samples[0].subject:
            return samples
        if any(len(set(sample.labels)) != 1 or not sample.labels[0] for sample in samples):
            raise UsageError(f"--target label needs one class for each sample of {like.name}.")
        return [sample._replace(subject=sample.labels[0]) for sample in samples]
    if request.annotations:
        read = partial(
            read_annotations,
            request.annotations,
            request.images,
            frame=request.frame,
            by_label=by_label,
            note=cache(messages.note),
        )
        return read_for_target(read, target, classes, request.limit)
    if by_label:
        raise UsageError("--target label needs --annotations.")
    if not (found := images.find_files(request.images)):
        raise InputError(f"{request.images} holds no images.")
    return [Sample(image) for image in found][: request.limit]


def _fill_baselines(work: list[Work], writer: PartWriter) -> list[Work]:
    """Make the maps that need no model, and return the rest of the work."""
    rest = []
    for item in work:
        maps = {
            run: baseline(item.sample.image, run.identity.frame)
            for run in item.runs
            if (baseline := TRIVIAL_METHODS.get(str(run.identity.method)))
        }
        writer.add(Entry(item.sample.key), maps)
        if others := [run for run in item.runs if run not in maps]:
            rest.append(Work(item.sample, others))
    return rest
