"""`attribute --check`: both checks on a run's first samples, kept with the run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from xaiwsol import messages
from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.checks import Deletion, randomized, similarity, takes_sigmoid
from xaiwsol.attribution.methods import Cell
from xaiwsol.data.samples import Key
from xaiwsol.errors import InputError
from xaiwsol.models.classifier import Preprocessing
from xaiwsol.runs.store.heatmaps import Run
from xaiwsol.threads import batched


def check_runs(
    runs: Mapping[Cell, Run],
    maker: MapMaker,
    preprocessing: Preprocessing,
    photos: Mapping[Key, Path],
) -> None:
    terms: dict[str, object] = {"images": len(photos)}
    if takes_sigmoid(maker):
        terms["probability"] = "sigmoid"  # a stored check that does not say so used a softmax
    cells = [c for c, run in runs.items() if not terms.items() <= (run.origin.checks or {}).items()]
    if not cells:
        return
    indexes = {cell: runs[cell].index() for cell in cells}
    stored = {cell: dict(indexes[cell].maps({key: key for key in photos})) for cell in cells}
    if any(len(maps) < len(photos) for maps in stored.values()):
        raise InputError("--check needs every node's maps. Merge their workspaces, and repeat it.")

    def prepare(batch: Sequence[Key]) -> tuple[Tensor, list[int]]:
        pixels = [preprocessing.pixels(preprocessing.load(photos[key])) for key in batch]
        targets = [indexes[cells[0]].entries[key].target for key in batch]
        return preprocessing.batch(pixels, maker.image.device), targets

    alike: dict[Cell, list[float]] = {cell: [] for cell in cells}
    shuffled = MapMaker(randomized(maker.module), maker.image, cells, maker.readout)
    with messages.progress("Randomising the weights", len(photos)) as advance:
        for batch, made in shuffled.explain(batched(photos, maker.batch_size(cells)), prepare):
            for cell, maps in made.maps.items():
                alike[cell] += map(similarity, (stored[cell][key] for key in batch), maps)
            advance(len(batch))

    deletion, remaining = Deletion(maker), []
    for number, key in enumerate(messages.tracked(photos, "Removing pixels", len(photos))):
        image, (target,) = prepare([key])
        by_maps = (deletion.by_map(image, stored[cell][key], target) for cell in cells)
        remaining.append([deletion.at_random(image, target, number), *by_maps])
    at_random, *by_map = np.mean(remaining, axis=0).tolist()
    for cell, left in zip(cells, by_map, strict=True):
        figures = {"similarity_when_randomised": float(np.mean(alike[cell])), "deletion": left}
        runs[cell].set_checks(terms | figures | {"random_deletion": at_random})
