"""`decisions`: one photo's path through the tree, with the evidence for each step."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xaiwsol.arguments import PathName, Several, existing, names
from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.methods import SIGNED, Cell, choose_cells, find_method
from xaiwsol.attribution.operations import final_bias
from xaiwsol.attribution.program import record
from xaiwsol.data import images
from xaiwsol.data.samples import FRAME
from xaiwsol.errors import InputError, UsageError
from xaiwsol.models.choice import DEFAULT_MODEL, ModelChoice
from xaiwsol.models.classifier import Classifier
from xaiwsol.models.devices import choose_device
from xaiwsol.models.loading import load_classifier
from xaiwsol.nbdt.hierarchy import Hierarchy
from xaiwsol.nbdt.inference import TreeHead
from xaiwsol.nbdt.path_report import Decision, TreePath, draw_path, path_table
from xaiwsol.nbdt.trees import tree_for
from xaiwsol.report.output import Output, check_format
from xaiwsol.runs.outputs import check_figure
from xaiwsol.runs.store.stores import Stores
from xaiwsol.threads import batched


def decisions(
    image: PathName,
    *,
    model: Any = DEFAULT_MODEL,
    weights: PathName | None = None,
    classes: PathName | Sequence[str] | None = None,
    prompt: str | None = None,
    input_size: Several = None,
    mean: Several = (),
    std: Several = (),
    tones: Several = None,
    tree: PathName | None = None,
    class_: int | str | None = None,
    method: Any = None,
    layer: int | str | None = None,
    device: Any = None,
    format: str = "table",
    output: PathName | None = None,
    workspace: PathName | None = None,
) -> Output:
    """Follow a photo through the tree, to `class_` or to its prediction. Each record is a decision.

    `output` is a picture of each one's heatmap, by default from `gradcam` at layer 4.

    >>> path = xaiwsol.nbdt.decisions("a.png", model=model, class_=2, output="path.png")
    >>> path.records()[-1]["choice"]
    '2'
    """
    choice = ModelChoice.of(model, weights, classes, prompt, input_size, mean, std, tones)
    format = check_format(format)
    file, tree_path = existing(image, "file"), existing(tree)
    if not output and (method or layer is not None):
        raise UsageError("--method and --layer choose the heatmaps that -o draws. Add -o.")
    picture = check_figure(Stores(workspace), output, [file, tree_path, *choice.files])
    method = method or "gradcam"
    layers = names(layer) or ["4"] * bool(find_method(method)[1].layers)
    cells, place = choose_cells([method], layers) if picture else [], choose_device(device)
    if len(cells) > 1:
        raise UsageError("--layer takes one layer here.")
    classifier = load_classifier(choice)
    path = _follow(file, classifier, tree_for(classifier, tree_path), class_, cells, place)
    if picture:
        draw_path(path, picture)
    return Output(list(map(vars, path.decisions)), [path_table(path)], format)


def _follow(
    image: Path,
    classifier: Classifier,
    hierarchy: Hierarchy,
    target: int | str | None,
    cells: Sequence[Cell],
    place: torch.device,
) -> TreePath:
    module, photo = classifier.module.to(place), classifier.preprocessing.load(image)
    readout = TreeHead(hierarchy).to(place)
    inputs = classifier.preprocessing.batch([classifier.preprocessing.pixels(photo)], place)
    program = record(module, inputs)
    logits = Engine[str](module, inputs, {}, program=program).explain(inputs).scores
    if not logits.isfinite().all():
        raise InputError(f"The model gives NaN for {image}. Check its weights.")
    label = (
        int(readout(logits).argmax()) if target is None else classifier.classes.index(str(target))
    )
    probability = [1.0, *readout.branches(logits)[0].exp().tolist()]  # by node
    nodes = [n for n in hierarchy.path(label) if len(hierarchy.children[hierarchy.parent[n]]) > 1]

    maps: list[np.ndarray] = []
    notes = list(classifier.notes)
    if cells:
        maker = MapMaker(module, inputs, cells, readout.margins)
        notes += maker.notes
        batches = batched([node - 1 for node in nodes], maker.batch_size())
        for _, made in maker.explain(batches, lambda b: (inputs.expand(len(b), -1, -1, -1), b)):
            maps.extend(made.maps[cells[0]])

    bias, steps = final_bias(program), []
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
        "".join(map(str, cells)),
        any(cell.name in SIGNED for cell in cells),
        tuple(notes),
    )


def _margin(hierarchy: Hierarchy, logits: Tensor, node: int, rival: int) -> float:
    ordered = logits.cpu().double().numpy()[hierarchy.order]
    chosen, other = (ordered[hierarchy.start[n] : hierarchy.stop[n]].mean() for n in (node, rival))
    return float(chosen - other)
