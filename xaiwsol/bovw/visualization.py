"""`bovw-visualize`: a model's heatmaps as runs, as pictures, and as a table of bias."""

from collections import defaultdict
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
from xaiwsol.auditing.audit import read_photos
from xaiwsol.auditing.findings import Finding, find
from xaiwsol.auditing.tally import PHOTO_SIDE
from xaiwsol.bovw import bias
from xaiwsol.bovw.explain import Evidence, explain
from xaiwsol.bovw.model import Model
from xaiwsol.bovw.photo_model import file_hash
from xaiwsol.bovw.photos import Photo, Reader, load_model, unseen_photos
from xaiwsol.bovw.pictures import WordPatches, draw_evidence, draw_means
from xaiwsol.bovw.tables import bias_records, bias_tables
from xaiwsol.bovw.words import Words
from xaiwsol.data.annotations.reading import Annotations, read_annotations
from xaiwsol.data.classes import Classes
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.report.output import Output, check_format, complete
from xaiwsol.runs.compatibility import witnesses
from xaiwsol.runs.identity import Identity, classes_hash
from xaiwsol.runs.outputs import check_outputs
from xaiwsol.runs.photos import Album
from xaiwsol.runs.resume import Plan, Work, origin_of, start_runs
from xaiwsol.runs.store.heatmaps import Description
from xaiwsol.runs.store.parts import NO_CLASS, Entry
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.store.writer import PartWriter
from xaiwsol.runs.truth import annotations_of, read_for_target


@dataclass(frozen=True)
class _Seen:
    sample: Sample
    labels: Mapping[str, str]  # by classifier
    rankings: Mapping[str, list[int]]  # likewise the likeliest classes, for an unlabelled photo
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
    scales: bool = False,
    format: str = "table",
    output: PathName | None = None,
    overwrite: bool = False,
    workspace: PathName | None = None,
) -> Output:
    """Store a model's heatmaps as runs, draw them into `output`, and rank the classes by bias.

    One photo is only looked at, unless a `name` asks to keep its maps. Photos in no class's folder
    are explained for their likeliest class.

    >>> _ = xaiwsol.bovw.train("blotches", classifier="linear-svm", output="model.bovw")
    >>> bias = xaiwsol.bovw.visualize("model.bovw", "blotches", output="pictures")
    >>> len(ws["model/linear-svm"])
    6
    """
    file, root, folder = existing(model, "file"), existing(images), arguments.path(output)
    truth = annotations_of(annotations, labels, split, mask_values)
    stores, format = Stores(workspace), check_format(format)
    if scales and not folder:
        raise UsageError("--scales is for the pictures. Add -o.")
    if folder:
        read = root, truth.mask_folder if truth else None
        check_outputs(stores, [folder, folder / "photos", folder / "words"], (), read, True)
    loaded = load_model(file, class_)
    classifiers, reader = loaded.classifiers(names(classifier)), Reader(loaded)
    samples, photos = _samples(loaded, root, truth, class_)
    work, is_labelled = [], bool(class_ or samples[0].subject)
    if name or root.is_dir():
        identity = Identity(
            weights=file_hash(file),
            target=f"class {class_}" if class_ else "label" if is_labelled else "predicted",
            photos=witnesses({image: photo.path for image, photo in photos.items()}),
        )
        origin = replace(origin_of(root, truth, [file]), model=file.name)
        runs = {f"{name or file.stem}/{c}": replace(identity, method=c) for c in classifiers}
        classes = None if is_labelled else Classes([[label] for label in loaded.detectors])
        runs = {
            n: replace(run, classes=classes_hash(classes) if classes else None)
            for n, run in runs.items()
        }
        plans = [Plan(Description(*run, origin, classes), 30_000) for run in runs.items()]
        work = start_runs(stores.heatmaps, plans, samples, lambda i: photos[i].checksum, overwrite)
        messages.note(f"The runs are {', '.join(runs)}.")
    tallies = _explain(reader, samples, photos, class_, classifiers, work, folder, scales)
    for kind in filter(tallies.get, tallies) if folder and root.is_dir() else ():
        draw_means(kind, tallies[kind], folder / f"mean-{kind}.png")
    findings = {kind: _audited(tallies[kind], photos, loaded) for kind in tallies}
    records = bias_records(tallies, findings)
    return complete(Output(records, bias_tables(records), format), reader.left_out())


def _explain(
    reader: Reader,
    samples: Sequence[Sample],
    photos: Mapping[str, Photo],
    target: str | None,
    classifiers: Sequence[str],
    work: Sequence[Work],
    output: Path | None,
    scales: bool,
) -> dict[str, dict[str, bias.Tally]]:
    """Store the maps of the `work`, draw all, and return each classifier's tally of each class."""
    model, lacking = reader.model, {item.sample.key: item.runs for item in work}
    classes = list(model.detectors)

    def see(sample: Sample, picture: Image.Image, words: Words) -> _Seen:
        rankings, labels = {}, dict.fromkeys(classifiers, target or sample.subject)
        for name in () if target or sample.subject else classifiers:
            rankings[name] = np.argsort(-model.confidences(name, words.counts()[None])[0])[
                :5
            ].tolist()
            labels[name] = classes[rankings[name][0]]
        detectors = {name: model.detectors[labels[name]][name] for name in classifiers}
        evidence = {name: explain(words, detectors[name]) for name in classifiers}
        if output:
            by_scale = {
                side: {name: explain(part, detectors[name], words) for name in classifiers}
                for side, part in (words.scales() if scales else ())
            }
            subject = f".{quote(sample.subject, safe='')}" if sample.image in shared else ""
            path = output / "photos" / f"{photos[sample.image].image}{subject}.png"
            draw_evidence(picture, labels, evidence, by_scale, path)
        return _Seen(sample, labels, rankings, picture, words, evidence)

    shared = {image for image, same in groupby(samples, lambda s: s.image) if len(list(same)) > 1}
    tallies: dict[str, dict[str, bias.Tally]] = {
        name: defaultdict(bias.Tally) for name in classifiers
    }
    ordered = [(photos[s.image], s) for s in sorted(samples, key=lambda sample: sample.subject)]
    with PartWriter(compress=True) as writer:
        for _, group in groupby(reader.map(see, ordered), lambda seen: seen.sample.subject):
            sheets = defaultdict(lambda: WordPatches(model.vocabulary.preset.words))  # type: ignore[var-annotated]
            for seen in group:
                sample = seen.sample
                for run in lacking.get(sample.key, ()):
                    top5 = seen.rankings.get(name := str(run.identity.method), [])
                    entry = Entry(
                        sample.key, photos[sample.image].checksum, [*top5, NO_CLASS][0], top5
                    )
                    writer.add(entry, {run: seen.evidence[name].heatmap})
                for name, evidence in seen.evidence.items():
                    tallies[name][seen.labels[name]].add(sample, evidence)
                for label in set(seen.labels.values()) if output else ():
                    own = {n: e for n, e in seen.evidence.items() if seen.labels[n] == label}
                    sheets[label].add(np.asarray(seen.picture), seen.words, own)
            for label, sheet in sheets.items() if output else ():
                sheet.draw(label, Path(str(output), "words", f"{quote(label, safe=' ')}.png"))
    return {name: dict(sorted(by_class.items())) for name, by_class in tallies.items()}


def _audited(
    tallies: Mapping[str, bias.Tally], photos: Mapping[str, Photo], model: Model
) -> list[Finding]:
    """As `audit` would find for the run."""
    album = Album(None, PHOTO_SIDE)
    by_class = {label: tally.audited for label, tally in tallies.items()}
    read_photos(by_class, lambda s: album.read(photos[s.image].path, model.vocabulary.preset.tones))
    return find(by_class)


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
        strangers = [s.image for s in samples if s.subject not in model.detectors]
        if 0 < len(strangers) < len(samples) or (strangers and annotations):
            raise InputError(
                f"Neither folder nor label gives a class of the model for {some(strangers)}. "
                "Choose one with --class, or give unlabelled photos alone."
            )
    if not samples:
        raise InputError(
            f"{root} has no held-out photo to show. Check --annotations, or give --class."
        )
    return samples, photos
