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

from xaiwsol import arguments, messages
from xaiwsol.arguments import PathName, Several, existing, names
from xaiwsol.bovw import bias
from xaiwsol.bovw.explain import Evidence, explain
from xaiwsol.bovw.model import Model
from xaiwsol.bovw.photos import Photo, Reader, load_model, unseen_photos
from xaiwsol.bovw.pictures import WordPatches, draw_evidence, draw_means
from xaiwsol.bovw.tables import bias_records, bias_tables
from xaiwsol.bovw.words import Words
from xaiwsol.data.annotations.reading import Annotations, read_annotations
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, some
from xaiwsol.evaluation.frame import Frame
from xaiwsol.report.output import Output, check_format, complete
from xaiwsol.runs.compatibility import witnesses
from xaiwsol.runs.identity import Identity
from xaiwsol.runs.outputs import check_outputs
from xaiwsol.runs.resume import Plan, Work, origin_of, start_runs
from xaiwsol.runs.store.heatmaps import Description
from xaiwsol.runs.store.parts import Entry
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.store.writer import PartWriter
from xaiwsol.runs.truth import annotations_of, read_for_target


@dataclass(frozen=True)
class _Seen:
    sample: Sample
    label: str
    picture: Image.Image
    words: Words
    evidence: Mapping[str, Evidence]


def visualize(
    model: PathName,
    images: PathName,
    *,
    class_: str | None = None,
    classifier: Several = (),
    annotations: PathName | None = None,
    labels: PathName | None = None,
    split: str | None = None,
    mask_values: str | None = None,
    name: str | None = None,
    format: str = "table",
    output: PathName | None = None,
    overwrite: bool = False,
    workspace: PathName | None = None,
) -> Output:
    """Store a model's heatmaps as runs, draw them into `output`, and rank the classes by bias.

    One photo is only looked at, unless a `name` asks to keep its maps.

    >>> _ = xaiwsol.bovw.train("blotches", classifier="linear-svm", output="model.bovw")
    >>> bias = xaiwsol.bovw.visualize("model.bovw", "blotches", output="pictures")
    >>> len(ws["model/linear-svm"])
    6
    """
    file, root, folder = existing(model, "file"), existing(images), arguments.path(output)
    truth = annotations_of(annotations, labels, split, mask_values)
    stores, format = Stores(workspace), check_format(format)
    if folder:
        read = root, truth.mask_folder if truth else None
        check_outputs(stores, [folder, folder / "photos", folder / "words"], (), read, True)
    loaded = load_model(file, class_)
    classifiers, reader = loaded.classifiers(names(classifier)), Reader(loaded)
    samples, photos = _samples(loaded, root, truth, class_)
    work = []
    if name or root.is_dir():
        identity = Identity(
            weights=hashlib.sha256(file.read_bytes()).hexdigest(),
            target=f"class {class_}" if class_ else "label",
            photos=witnesses({image: photo.path for image, photo in photos.items()}),
        )
        origin = replace(origin_of(root, truth, [file]), model=file.name)
        runs = {f"{name or file.stem}/{c}": replace(identity, method=c) for c in classifiers}
        plans = [Plan(Description(*run, origin), 30_000) for run in runs.items()]
        work = start_runs(stores.heatmaps, plans, samples, lambda i: photos[i].checksum, overwrite)
        messages.note(f"The runs are {', '.join(runs)}.")
    tallies = _explain(reader, samples, photos, class_, classifiers, work, folder)
    for kind in filter(tallies.get, tallies) if folder and root.is_dir() else ():
        draw_means(kind, tallies[kind], folder / f"mean-{kind}.png")
    records = bias_records(tallies)
    return complete(Output(records, bias_tables(records), format), reader.left_out())


def _explain(
    reader: Reader,
    samples: Sequence[Sample],
    photos: Mapping[str, Photo],
    target: str | None,
    classifiers: Sequence[str],
    work: Sequence[Work],
    output: Path | None,
) -> dict[str, dict[str, bias.Tally]]:
    """Store the maps of the `work`, draw all, and return each classifier's tally of each class."""
    model, lacking = reader.model, {item.sample.key: item.runs for item in work}

    def see(sample: Sample, picture: Image.Image, words: Words) -> _Seen:
        label = target or sample.subject
        evidence = {name: explain(words, model.detectors[label][name]) for name in classifiers}
        if output:
            subject = f".{quote(label, safe='')}" if sample.image in shared else ""
            path = output / "photos" / f"{photos[sample.image].image}{subject}.png"
            draw_evidence(picture, label, evidence, path)
        return _Seen(sample, label, picture, words, evidence)

    shared = {image for image, same in groupby(samples, lambda s: s.image) if len(list(same)) > 1}
    square = Frame(bias.SIDE)
    tallies: dict[str, dict[str, bias.Tally]] = {name: {} for name in classifiers}
    ordered = [(photos[s.image], s) for s in sorted(samples, key=lambda sample: sample.subject)]
    with PartWriter(compress=True) as writer:
        for label, group in groupby(reader.map(see, ordered), lambda seen: seen.label):
            sheet = WordPatches(classifiers, model.vocabulary.preset.words)
            for seen in group:
                sample = seen.sample
                maps = {
                    run: seen.evidence[str(run.identity.method)].heatmap
                    for run in lacking.get(sample.key, ())
                }
                writer.add(Entry(sample.key, photos[sample.image].checksum), maps)
                boxes = square.boxes(sample.boxes, sample.size) if sample.size else []
                for name, evidence in seen.evidence.items():
                    tally = tallies[name].setdefault(label, bias.Tally())
                    tally.add(bias.on_square(evidence.top), boxes)
                if output:
                    sheet.add(np.asarray(seen.picture), seen.words, seen.evidence)
            if output:
                sheet.draw(label, output / "words" / f"{quote(label, safe=' ')}.png")
    return tallies


def _samples(
    model: Model, root: Path, annotations: Annotations | None, target: str | None
) -> tuple[list[Sample], dict[str, Photo]]:
    photos = {photo.image: photo for photo in unseen_photos(model, root)}
    if annotations:
        read = partial(read_annotations, annotations, root, skip_absent=True)
        read = partial(read, by_label=not target, note=cache(messages.note))
        annotated = read_for_target(read, target and f"class {target}", None)
        files = ((sample.image, annotated.photos[sample.image]) for sample in annotated)
        by_path = {photo.path: photo for photo in photos.values()}
        photos = {image: by_path[path] for image, path in files if path in by_path}
        samples = [sample for sample in annotated if sample.image in photos]
    else:
        samples = [Sample(image) for image in photos]
    if not target:
        # A label that the model does not know gives way to the photo's folder.
        for row, sample in enumerate(samples):
            if sample.subject not in model.detectors:
                samples[row] = sample._replace(subject=photos[sample.image].own_class or "")
        samples = [sample for sample in samples if sample.subject != model.background]
        if strangers := [s.image for s in samples if s.subject not in model.detectors]:
            raise InputError(
                f"Neither folder nor label gives a class of the model for {some(strangers)}. "
                "Choose one with --class."
            )
    if not samples:
        raise InputError(
            f"{root} has no held-out photo to show. Check --annotations, or give --class."
        )
    return samples, photos
