"""`export-boxes`: a run's boxes in the photos' own pixels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from xaiwsol import messages
from xaiwsol.data import images
from xaiwsol.data.annotations.writing import Boxed, Files
from xaiwsol.data.ids import names_a_photo
from xaiwsol.data.samples import Box, Sample, Size
from xaiwsol.errors import InputError, some
from xaiwsol.evaluation.found import FoundBoxes
from xaiwsol.evaluation.metrics import choose_metrics
from xaiwsol.files import atomic
from xaiwsol.runs.held_out import HeldOut
from xaiwsol.runs.labels import Labels
from xaiwsol.runs.names import select
from xaiwsol.runs.outputs import check_outputs
from xaiwsol.runs.photos import lies_on_stored_pixels, photo_files
from xaiwsol.runs.scorer import Scorer, incomplete, with_scorer
from xaiwsol.runs.store.heatmaps import Run
from xaiwsol.runs.store.results import Result
from xaiwsol.runs.store.stores import Stores
from xaiwsol.threads import ordered_map

_UNNAMED = "object"
_SPECK = 0.001  # of the frame


def held_out_tau(
    stores: Stores, run: Run, patterns: Sequence[str], contours: str, delta: int
) -> float:
    """The best τ for that δ, of the run's counterpart among the patterns."""
    (metric,) = choose_metrics(["v1" if contours == "largest" else "v2"], delta)

    def job(scorer: Scorer) -> float:
        sources = [scorer.result(name) for name in select(patterns, scorer.names)]
        source = HeldOut(patterns, sources).source_for(
            Result(run.name, "", "", 0, run.identity, run.origin), metric
        )
        return metric.score(scorer.results.outcomes(source)).middle.tau

    return with_scorer(stores, False, job)


def boxes_of(
    run: Run, tau: float, contours: str, photos: Path | None, partial: bool
) -> list[Boxed]:
    """Each photo with its boxes, which are labelled with the class that their map explains."""
    planned, index, frame = run.samples(), run.index(), run.identity.framing
    samples = [sample for sample in planned if sample.key in index.entries]
    if len(samples) < len(planned) and not (partial and samples):
        raise incomplete(run.name, len(samples), len(planned), index.damaged)
    labels, files = Labels(run, samples), _files(run, samples, photos)

    def find(item: tuple[Sample, np.ndarray]) -> tuple[Sample, Size, list[Box]]:
        sample, raw = item
        found: Any = FoundBoxes(frame.heatmap(raw)).at(tau, contours) if np.ptp(raw * 1.0) else []
        framed = (
            found if contours == "largest" else _objects(np.reshape(found, (-1, 4)), frame.size)
        )
        header = images.header(files[sample.image]) if files else None
        size = header.size if header else sample.size or (0, 0)
        if header and lies_on_stored_pixels(run, sample, files[sample.image]):
            stored = size[::-1]
            return (
                sample,
                size,
                [header.turn.box(_scaled(b, stored, frame.size), stored) for b in framed],
            )
        return sample, size, [_scaled(box, size, frame.size) for box in framed]

    boxed = {sample.image: Boxed(sample.image, (0, 0), []) for sample in samples}
    maps = index.maps({sample.key: sample for sample in samples})
    for sample, size, boxes in messages.tracked(ordered_map(find, maps), "Boxing", len(samples)):
        entry = index.entries[sample.key]
        label = labels.explained(sample, entry) or labels.name(sample.label) or _UNNAMED
        objects = [*boxed[sample.image].objects, *((label, box) for box in boxes)]
        name = _file_name(sample.image, files.get(sample.image))
        boxed[sample.image] = Boxed(name, size, sorted(objects, key=lambda pair: pair[0]))
    if empty := [image for image, item in boxed.items() if not item.objects]:
        messages.note(f"No box for {some(empty)}: the map is constant, or has nothing above τ.")
    return list(boxed.values())


def _files(run: Run, samples: list[Sample], photos: Path | None) -> dict[str, Path]:
    """Without any photos, the annotations' sizes serve."""
    try:
        return photo_files(run, samples, photos)
    except InputError:
        is_gone = not photos and not (run.origin.images and Path(run.origin.images).exists())
        if not (is_gone and all(sample.size for sample in samples)):
            raise
    messages.note("The photos are not at hand, so the boxes refer to the annotations' sizes.")
    return {}


def _file_name(image: str, file: Path | None) -> str:
    """An id may lack its extension, which a detector's loader needs."""
    return image if not file or names_a_photo(image) else f"{image}{file.suffix}"


def _objects(boxes: np.ndarray, side: int) -> list[np.ndarray]:
    """Without specks, and without holes and islands, which lie inside a larger box."""
    is_large = (boxes[:, 2:] - boxes[:, :2]).prod(1) >= _SPECK * side**2
    boxes = boxes[is_large | (np.arange(len(boxes)) == 0)]
    inward = boxes * [1, 1, -1, -1]
    kept: list[int] = []
    for row in range(len(boxes)):
        if not (inward[row] >= inward[kept]).all(1).any():
            kept.append(row)
    return list(boxes[kept])


def _scaled(box: np.ndarray, size: Size, side: int) -> Box:
    """Rounded up, so that it comes back into the frame as it was. One at the edge reaches it."""
    corners = (
        np.array([*box[:2], *np.where(box[2:] == side - 1, side, box[2:])]) * (size * 2) / side
    )
    x0, y0, x1, y1 = np.minimum(np.ceil(100 * corners * (1 + 1e-9)) / 100, size * 2).tolist()
    return x0, y0, x1, y1


def write_boxes(stores: Stores, files: Files, output: Path, overwrite: bool) -> None:
    """A repeat may write the same again. Any other file needs `overwrite`."""
    taken = [p for p, text in files.items() if p.is_file() and p.read_bytes() != text.encode()]
    if output not in files:
        check_outputs(stores, {output, *(path.parent for path in files)}, are_folders=True)
    check_outputs(stores, [p for p in files if p in taken or p == output], are_annotations=True)
    if taken and not overwrite:
        raise InputError(f"{taken[0]} exists. Choose another place, or add --overwrite.")
    for path, text in files.items():
        with atomic(path, sync=path == output) as temporary:
            temporary.write_bytes(text.encode())
