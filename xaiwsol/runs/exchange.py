"""`import-heatmaps` and `export-heatmaps`: folders of `<image id>.npy`, as for wsolevaluation."""

import io
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import numpy as np

from xaiwsol import messages
from xaiwsol.data import heatmaps, images
from xaiwsol.data.annotations.reading import Annotations, read_annotations
from xaiwsol.data.predictions import read_predictions
from xaiwsol.errors import InputError
from xaiwsol.evaluation.frame import Frame, choose_frame
from xaiwsol.files import atomic, check_space
from xaiwsol.runs.compatibility import spot_check
from xaiwsol.runs.identity import Identity, classes_hash
from xaiwsol.runs.names import check_name
from xaiwsol.runs.outputs import check_outputs
from xaiwsol.runs.resume import Plan, note_truth, origin_of, start_runs
from xaiwsol.runs.scorer import incomplete
from xaiwsol.runs.store.heatmaps import Description, HeatmapStore, Run
from xaiwsol.runs.store.parts import Entry
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.store.writer import PartWriter
from xaiwsol.threads import ordered_map


def import_heatmaps(
    store: HeatmapStore,
    name: str,
    annotations: Annotations,
    maps: Path,
    photos: Path | None,
    predictions: Path | None,
    side: int,
    normalize: str,
    overwrite: bool,
) -> None:
    check_name(name)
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
    inspected = messages.tracked(ordered_map(inspect, sources), "Checking", len(sources))
    for image, (checksum, peak, length) in zip(sources, inspected, strict=True):
        checksums[image], peaks[sources[image].name] = checksum, peak
        size += length
    frame = choose_frame(side, normalize, peaks)
    as_given = frame.normalize == "none"
    messages.note(f"The maps are scored {'as they are' if as_given else 'resized and normalised'}.")

    origin = replace(origin_of(photos, annotations, [predictions]), maps=str(maps.resolve()))
    witnesses = {image: checksums[image] for image in spot_check(checksums)}
    identity = Identity(frame.size, frame.normalize, imported=True, photos=witnesses)
    if classes:
        checksum = images.checksum(repr((classes.names, sorted(guesses.items()))).encode())
        identity = replace(identity, classes=classes_hash(classes), predictions=checksum)
    plan = Plan(Description(name, identity, origin, classes), size // len(sources))
    work = start_runs(store, [plan], samples, checksums.__getitem__, overwrite)
    with PartWriter() as writer, messages.progress("Storing", len(work)) as advance:
        loaded = ordered_map(load, (item.sample.image for item in work))
        for item, (checksum, heatmap) in zip(work, loaded, strict=True):
            image = item.sample.image
            if checksum != checksums[image]:
                raise InputError(f"{sources[image].name} changed during the import. Repeat it.")
            entry = Entry(item.sample.key, checksum, top5=guesses.get(image, ()))
            writer.add(entry, {item.runs[0]: heatmap})
            advance(1)


def export_heatmaps(stores: Stores, run: Run, folder: Path, partial: bool, overwrite: bool) -> None:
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
    check_outputs(stores, {folder, *(path.parent for path in paths.values())}, are_folders=True)
    check_outputs(stores, taken)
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

    for _ in messages.tracked(ordered_map(write, index.maps(paths)), "Exporting", len(paths)):
        pass
    messages.note(f"Wrote {len(paths):,} heatmaps to {folder}.")
