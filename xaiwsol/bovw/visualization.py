"""`bovw-visualize`: a model's heatmaps as runs, as pictures, and as a table of bias."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

import numpy as np
from PIL import Image

from xaiwsol import __version__, messages
from xaiwsol.bovw import bias
from xaiwsol.bovw.explain import Evidence, explain
from xaiwsol.bovw.model import Model
from xaiwsol.bovw.photos import Photo, Reader, check_class, unseen_photos
from xaiwsol.bovw.pictures import WordSheet, draw_evidence, draw_means
from xaiwsol.bovw.words import Words
from xaiwsol.data.annotations.reading import Annotations, read_annotations
from xaiwsol.data.images import locate
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, some
from xaiwsol.evaluation.frame import Frame
from xaiwsol.runs.compatibility import witnesses
from xaiwsol.runs.identity import Identity, Origin
from xaiwsol.runs.outputs import annotation_files, check_outputs, recorded
from xaiwsol.runs.resume import Plan, dataset_name, start_runs
from xaiwsol.runs.store.heatmaps import Description
from xaiwsol.runs.store.parts import Entry
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.store.writer import PartWriter
from xaiwsol.runs.truth import read_for_target


@dataclass(frozen=True)
class Visualization:
    model: Path
    images: Path
    target: str | None
    classifiers: Sequence[str]
    annotations: Annotations | None
    name: str | None
    output: Path | None
    overwrite: bool


@dataclass(frozen=True)
class _Seen:
    sample: Sample
    label: str
    picture: Image.Image
    words: Words
    evidence: Mapping[str, Evidence]


def bovw_visualize(
    workspace: Stores, asked: Visualization
) -> tuple[dict[str, dict[str, bias.Tally]], list[str]]:
    """Return each classifier's tally of each class, and why photos were left out."""
    if asked.output:
        folders = asked.output, asked.output / "photos", asked.output / "words"
        masks = asked.annotations.mask_folder if asked.annotations else None
        check_outputs(workspace, folders, photos=[asked.images, masks], are_folders=True)
    model = Model.load(asked.model)
    check_class(model, asked.target)
    classifiers = model.classifiers(asked.classifiers)
    samples, photos = _samples(model, asked)

    lacking = {}
    # One photo is only looked at, unless a name asks to keep it.
    if asked.name or asked.images.is_dir():
        plans = _plans(asked, classifiers, photos)
        work = start_runs(
            workspace.heatmaps,
            plans,
            samples,
            lambda image: photos[image].checksum,
            asked.overwrite,
        )
        lacking = {item.sample.key: item.runs for item in work}
        messages.note(f"The runs are {', '.join(plan.description.name for plan in plans)}.")

    def see(sample: Sample, picture: Image.Image, words: Words) -> _Seen:
        label = asked.target or sample.subject
        evidence = {name: explain(words, model.detectors[label][name]) for name in classifiers}
        if asked.output:
            subject = f".{quote(label, safe='')}" if sample.image in shared else ""
            draw_evidence(
                picture,
                label,
                evidence,
                asked.output / "photos" / f"{photos[sample.image].image}{subject}.png",
            )
        return _Seen(sample, label, picture, words, evidence)

    shared = {image for image, same in groupby(samples, lambda s: s.image) if len(list(same)) > 1}
    reader, square = Reader(model), Frame(bias.SIDE)
    tallies: dict[str, dict[str, bias.Tally]] = {name: {} for name in classifiers}
    ordered = [
        (photos[sample.image], sample) for sample in sorted(samples, key=lambda s: s.subject)
    ]
    with PartWriter(compress=True) as writer:
        for label, group in groupby(reader.map(see, ordered), lambda seen: seen.label):
            sheet = WordSheet(classifiers, model.vocabulary.preset.words)
            for seen in group:
                sample = seen.sample
                maps = {
                    run: seen.evidence[str(run.identity.method)].heatmap
                    for run in lacking.get(sample.key, ())
                }
                writer.add(Entry(sample.key, photos[sample.image].checksum), maps)
                boxes = square.boxes(sample.boxes, sample.size) if sample.size else []
                for name, evidence in seen.evidence.items():
                    tallies[name].setdefault(label, bias.Tally()).add(
                        bias.squared(evidence.top), boxes
                    )
                if asked.output:
                    sheet.add(np.asarray(seen.picture), seen.words, seen.evidence)
            if asked.output:
                sheet.draw(label, asked.output / "words" / f"{quote(label, safe=' ')}.png")
    if asked.output and asked.images.is_dir():
        for name, own in tallies.items():
            if own:
                draw_means(name, own, asked.output / f"mean-{name}.png")
    return tallies, reader.left_out()


def _samples(model: Model, asked: Visualization) -> tuple[list[Sample], dict[str, Photo]]:
    photos = {photo.image: photo for photo in unseen_photos(model, asked.images)}
    if asked.annotations:
        read = partial(
            read_annotations,
            asked.annotations,
            asked.images,
            by_label=not asked.target,
            skip_absent=True,
            note=cache(messages.note),
        )
        annotated = read_for_target(read, asked.target and f"class {asked.target}", None)
        files = locate(
            [sample.image for sample in annotated], asked.images, asked.annotations.mask_folder
        )
        by_path = {photo.path: photo for photo in photos.values()}
        photos = {image: by_path[path] for image, path in files.items() if path in by_path}
        samples = [sample for sample in annotated if sample.image in photos]
    else:
        samples = [Sample(image) for image in photos]
    if not asked.target:
        # A label that the model does not know gives way to the photo's folder.
        samples = [
            s
            if s.subject in model.detectors
            else s._replace(subject=photos[s.image].own_class or "")
            for s in samples
        ]
        samples = [sample for sample in samples if sample.subject != model.background]
        if strangers := [
            sample.image for sample in samples if sample.subject not in model.detectors
        ]:
            raise InputError(
                f"Neither folder nor label gives a class of the model for {some(strangers)}. "
                "Choose one with --class."
            )
    if not samples:
        raise InputError(
            f"{asked.images} has no held-out photo to show. Check --annotations, or give --class."
        )
    return samples, photos


def _plans(
    asked: Visualization, classifiers: Sequence[str], photos: Mapping[str, Photo]
) -> list[Plan]:
    identity = Identity(
        weights=hashlib.sha256(asked.model.read_bytes()).hexdigest(),
        target=f"class {asked.target}" if asked.target else "label",
        photos=witnesses({image: photo.path for image, photo in photos.items()}),
    )
    origin = Origin(
        __version__,
        dataset_name(asked.images, None),
        asked.model.name,
        images=str(asked.images.resolve()),
        inputs=recorded([asked.model, *annotation_files(asked.annotations)]),
    )
    name = asked.name or asked.model.stem
    return [
        Plan(Description(f"{name}/{method}", replace(identity, method=method), origin), 30_000)
        for method in classifiers
    ]
