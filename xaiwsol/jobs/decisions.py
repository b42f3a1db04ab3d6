"""`decisions`: one photo's path through the tree, with the evidence for each step."""

from pathlib import Path

import numpy as np
import torch

from xaiwsol.attribution.batches import explain_all, fitting_batch_size
from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.methods import choose_cells
from xaiwsol.data import images
from xaiwsol.data.samples import FRAME
from xaiwsol.jobs.trees import tree_for
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.devices import choose_device
from xaiwsol.models.loading import load_classifier
from xaiwsol.nbdt import TreeHead
from xaiwsol.report.decisions import Decision, TreePath
from xaiwsol.threads import batched


def decisions(
    image: Path,
    model: ModelChoice,
    tree: Path | None,
    target: str | None,
    method: str,
    layer: str,
    device: str | None,
    with_maps: bool,
) -> TreePath:
    cells, photo, place = choose_cells([method], [layer]), images.load(image), choose_device(device)
    classifier = load_classifier(model)
    module, hierarchy = classifier.module.to(place), tree_for(classifier, tree)
    head = TreeHead(hierarchy).to(place)
    pixels = classifier.preprocessing.pixels(photo)
    inputs = classifier.preprocessing.normalized(torch.tensor(pixels[None], device=place))
    logits = Engine[str](module, inputs, {}).explain(inputs).scores
    label = classifier.classes.index(target) if target else int(head(logits).argmax())
    probability = [1.0, *head.branches(logits)[0].exp().tolist()]  # by node
    nodes = [n for n in hierarchy.path(label) if len(hierarchy.children[hierarchy.parent[n]]) > 1]

    maps: list[np.ndarray] = []
    if with_maps:
        batches = batched([node - 1 for node in nodes], fitting_batch_size(module, inputs, cells))
        for _, explained in explain_all(
            module, cells, batches, lambda b: (inputs.expand(len(b), -1, -1, -1), b), head.margins
        ):
            maps.extend(explained.maps[cells[0]])

    steps = []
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
    )
