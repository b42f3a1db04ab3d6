"""Loading the model that makes a run's maps, and finding it again to judge them."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.methods import Cell, choose_cells, find_method
from xaiwsol.attribution.probing import probabilities_of
from xaiwsol.auditing.covering import PhotoModel
from xaiwsol.errors import InputError, some
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.classifier import Classifier, Preprocessing
from xaiwsol.models.loading import load_classifier
from xaiwsol.nbdt.inference import TreeHead
from xaiwsol.nbdt.trees import load_tree
from xaiwsol.plugins import LIVE
from xaiwsol.runs.identity import COMPUTING, Identity
from xaiwsol.runs.model_maps import cell_identity, model_identity
from xaiwsol.runs.probing import RunModel
from xaiwsol.runs.recorded import recorded_choice, recorded_method
from xaiwsol.runs.store.heatmaps import Run


def load_maker(
    classifier: Classifier, cells: Sequence[Cell], tree: Path | None, device: torch.device
) -> tuple[MapMaker, str | None]:
    """With the hash of the tree, if there is one."""
    hierarchy = load_tree(tree, classifier) if tree else None
    readout = TreeHead(hierarchy).to(device) if hierarchy else None
    blank = classifier.preprocessing.blank().to(device)
    maker = MapMaker(classifier.module.to(device), blank, cells, readout)
    return maker, hierarchy.digest() if hierarchy else None


def photo_model(model: RunModel) -> PhotoModel:
    preprocessing = model.classifier.preprocessing

    def load(path: Path) -> Image.Image:
        return preprocessing.load(path).resize(preprocessing.size[::-1], Image.Resampling.BILINEAR)

    def probabilities(photos: Iterable[Image.Image]) -> np.ndarray:
        inputs = map(preprocessing.input, photos)
        return np.stack(list(probabilities_of(model.maker, inputs, None)))

    return PhotoModel(model.classifier.classes, load, probabilities)


class ModelFinder:
    """`named` is the user's --model. `live` has what made each run in this process."""

    def __init__(
        self,
        named: ModelChoice | None,
        live: Mapping[str, tuple[ModelChoice, Sequence[Any]]],
        device: torch.device,
    ) -> None:
        self._named, self._live, self._device = named, live, device
        self._load = cache(self._loaded)

    def models(self, runs: Sequence[tuple[Run, bool]]) -> list[RunModel]:
        """Each run's, with its cell if that is asked for."""
        is_named_needed = any(not run.identity.weights for run, _ in runs)
        models = []
        for run, with_method in runs:
            model = self._model_of(run, is_named_needed)
            models.append(model._replace(cell=self._cell_of(run, model)) if with_method else model)
        return models

    def _loaded(self, choice: ModelChoice, tree: Path | None) -> tuple[RunModel, Identity]:
        classifier = load_classifier(choice)
        maker, digest = load_maker(classifier, [], tree, self._device)
        identity = model_identity(classifier, maker, Identity(), digest)
        key = hashlib.sha256(repr([getattr(identity, n) for n in COMPUTING]).encode()).hexdigest()
        return RunModel(classifier, maker, key[:24], None), identity

    def _model_of(self, run: Run, is_named_for_others: bool) -> RunModel:
        if not run.identity.weights:
            return self._load(self._named, None)[0]
        if self._named:
            try:
                return self._checked(run, self._named)
            except InputError:
                if not is_named_for_others:
                    raise
        is_live = run.name in self._live and str(run.origin.model_spec).startswith(LIVE)
        return self._checked(run, self._live[run.name][0] if is_live else recorded_choice(run))

    def _checked(self, run: Run, choice: ModelChoice) -> RunModel:
        """What the user does not say of the photos is as it was for the run."""
        used = Preprocessing.from_record(run.identity.preprocessing or {})
        stated: dict[str, Any] = {
            "input_size": used.size,
            "mean": used.mean,
            "std": used.std,
            "tones": used.tones,
        }
        choice = replace(choice, **{k: getattr(choice, k) or v for k, v in stated.items()})
        tree = Path(run.origin.tree_file) if run.identity.tree and run.origin.tree_file else None
        if run.identity.tree and not (tree and tree.exists()):
            tree = self._load(choice, None)[0].classifier.tree
        model, identity = self._load(choice, tree)
        if differing := identity.computes_otherwise(run.identity):
            raise InputError(
                f"{model.classifier.name} is not the model that made {run.name}: it differs in its "
                f"{some(differing)}. Name that one with --model and --weights."
            )
        return model

    def _cell_of(self, run: Run, model: RunModel) -> Cell:
        name, layer = run.identity.method, run.identity.layer
        functions = filter(callable, self._live[run.name][1] if run.name in self._live else ())
        specs: list[Any] = [f for f in functions if find_method(f)[0] == name] or [
            recorded_method(run)
        ]
        settings = {key: [value] for key, value in (run.identity.parameters or {}).items()}
        (cell,) = choose_cells(specs, [layer] if layer else [], settings)
        now = cell_identity(model.maker.with_cells([cell]), cell, run.identity)
        if differing := now.differences(run.identity):
            raise InputError(
                f"{name} has changed since it made {run.name} ({some(differing)}). Make the run "
                "again, with --overwrite."
            )
        return cell
