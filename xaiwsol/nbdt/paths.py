"""`decisions`: one photo's path through the tree, with the evidence for each step."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from xaiwsol.attribution.batches import check_cells, explain_all, fitting_batch_size
from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.methods import SIGNED, choose_cells, find_method
from xaiwsol.attribution.operations import final_bias
from xaiwsol.attribution.program import record
from xaiwsol.data import images
from xaiwsol.data.samples import FRAME
from xaiwsol.errors import InputError
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.devices import choose_device
from xaiwsol.models.loading import load_classifier
from xaiwsol.nbdt import Hierarchy, TreeHead
from xaiwsol.nbdt.path_report import Decision, TreePath
from xaiwsol.nbdt.trees import tree_for
from xaiwsol.threads import batched


def decisions(
    image: Path,
    model: ModelChoice,
    tree: Path | None,
    target: str | None,
    method: str,
    layer: str | None,
    device: str | None,
    with_maps: bool,
) -> TreePath:
    """With no `layer`, a method that takes one reads the last."""
    layer = layer or ("4" if find_method(method)[1].layers else None)
    cells = choose_cells([method], [layer] if layer else [])
    place, classifier = choose_device(device), load_classifier(model)
    photo = classifier.preprocessing.load(image)
    module, hierarchy = classifier.module.to(place), tree_for(classifier, tree)
    readout = TreeHead(hierarchy).to(place)
    pixels = classifier.preprocessing.pixels(photo)
    inputs = classifier.preprocessing.normalized(torch.tensor(pixels[None], device=place))
    logits = Engine[str](module, inputs, {}).explain(inputs).scores
    if not logits.isfinite().all():
        raise InputError(f"The model gives NaN for {image}. Check its weights.")
    label = classifier.classes.index(target) if target else int(readout(logits).argmax())
    probability = [1.0, *readout.branches(logits)[0].exp().tolist()]  # by node
    nodes = [n for n in hierarchy.path(label) if len(hierarchy.children[hierarchy.parent[n]]) > 1]

    maps: list[np.ndarray] = []
    notes = list(classifier.notes)
    if with_maps:
        check_cells(module, inputs, cells, notes.append)
        batches = batched([node - 1 for node in nodes], fitting_batch_size(module, inputs, cells))
        for _, explained in explain_all(
            module,
            cells,
            batches,
            lambda b: (inputs.expand(len(b), -1, -1, -1), b),
            readout.margins,
        ):
            maps.extend(explained.maps[cells[0]])

    bias, steps = final_bias(record(module, inputs)), []
    for node in nodes:
        rival = max(
            (n for n in hierarchy.children[hierarchy.parent[node]] if n != node),
            key=probability.__getitem__,
        )
        size = int(hierarchy.stop[node] - hierarchy.start[node])
        steps.append(
            Decision(
                hierarchy.describe(node),
                size,
                probability[node],
                hierarchy.describe(rival),
                probability[rival],
                _margin(hierarchy, logits[0], node, rival),
                None if bias is None else _margin(hierarchy, bias, node, rival),
            )
        )
    name = classifier.classes.name
    return TreePath(
        image.name,
        name(label),
        name(int(logits.argmax())),
        steps,
        images.resized(photo, FRAME, FRAME),
        maps,
        str(cells[0]),
        cells[0].name in SIGNED,
        tuple(notes),
    )


def _margin(hierarchy: Hierarchy, logits: Tensor, node: int, rival: int) -> float:
    ordered = logits.cpu().double().numpy()[hierarchy.order]
    own, other = (ordered[hierarchy.start[n] : hierarchy.stop[n]].mean() for n in (node, rival))
    return float(own - other)
