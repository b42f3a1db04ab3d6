"""`attribute --check`: both checks on a run's first samples, kept with the run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from xaiwsol import messages
from xaiwsol.attribution.batches import explain_all, fitting_batch_size
from xaiwsol.attribution.checks import Deletion, randomized, similarity, takes_sigmoid
from xaiwsol.attribution.methods import Cell
from xaiwsol.data.samples import Key, Sample
from xaiwsol.errors import InputError
from xaiwsol.runs.model_maps import Explainer
from xaiwsol.runs.store.heatmaps import HeatmapStore
from xaiwsol.threads import batched


def check_runs(
    store: HeatmapStore,
    explainer: Explainer,
    samples: Sequence[Sample],
    photos: Mapping[str, Path],
) -> None:
    module = explainer.classifier.module
    terms: dict[str, object] = {"images": len(samples)}
    if takes_sigmoid(module, explainer.blank, explainer.readout):
        terms["probability"] = "sigmoid"  # a stored check that does not say so used a softmax
    runs = {cell: store.run(name) for name, cell in explainer.cell_of.items()}
    runs = {
        c: run for c, run in runs.items() if not terms.items() <= run.description.checks.items()
    }
    if not runs:
        return
    cells = list(runs)
    indexes = {cell: run.index() for cell, run in runs.items()}
    entries, keys = indexes[cells[0]].entries, {sample.key: sample.key for sample in samples}
    stored = {cell: dict(index.maps(keys)) for cell, index in indexes.items()}
    if any(len(maps) < len(keys) for maps in stored.values()):
        raise InputError("--check needs every node's maps. Merge their workspaces, and repeat it.")

    def prepare(batch: Sequence[Key]) -> tuple[Any, list[int]]:
        preprocessing = explainer.classifier.preprocessing
        pixels = [preprocessing.pixels(preprocessing.load(photos[image])) for image, _ in batch]
        return explainer.as_input(pixels), [entries[key].target for key in batch]

    alike: dict[Cell, list[float]] = {cell: [] for cell in cells}
    batches = batched(keys, fitting_batch_size(module, explainer.blank, cells))
    with messages.progress("Randomising the weights", len(keys)) as advance:
        for batch, found in explain_all(
            randomized(module), cells, batches, prepare, explainer.readout
        ):
            for cell, maps in found.maps.items():
                alike[cell] += map(similarity, (stored[cell][key] for key in batch), maps)
            advance(len(batch))

    deletion, remaining = Deletion(module, explainer.blank, explainer.readout), []
    with messages.progress("Removing pixels", len(keys)) as advance:
        for number, key in enumerate(keys):
            image, (target,) = prepare([key])
            by_maps = (deletion.by_map(image, stored[cell][key], target) for cell in cells)
            remaining.append([deletion.at_random(image, target, number), *by_maps])
            advance(1)
    at_random, *by_map = np.mean(remaining, axis=0).tolist()
    for (cell, run), own in zip(runs.items(), by_map, strict=True):
        checks = terms | {
            "similarity_when_randomised": float(np.mean(alike[cell])),
            "deletion": own,
            "random_deletion": at_random,
        }
        run.set_checks(checks)
