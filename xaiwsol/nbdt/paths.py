"""`decisions`: a photo's path through the tree with each step's evidence, or many photos'."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xaiwsol import arguments
from xaiwsol.arguments import PathName, Several, existing, listed, names
from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.methods import SIGNED, Cell, choose_cells, find_method
from xaiwsol.attribution.operations import final_bias
from xaiwsol.attribution.program import record
from xaiwsol.data import images
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.models.choice import DEFAULT_MODEL, ModelChoice
from xaiwsol.models.classifier import Classifier
from xaiwsol.models.devices import choose_device
from xaiwsol.models.loading import load_classifier
from xaiwsol.nbdt.drawings import check_drawing, draw_tree
from xaiwsol.nbdt.hierarchy import Hierarchy
from xaiwsol.nbdt.inference import TreeHead
from xaiwsol.nbdt.node_accuracy import folder_labels, logits_of, node_results, photo_results
from xaiwsol.nbdt.path_report import Decision, TreePath, draw_path, path_table
from xaiwsol.nbdt.trees import tree_for
from xaiwsol.report.output import Output, check_format, complete
from xaiwsol.runs.outputs import check_figure, check_outputs
from xaiwsol.runs.store.stores import Stores
from xaiwsol.threads import batched


def decisions(
    image: PathName | Sequence[PathName],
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
    param: Mapping[str, Several] | Several = (),
    device: Any = None,
    format: str = "table",
    output: PathName | None = None,
    workspace: PathName | None = None,
) -> Output:
    """Follow a photo through the tree, to `class_` or to its prediction. Each record is a decision.

    `output` is a picture of each one's heatmap, by default from `gradcam` at layer 4. For several
    photos or a folder, each record is a node with its accuracy, and `output` draws the tree.

    >>> path = xaiwsol.nbdt.decisions("a.png", model=model, class_=2, output="path.png")
    >>> path.records()[-1]["choice"]
    '2'
    """
    choice = ModelChoice.of(model, weights, classes, prompt, input_size, mean, std, tones)
    format = check_format(format)
    (file, *others), tree_path = map(existing, listed(image, None) or [""]), existing(tree)
    has_method = method or layer is not None or param
    if others or file.is_dir():
        if has_method or class_ is not None:
            raise UsageError("--class, --method, --layer and --param are for one photo.")
        check_drawing(drawing := arguments.path(output))
        check_outputs(Stores(workspace), [drawing], [file, *others, tree_path, *choice.files])
        return _many([file, *others], choice, tree_path, choose_device(device), drawing, format)
    if not output and has_method:
        raise UsageError("--method, --layer and --param choose the heatmaps that -o draws. Add -o.")
    picture = check_figure(Stores(workspace), output, [file, tree_path, *choice.files])
    method = method or "gradcam"
    layers = names(layer) or ["4"] * bool(find_method(method)[1].layers)
    cells = choose_cells([method], layers, arguments.parameters(param)) if picture else []
    place = choose_device(device)
    if len(cells) > 1:
        raise UsageError("--layer and --param take one value here.")
    classifier = load_classifier(choice)
    path = _follow(file, classifier, tree_for(classifier, tree_path), class_, cells, place)
    if picture:
        draw_path(path, picture)
    return Output(list(map(vars, path.decisions)), [path_table(path)], format)


def _many(
    places: Sequence[Path],
    choice: ModelChoice,
    tree: Path | None,
    device: torch.device,
    drawing: Path | None,
    format: str,
) -> Output:
    photos = {str(path): path for place in places for path in images.find_files(place).values()}
    classifier = load_classifier(choice)
    hierarchy, labels = tree_for(classifier, tree), folder_labels(photos, classifier)
    if drawing and not labels:
        raise UsageError("-o draws each node's accuracy, which needs the photos in class folders.")
    if not (logits := logits_of(photos, classifier, device)):
        raise InputError(f"{some(places)} holds no photo that can be read.")
    if labels:
        records, table, remarks = node_results(hierarchy, logits, labels)
        if drawing:
            draw_tree(hierarchy, drawing, remarks)
    else:
        classes = list(map(classifier.classes.name, range(len(classifier.classes))))
        records, table = photo_results(hierarchy, logits, classes)
    table.notes += classifier.notes
    unread = [image for image in photos if image not in logits]
    cause = f"Left out, as they could not be read: {some(unread)}."
    return complete(Output(records, [table], format), [cause] * bool(unread))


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
        photo,
        maps,
        "".join(map(str, cells)),
        any(cell.name in SIGNED for cell in cells),
        tuple(notes),
    )


def _margin(hierarchy: Hierarchy, logits: Tensor, node: int, rival: int) -> float:
    ordered = logits.cpu().double().numpy()[hierarchy.order]
    chosen, other = (ordered[hierarchy.start[n] : hierarchy.stop[n]].mean() for n in (node, rival))
    return float(chosen - other)
