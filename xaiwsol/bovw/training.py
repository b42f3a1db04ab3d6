"""`bovw-train`: class folders in, a model and its average precisions out."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from PIL import Image
from threadpoolctl import threadpool_limits

from xaiwsol import arguments, messages
from xaiwsol.arguments import PathName, Several, existing, names, one_of, whole
from xaiwsol.bovw.fitting import FOLDS, fit_class
from xaiwsol.bovw.model import Model, Scale, content_hash
from xaiwsol.bovw.precision import average_precision
from xaiwsol.bovw.presets import CLASSIFIERS, PRESETS, Preset
from xaiwsol.bovw.progress import Progress
from xaiwsol.bovw.tables import precision_table
from xaiwsol.bovw.words import Vocabulary, check_size, descriptors, histograms, working_copy
from xaiwsol.data.folders import class_folders
from xaiwsol.data.images import header, load
from xaiwsol.errors import InputError, some, unknown
from xaiwsol.files import check_space
from xaiwsol.report.output import Output, check_format
from xaiwsol.runs.outputs import check_outputs
from xaiwsol.runs.store.stores import Stores
from xaiwsol.threads import cores, end_with, ordered_map

SAVE_SECONDS = 20
_VOCABULARY_PHOTOS, _PHOTOS_IN_A_FILE = 600, 500
_SAMPLED_DESCRIPTORS = 100_000
_MOST_EXAMPLES = 2_500  # on each side of one classifier: an SVM's kernel matrix must fit
_MOST_PROCESSES = 6  # each holds its own copy of scikit-learn


def train(
    images: PathName,
    *,
    output: PathName,
    background: str | None = None,
    preset: str = "paper",
    classifier: Several = (),
    tones: Several = None,
    seed: int = 0,
    format: str = "table",
    overwrite: bool = False,
    workspace: PathName | None = None,
) -> Output:
    """Train on half of each class folder, and give the average precisions on the other half.

    >>> trained = xaiwsol.bovw.train("blotches", classifier="linear-svm", output="model.bovw")
    >>> sorted(trained.records()[0]["classes"])
    ['dark', 'light']
    """
    root, file, format = existing(images, "folder"), Path(output), check_format(format)
    check_outputs(Stores(workspace), [file], photos=[root])
    features = replace(PRESETS[one_of("preset", preset, PRESETS)], tones=arguments.tones(tones))
    kinds = [one_of("classifier", name, CLASSIFIERS) for name in names(classifier)]
    folders, seed = class_folders(root), whole("--seed", seed, 0)
    background = _background(background, folders)
    model, records = _fit(
        folders, background, features, kinds or features.classifiers, seed, file, overwrite
    )
    return Output(records, [precision_table(model, records)], format)


def _fit(
    folders: Mapping[str, Mapping[str, Path]],
    background: str | None,
    preset: Preset,
    classifiers: Sequence[str],
    seed: int,
    output: Path,
    overwrite: bool,
) -> tuple[Model, list[dict[str, Any]]]:
    paths = {image: path for photos in folders.values() for image, path in photos.items()}
    ids, files = np.array(list(paths)), list(paths.values())
    labels = np.repeat(list(folders), [len(photos) for photos in folders.values()])
    hashes, sides = map(np.array, zip(*(_inspect(path, preset) for path in files), strict=True))
    training, testing = _split(labels, hashes, seed)
    trained_on, held_out = (
        dict(zip(ids[half].tolist(), hashes[half].tolist(), strict=True))
        for half in (training, testing)
    )
    # Its own model is no obstacle, so that a script which was killed later can be repeated.
    identity = _Identity(preset, background, list(classifiers), seed, trained_on, held_out)
    if output.is_file() and not overwrite and (cause := _conflict(output, identity)):
        raise InputError(
            f"{output} exists, and is not this training's model: {cause}. Choose another file, or "
            "replace it with --overwrite."
        )
    check_space(output.parent, 1)

    progress, random = (
        Progress(output, (identity, hashes.tolist(), labels.tolist())),
        np.random.default_rng(seed),
    )
    if progress.has_begun:
        messages.note("Going on with what an earlier command has finished.")
    chosen = [
        files[row] for row in random.permutation(np.flatnonzero(training))[:_VOCABULARY_PHOTOS]
    ]

    def centers() -> np.ndarray:
        return Vocabulary.learn(_sample(chosen, preset, seed), preset, seed).centers

    with threadpool_limits(1):
        vocabulary = Vocabulary(progress.array("words", centers), preset)
        counts = _word_counts(files, vocabulary, progress)

    def examples(label: str, half: np.ndarray) -> list[np.ndarray]:
        against = labels == background if background else labels != label
        return [np.flatnonzero(half & side) for side in (labels == label, against)]

    classes = [label for label in folders if label != background]
    detectors = dict(begun.detectors) if (begun := progress.model()) else {}
    scale = Scale.of(sides[training], labels[training])
    model = Model(vocabulary, background, detectors, seed, trained_on, held_out, scale)
    left = classes[len(detectors) :]

    def tasks() -> Iterator[Any]:
        for label in classes:  # finished classes draw too, so that the others get the same photos
            sides = (
                random.permutation(side)[:_MOST_EXAMPLES] for side in examples(label, training)
            )
            rows = np.concatenate(list(map(np.sort, sides)))
            if label in left:
                problem = counts[rows], labels[rows] == label, classifiers, preset.root, seed
                yield delayed(fit_class)(*problem)

    # Forests are fitted in Python, so only processes run them side by side.
    pool = Parallel(
        min(cores(), _MOST_PROCESSES, len(left) // 4 + 1),
        return_as="generator",
        max_nbytes=None,
        initializer=end_with,
        initargs=(os.getpid(),),
    )
    saved, fitted = time.monotonic(), messages.tracked(pool(tasks()), "Fitting", len(left))
    for label, of_class in zip(left, fitted, strict=True):
        detectors[label] = of_class
        if time.monotonic() - saved > SAVE_SECONDS:
            progress.keep(model)
            saved = time.monotonic()

    precisions: dict[str, dict[str, float]] = {name: {} for name in classifiers}
    for label in classes:
        rows = np.concatenate(examples(label, testing))
        pieces = np.array_split(rows, -(-len(rows) // 500))
        for name, detector in detectors[label].items():
            scores = np.hstack([detector.classifier.scores(histograms(counts[p])) for p in pieces])
            precisions[name][label] = average_precision(labels[rows] == label, scores)
    model.save(output)
    progress.clear()
    return model, [
        {
            "classifier": name,
            "map": fmean(by_class.values()),
            "validation_map": fmean(d[name].validation_precision for d in detectors.values()),
            "classes": by_class,
        }
        for name, by_class in precisions.items()
    ]


class _Identity(NamedTuple):
    """All that decides a model."""

    preset: Preset
    background: str | None
    classifiers: list[str]
    seed: int
    training_photos: Mapping[str, str]
    held_out_photos: Mapping[str, str]


def _conflict(path: Path, new: _Identity) -> str | None:
    try:
        model = Model.load(path)
    except InputError:
        return "it cannot be read as one"
    chosen = model.vocabulary.preset, model.background, model.classifiers(), model.seed
    old = _Identity(*chosen, model.training, model.held_out)
    differing = [name for name, a, b in zip(new._fields, old, new, strict=True) if a != b]
    return f"it has other settings ({some(differing, 6).replace('_', ' ')})" if differing else None


def _background(asked: str | None, folders: Mapping[str, Any]) -> str | None:
    if len(folders) < 2:
        raise InputError(
            f"There is only the class {some(list(folders))}. Add another, or a background."
        )
    if asked is None:
        named = [name for name in folders if name.lower() in ("background", "background_google")]
        return named[0] if named else None
    if asked not in folders:
        raise unknown("background class", asked, folders)
    return asked


def _inspect(path: Path, preset: Preset) -> tuple[str, int]:
    """A hash of the photo, and its longest side as it is described."""
    check_size(size := header(path)[0], preset, path)
    return content_hash(path.read_bytes()), min(max(size), preset.longest_side)


def _split(labels: np.ndarray, hashes: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A seeded half of each class trains. Copies of a training photo are not tested on."""
    random, training = np.random.default_rng(seed), np.zeros(len(labels), bool)
    classes = dict.fromkeys(labels.tolist())
    for label in classes:
        rows = random.permutation(np.flatnonzero(labels == label))
        training[rows[: len(rows) // 2]] = True
    if small := [label for label in classes if training[labels == label].sum() < FOLDS]:
        raise InputError(
            f"The class {some(small)} is too small to cross-validate. Give it {2 * FOLDS} photos "
            "or more."
        )
    testing = ~np.isin(hashes, hashes[training])
    if same := [label for label in classes if not testing[labels == label].any()]:
        raise InputError(
            f"The class {some(same)} has only copies of its training photos to test on. Add others."
        )
    return training, testing


def _working_copy(path: Path, preset: Preset) -> Image.Image:
    return working_copy(load(path, preset.tones), preset, path)


def _sample(files: Sequence[Path], preset: Preset, seed: int) -> np.ndarray:
    def some_descriptors(row: int) -> np.ndarray:
        _, described = descriptors(_working_copy(files[row], preset), preset)
        order = np.random.default_rng([seed, row]).permutation(len(described))
        return described[order[: _SAMPLED_DESCRIPTORS // len(files)]]

    return np.concatenate(list(ordered_map(some_descriptors, range(len(files)))))


def _word_counts(files: Sequence[Path], vocabulary: Vocabulary, progress: Progress) -> np.ndarray:
    def count(path: Path) -> np.ndarray:
        return vocabulary.read(_working_copy(path, vocabulary.preset)).counts()

    def count_all(paths: Sequence[Path]) -> np.ndarray:
        return np.stack(list(ordered_map(count, paths)))

    counts = np.empty((len(files), vocabulary.preset.histogram_length), np.uint16)
    with messages.progress("Describing", len(files)) as advance:
        for first in range(0, len(files), _PHOTOS_IN_A_FILE):
            paths = files[(rows := slice(first, first + _PHOTOS_IN_A_FILE))]
            counts[rows] = progress.array(f"counts{first}", partial(count_all, paths))
            advance(len(paths))
    return counts
