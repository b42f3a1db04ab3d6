"""`import-heatmaps` and `export-heatmaps`: folders of `<image id>.npy`, as for wsolevaluation."""

from collections import Counter
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import numpy as np

from xaiwsol import __version__
from xaiwsol.data import heatmaps, images
from xaiwsol.data.annotations import read_annotations
from xaiwsol.errors import InputError
from xaiwsol.files import atomic, check_space
from xaiwsol.jobs.filling import Plan, start_runs
from xaiwsol.jobs.monitor import Monitor
from xaiwsol.jobs.scoring import frame_of, incomplete
from xaiwsol.scoring.frame import FRAME, Frame, choose_frame
from xaiwsol.store.heatmaps import Description, PartWriter
from xaiwsol.store.names import check_name, select_one
from xaiwsol.store.parts import Entry
from xaiwsol.store.workspace import Workspace
from xaiwsol.threads import ordered_map


def import_heatmaps(
    workspace: Workspace,
    maps: Path,
    annotations: Path,
    name: str,
    monitor: Monitor,
    photos: Path | None = None,
    normalize: str = "auto",
    overwrite: bool = False,
) -> None:
    check_name(name)
    samples = read_annotations(annotations, photos)
    files = images.locate([sample.image for sample in samples], maps, ".npy")

    def load(image: str) -> tuple[int, np.ndarray]:
        content = files[image].read_bytes()
        return images.checksum(content), heatmaps.decode(content, files[image])

    # Every map is read once before any is stored, so that a bad one changes nothing.
    checksums, size = {}, 0
    ready: list[str] = []
    raw: list[str] = []
    with monitor.progress("Checking", len(files)) as advance:
        for image, (checksum, heatmap) in zip(files, ordered_map(load, files), strict=True):
            (ready if Frame().holds(heatmap) else raw).append(str(files[image]))
            checksums[image] = checksum
            size += heatmap.nbytes
            advance(1)
    frame = choose_frame(FRAME, normalize, ready, raw)
    monitor.note(
        "The maps are scored as they are."
        if frame.normalize == "none"
        else "The maps are resized and min-max normalised to be scored."
    )

    origin = {"maps": str(maps.resolve()), "xaiwsol": __version__}
    if photos:
        origin["images"] = str(photos.resolve())
    settings = {"frame": frame.size, "normalize": frame.normalize, "imported": True}
    plan = Plan(Description(name, settings, origin), size // len(files))
    work = start_runs(
        workspace.heatmaps, [plan], samples, checksums.__getitem__, monitor, overwrite
    )
    with PartWriter() as writer, monitor.progress("Storing", len(work)) as advance:
        loaded = ordered_map(load, (item.sample.image for item in work))
        for item, (checksum, heatmap) in zip(work, loaded, strict=True):
            if checksum != checksums[item.sample.image]:
                raise InputError(
                    f"{files[item.sample.image]} changed during the import. Repeat it."
                )
            writer.add(item.runs[0], Entry(item.sample.key, checksum), heatmap)
            advance(1)


def export_heatmaps(
    workspace: Workspace,
    pattern: str,
    folder: Path,
    monitor: Monitor,
    partial: bool = False,
    overwrite: bool = False,
) -> int:
    if not (names := workspace.heatmaps.names()):
        raise workspace.empty()
    run = workspace.heatmaps.run(select_one(pattern, names))
    samples, index, frame = run.samples(), run.index(), frame_of(run.description.settings)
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
    if not overwrite and (taken := next(filter(Path.exists, paths.values()), None)):
        raise InputError(f"{taken} exists. Choose another folder, or replace it with --overwrite.")
    check_space(folder, 8 * frame.size**2 * len(paths))

    def write(item: tuple[Path, np.ndarray]) -> None:
        path, heatmap = item
        with atomic(path, sync=False) as temporary:
            np.save(temporary, frame.heatmap(heatmap))

    with monitor.progress("Exporting", len(paths)) as advance:
        for _ in ordered_map(write, index.maps(paths)):
            advance(1)
    return len(paths)
