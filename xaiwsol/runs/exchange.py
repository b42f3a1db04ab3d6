"""`import-heatmaps` and `export-heatmaps`: folders of `<image id>.npy`, as for wsolevaluation."""

import io
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import numpy as np

from xaiwsol import __version__, messages
from xaiwsol.data import heatmaps, images
from xaiwsol.data.annotations.reading import Annotations, read_annotations
from xaiwsol.data.predictions import read_predictions
from xaiwsol.errors import InputError
from xaiwsol.evaluation.frame import Frame, choose_frame
from xaiwsol.files import atomic, check_space
from xaiwsol.memory import keep_freed_memory
from xaiwsol.runs.compatibility import spot_check
from xaiwsol.runs.identity import Identity, Origin, classes_hash
from xaiwsol.runs.names import check_name, select_one
from xaiwsol.runs.outputs import annotation_files, check_outputs, recorded
from xaiwsol.runs.resume import Plan, dataset_name, note_truth, start_runs
from xaiwsol.runs.scorer import incomplete
from xaiwsol.runs.store.heatmaps import Description
from xaiwsol.runs.store.parts import Entry
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.store.writer import PartWriter
from xaiwsol.threads import ordered_map


def import_heatmaps(
    workspace: Stores,
    maps: Path,
    annotations: Annotations,
    name: str,
    photos: Path | None,
    predictions: Path | None,
    normalize: str,
    side: int,
    overwrite: bool,
) -> None:
    check_name(name)
    keep_freed_memory()
    samples = read_annotations(annotations, photos, frame=side, upright=False, note=messages.note)
    note_truth(samples, side)
    sources = heatmaps.find_heatmaps(maps, [sample.image for sample in samples])
    classes, guesses = read_predictions(predictions, samples) if predictions else (None, {})

    def load(image: str) -> tuple[int, np.ndarray]:
        content = sources[image].read()
        return images.checksum(content), heatmaps.decode(content, sources[image].name)

    def inspect(image: str) -> tuple[int, float | None, int]:
        checksum, heatmap = load(image)
        return checksum, Frame(side).peak_as_given(heatmap), heatmap.nbytes

    # Every map is read once before any is stored, so that a bad one changes nothing.
    checksums, peaks, size = {}, {}, 0
    with messages.progress("Checking", len(sources)) as advance:
        for image, (checksum, peak, length) in zip(
            sources, ordered_map(inspect, sources), strict=True
        ):
            peaks[sources[image].name] = peak
            checksums[image] = checksum
            size += length
            advance(1)
    frame = choose_frame(side, normalize, peaks)
    as_given = frame.normalize == "none"
    messages.note(f"The maps are scored {'as they are' if as_given else 'resized and normalised'}.")

    origin = Origin(
        __version__,
        dataset_name(photos, annotations),
        images=str(photos.resolve()) if photos else None,
        maps=str(maps.resolve()),
        inputs=recorded([*annotation_files(annotations), predictions]),
    )
    identity = Identity(
        frame.size,
        frame.normalize,
        imported=True,
        photos={image: checksums[image] for image in spot_check(checksums)},
    )
    if classes:
        checksum = images.checksum(repr((classes.names, sorted(guesses.items()))).encode())
        identity = replace(identity, classes=classes_hash(classes), predictions=checksum)
    plan = Plan(Description(name, identity, origin, classes), size // len(sources))
    work = start_runs(workspace.heatmaps, [plan], samples, checksums.__getitem__, overwrite)
    with PartWriter() as writer, messages.progress("Storing", len(work)) as advance:
        loaded = ordered_map(load, (item.sample.image for item in work))
        for item, (checksum, heatmap) in zip(work, loaded, strict=True):
            image = item.sample.image
            if checksum != checksums[image]:
                raise InputError(f"{sources[image].name} changed during the import. Repeat it.")
            entry = Entry(item.sample.key, checksum, top5=guesses.get(image, ()))
            writer.add(entry, {item.runs[0]: heatmap})
            advance(1)


def export_heatmaps(
    workspace: Stores,
    pattern: str,
    folder: Path,
    partial: bool = False,
    overwrite: bool = False,
) -> int:
    if not (names := workspace.heatmaps.names()):
        raise workspace.empty()
    run = workspace.heatmaps.run(select_one(pattern, names))
    samples, index, frame = run.samples(), run.index(), run.identity.framing
    repeats = Counter(sample.image for sample in samples)
    paths = {}
    for sample in samples:
        if sample.key in index.entries:
            if PurePosixPath(sample.image).is_absolute() or ".." in sample.image.split("/"):
                raise InputError(f"The image id {sample.image} points outside {folder}.")
            subject = f".{quote(sample.subject, safe='')}" if repeats[sample.image] > 1 else ""
            paths[sample.key] = folder / f"{sample.image}{subject}.npy"
    if len(paths) < len(samples) and not partial:
        raise incomplete(run.name, len(paths), len(samples), index.damaged)
    taken = list(filter(os.path.lexists, paths.values()))
    check_outputs(workspace, [*{folder, *(path.parent for path in paths.values())}, *taken])
    if taken and not overwrite:
        raise InputError(
            f"{taken[0]} exists. Choose another folder, or replace it with --overwrite."
        )
    check_space(folder, 8 * frame.size**2 * len(paths))

    def write(item: tuple[Path, np.ndarray]) -> None:
        path, heatmap = item
        np.save(content := io.BytesIO(), frame.heatmap(heatmap))  # NumPy hides why a write fails
        with atomic(path, sync=False) as temporary:
            temporary.write_bytes(content.getbuffer())

    with messages.progress("Exporting", len(paths)) as advance:
        for _ in ordered_map(write, index.maps(paths)):
            advance(1)
    return len(paths)
