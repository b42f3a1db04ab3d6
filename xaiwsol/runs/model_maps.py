"""The part of making runs that needs a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from xaiwsol import messages
from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.kinds import Procedure
from xaiwsol.attribution.methods import Cell
from xaiwsol.attribution.revisions import revision
from xaiwsol.data import images
from xaiwsol.data.samples import Sample
from xaiwsol.data.text import read_bytes
from xaiwsol.data.tones import UnknownRangeError
from xaiwsol.errors import InputError
from xaiwsol.memory import trimming
from xaiwsol.models.classifier import Classifier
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


def model_identity(
    model: Classifier, maker: MapMaker, known: Identity, tree: str | None
) -> Identity:
    return replace(
        known,
        network=maker.hashes[maker.program.output],
        weights=model.weights_hash(),
        preprocessing=model.preprocessing.record(),
        classes=classes_hash(model.classes),
        tree=tree,
    )


def cell_identity(maker: MapMaker, cell: Cell, known: Identity) -> Identity:
    layer = maker.layers[cell]
    identity = replace(known, method=cell.name, revision=revision(cell, layer, maker.program))
    identity = replace(identity, parameters=dict(cell.changed) or None)
    if cell.layer:
        identity = replace(identity, layer=cell.layer, activation=maker.hashes[layer.value])
    if isinstance(cell.method, Procedure):
        identity = replace(identity, code=cell.method.code, imports=cell.method.imports)
    return identity


class ModelMaps:
    """`tree` is a hash of the maker's readout."""

    def __init__(
        self,
        classifier: Classifier,
        maker: MapMaker,
        target: str,
        tree: str | None,
        batch_size: int | None,
        sources: Origin,
    ) -> None:
        self.classifier, self.maker = classifier, maker
        is_fixed = target not in ("predicted", "label")
        self.target = classifier.classes.index(target) if is_fixed else target
        self._tree, self._batch_size, self._sources = tree, batch_size, sources
        self._cell_of: dict[str, Cell] = {}  # by run
        self._class_of: dict[str, int] = {}  # by a sample's subject

    def plans(
        self, name: str, samples: Sequence[Sample], identity: Identity, origin: Origin
    ) -> list[Plan]:
        model = self.classifier
        for label in sorted({s.subject for s in samples}) if self.target == "label" else ():
            self._class_of[label] = model.class_of_label(label)
        for note in (model.summary(self.maker.image.device), *model.notes, *self.maker.notes):
            messages.note(note)
        identity = replace(
            model_identity(model, self.maker, identity, self._tree), target=self.target
        )
        target = model.classes.name(self.target) if isinstance(self.target, int) else None
        origin, plans = origin.joined(self._sources), []
        for cell, layer in self.maker.layers.items():
            of_cell = cell_identity(self.maker, cell, identity)
            made = replace(origin, model=model.name, target=target, module=layer.module)
            self._cell_of[run := f"{name}/{cell}"] = cell
            plans.append(Plan(Description(run, of_cell, made, model.classes), 4 * layer.positions))
        return plans

    def fill(
        self, work: Sequence[Work], photos: Mapping[str, Path], writer: PartWriter
    ) -> list[str]:
        """Make and store the maps. Return the images that could not be done."""
        runs = dict.fromkeys(run for item in work for run in item.runs)
        cells, failures = [self._cell_of[run.name] for run in runs], []

        def fail(item: Work, cause: object) -> None:
            failures.append(item.sample.image)
            messages.warn(str(cause))

        def readable() -> Iterator[_Photo]:
            loaded = ordered_map(lambda item: self._load(item, photos[item.sample.image]), work)
            for item, photo in zip(work, loaded, strict=True):
                if isinstance(photo, _Photo):
                    yield photo
                else:
                    fail(item, photo)

        batches = batched(readable(), self._batch_size or self.maker.batch_size(cells))
        with messages.progress("Explaining", len(work)) as advance:
            for batch, made in trimming(self.maker.explain(batches, self._prepare, cells)):
                for row, (item, checksum, _) in enumerate(batch):
                    image = item.sample.image
                    # Copies: the originals would pin a lane's heap while they wait for their parts.
                    maps = {r: made.maps[self._cell_of[r.name]][row].copy() for r in item.runs}
                    if all(np.isfinite(heatmap).all() for heatmap in maps.values()):
                        top5 = made.top5[row].tolist()
                        writer.add(Entry(item.sample.key, checksum, made.targets[row], top5), maps)
                    else:
                        fail(item, f"The model gives NaN for {image}. Check its weights.")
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

    def _prepare(self, batch: Sequence[_Photo]) -> tuple[torch.Tensor, list[int] | None]:
        targets = [self.target] * len(batch) if isinstance(self.target, int) else None
        if self.target == "label":
            targets = [self._class_of[photo.work.sample.subject] for photo in batch]
        pixels = [photo.pixels for photo in batch]
        return self.classifier.preprocessing.batch(pixels, self.maker.image.device), targets
