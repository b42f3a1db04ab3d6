"""A BoVW model as the audit uses it."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from xaiwsol.auditing.covering import PhotoModel
from xaiwsol.bovw.model import Model
from xaiwsol.data.classes import Classes
from xaiwsol.errors import InputError
from xaiwsol.runs.store.heatmaps import Run
from xaiwsol.threads import ordered_map


def file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def bovw_model_of(run: Run, given: Path | None) -> PhotoModel:
    """The run's own, which is known by its content."""
    recorded = (
        path for path in map(Path, run.origin.inputs or ()) if path.name == run.origin.model
    )
    files = (path for path in ([given] if given else recorded) if path.is_file())
    if not (
        file := next((path for path in files if file_hash(path) == run.identity.weights), None)
    ):
        raise InputError(f"{run.name} was made by {run.origin.model}. Name that file with --model.")
    model = Model.load(file)

    def probabilities(photos: Iterable[Image.Image]) -> np.ndarray:
        with threadpool_limits(1):
            counts = list(ordered_map(lambda photo: model.vocabulary.read(photo).counts(), photos))
        return model.confidences(str(run.identity.method), np.stack(counts))

    classes = Classes([[name] for name in model.detectors])
    return PhotoModel(
        classes, lambda path: model.working_copy(path.read_bytes(), path), probabilities
    )
