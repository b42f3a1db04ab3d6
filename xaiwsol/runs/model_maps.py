"""The part of `attribute` that needs a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from xaiwsol import messages
from xaiwsol.attribution.batches import check_cells, explain_all, fitting_batch_size
from xaiwsol.attribution.digest import value_hashes
from xaiwsol.attribution.kinds import Procedure
from xaiwsol.attribution.methods import Cell, choose_cells
from xaiwsol.attribution.program import record
from xaiwsol.attribution.revisions import revision
from xaiwsol.data import images
from xaiwsol.data.samples import Sample
from xaiwsol.data.text import read_bytes
from xaiwsol.data.tones import UnknownRangeError
from xaiwsol.distributed import World
from xaiwsol.errors import InputError
from xaiwsol.jobs.request import Request
from xaiwsol.memory import keep_freed_memory
from xaiwsol.models.devices import choose_device
from xaiwsol.models.loading import load_classifier
from xaiwsol.nbdt import TreeHead
from xaiwsol.nbdt.trees import load_tree
from xaiwsol.runs.identity import Identity, Origin, classes_hash
from xaiwsol.runs.resume import Plan, Work
from xaiwsol.runs.store.heatmaps import Description
from xaiwsol.runs.store.parts import Entry
from xaiwsol.runs.store.writer import PartWriter
from xaiwsol.threads import batched, ordered_map


class _Photo(NamedTuple):
    work: Work
    checksum: int
    pixels: np.ndarray


class Explainer:
    def __init__(self, request: Request, samples: Sequence[Sample], world: World) -> None:
        self.cells = choose_cells(request.model_methods, request.layers)
        self.cell_of: dict[str, Cell] = {}  # by run
        self.device = choose_device(request.device, world)
        keep_freed_memory()
        self.classifier = classifier = load_classifier(request.model)
        named = request.target in ("predicted", "label")
        self.target = request.target if named else classifier.classes.index(request.target)
        self.subjects = {
            label: self._class_of(label)
            for label in sorted({s.subject for s in samples} - {""})
            if self.target == "label"
        }
        hierarchy = load_tree(request.tree, classifier) if request.tree else None
        self.readout = TreeHead(hierarchy).to(self.device) if hierarchy else None
        self._tree = hierarchy.digest() if hierarchy else None
        # On the CPU, so that it is the same on every node.
        self._program = record(classifier.module, classifier.preprocessing.blank())
        self._hashes = value_hashes(self._program, classifier.module)
        classifier.module.to(self.device)
        self.blank = classifier.preprocessing.blank().to(self.device)

    def __str__(self) -> str:
        model = self.classifier
        text = (
            f"{model.name}, {len(model.classes):,} classes, on {self.device}. Photos are "
            f"{model.preprocessing}."
        )
        assumed = " The model does not state these, so they are ImageNet's: check --mean and --std."
        return "\n".join([text + assumed * model.assumed_preprocessing, *model.notes])

    def _class_of(self, label: str) -> int:
        try:
            return self.classifier.classes.index(label)
        except InputError as error:
            raise InputError(
                f"A label does not fit {self.classifier.name}. {error} Map the labels with "
                "--labels, or name the model's classes with --classes."
            ) from None

    def plans(self, name: str, identity: Identity, origin: Origin) -> list[Plan]:
        model = self.classifier
        identity = replace(
            identity,
            network=self._hashes[self._program.output],
            weights=model.weights_hash(),
            preprocessing=model.preprocessing.record(),
            classes=classes_hash(model.classes),
            target=self.target,
            tree=self._tree,
        )
        target = model.classes.name(self.target) if isinstance(self.target, int) else None
        origin = replace(origin, model=model.name, target=target)
        plans = []
        for cell, layer in check_cells(model.module, self.blank, self.cells, messages.note).items():
            own = replace(identity, method=cell.name, revision=revision(cell, layer, self._program))
            if cell.layer:
                own = replace(own, layer=cell.layer, activation=self._hashes[layer.value])
            if isinstance(cell.method, Procedure):
                own = replace(own, code=cell.method.code, imports=cell.method.imports)
            description = Description(
                f"{name}/{cell}", own, replace(origin, module=layer.module), model.classes
            )
            self.cell_of[description.name] = cell
            plans.append(Plan(description, 4 * layer.positions))
        return plans

    def fill(
        self,
        work: Sequence[Work],
        photos: Mapping[str, Path],
        batch_size: int | None,
        writer: PartWriter,
    ) -> list[str]:
        """Make and store the maps. Return the images that could not be done."""
        module = self.classifier.module
        cells = [
            self.cell_of[run.name]
            for run in dict.fromkeys(run for item in work for run in item.runs)
        ]
        batch_size = batch_size or fitting_batch_size(module, self.blank, cells)
        failures = []

        def fail(image: str, cause: object) -> None:
            failures.append(image)
            messages.warn(str(cause))

        def readable() -> Iterator[_Photo]:
            loaded = ordered_map(lambda item: self._load(item, photos[item.sample.image]), work)
            for item, photo in zip(work, loaded, strict=True):
                if isinstance(photo, _Photo):
                    yield photo
                else:
                    fail(item.sample.image, photo)

        with messages.progress("Explaining", len(work)) as advance:
            for batch, explained in explain_all(
                module, cells, batched(readable(), batch_size), self._prepare, self.readout
            ):
                for row, (item, checksum, _) in enumerate(batch):
                    entry = Entry(
                        item.sample.key,
                        checksum,
                        explained.targets[row],
                        explained.top5[row].tolist(),
                    )
                    maps = {run: explained.maps[self.cell_of[run.name]][row] for run in item.runs}
                    if all(np.isfinite(heatmap).all() for heatmap in maps.values()):
                        # The originals would pin a lane's heap while they wait for their parts.
                        writer.add(entry, {run: heatmap.copy() for run, heatmap in maps.items()})
                    else:
                        fail(
                            item.sample.image,
                            f"The model gives NaN for {item.sample.image}. Check its weights.",
                        )
                advance(len(batch))
        return failures

    def _load(self, item: Work, path: Path) -> _Photo | Exception:
        preprocessing = self.classifier.preprocessing
        try:
            content = read_bytes(path)
            pixels = preprocessing.pixels(preprocessing.load(content, path))
        except UnknownRangeError:
            raise
        except (InputError, OSError) as error:
            return error
        return _Photo(item, images.checksum(content), pixels)

    def as_input(self, pixels: Sequence[np.ndarray]) -> torch.Tensor:
        return self.classifier.preprocessing.normalized(
            torch.from_numpy(np.stack(pixels)).to(self.device)
        )

    def _prepare(self, batch: Sequence[_Photo]) -> tuple[torch.Tensor, list[int] | None]:
        targets = None
        if self.target == "label":
            targets = [self.subjects[photo.work.sample.subject] for photo in batch]
        elif isinstance(self.target, int):
            targets = [self.target] * len(batch)
        return self.as_input([photo.pixels for photo in batch]), targets
