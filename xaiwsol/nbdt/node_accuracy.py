"""Many photos through a tree: how often each node decides rightly."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from xaiwsol import messages
from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.probing import scores_of
from xaiwsol.errors import InputError, some
from xaiwsol.models.classifier import Classifier
from xaiwsol.nbdt.drawings import walk
from xaiwsol.nbdt.hierarchy import ROOT, Hierarchy
from xaiwsol.nbdt.inference import TreeHead
from xaiwsol.report.records import Record
from xaiwsol.report.table import Table
from xaiwsol.threads import ordered_map

_LISTED = 60  # rows of a table


def folder_labels(photos: Mapping[str, Path], classifier: Classifier) -> dict[str, int]:
    """Each photo's class by its folder, if all have one; and none, if no photo has."""
    classes = classifier.classes
    folders = {image: path.absolute().parent.name for image, path in photos.items()}
    meanings = {
        f: classes.find(f) if classes.has_names else classes.meanings(f)
        for f in set(folders.values())
    }
    if any(meanings.values()) and (strangers := [f for f in meanings if not meanings[f]]):
        raise InputError(
            f"The folder {some(sorted(strangers))} is no class of the model, and others are."
        )
    return {image: classes.index(f) for image, f in folders.items() if meanings[f]}


def logits_of(
    photos: Mapping[str, Path], classifier: Classifier, device: torch.device
) -> dict[str, np.ndarray]:
    """Of those that can be read. The others are named."""
    preprocessing, readable = classifier.preprocessing, []

    def read(path: Path) -> np.ndarray | Exception:
        try:
            return preprocessing.input(preprocessing.load(path))
        except (InputError, OSError) as error:
            return error

    def inputs() -> Iterator[np.ndarray]:
        loaded = messages.tracked(ordered_map(read, photos.values()), "Deciding", len(photos))
        for image, pixels in zip(photos, loaded, strict=True):
            if isinstance(pixels, Exception):
                messages.warn(str(pixels))
            else:
                readable.append(image)
                yield pixels

    maker = MapMaker(classifier.module.to(device), preprocessing.blank().to(device), [])
    logits = list(scores_of(maker, inputs(), None))
    return dict(zip(readable, logits, strict=True))


def _branches(
    hierarchy: Hierarchy, logits: Mapping[str, np.ndarray]
) -> Iterator[tuple[str, np.ndarray, int]]:
    """For each photo, each node's probability among its siblings, and the tree's prediction."""
    head = TreeHead(hierarchy)
    for image, row in logits.items():
        batch = torch.from_numpy(row[None])
        yield image, np.append(1, head.branches(batch)[0].exp()), int(head(batch).argmax())


def node_results(
    hierarchy: Hierarchy, logits: Mapping[str, np.ndarray], labels: Mapping[str, int]
) -> tuple[list[Record], Table, dict[int, str]]:
    """With a remark for each node that any photo's class lies below."""
    photos, right = np.zeros((2, len(hierarchy.ids)), int)
    correct = 0
    for image, chances, prediction in _branches(hierarchy, logits):
        correct += prediction == labels[image]
        for node in hierarchy.path(labels[image]):
            siblings = hierarchy.children[parent := hierarchy.parent[node]]
            photos[parent] += 1
            right[parent] += siblings[chances[siblings].argmax()] == node
    nodes = [
        (n, depth) for n, depth in walk(hierarchy) if photos[n] and len(hierarchy.children[n]) > 1
    ]
    records: list[Record] = [
        {
            "depth": depth,
            "node": "all"
            if node == ROOT and not hierarchy.labels[node]
            else hierarchy.describe(node),
            "choices": " | ".join(map(hierarchy.describe, hierarchy.children[node])),
            "classes": int(hierarchy.stop[node] - hierarchy.start[node]),
            "photos": int(photos[node]),
            "accuracy": 100 * float(right[node] / photos[node]),
        }
        for node, depth in nodes
    ]
    least = (
        sorted((r["photos"] for r in records), reverse=True)[: _LISTED + 1][-1]
        if len(records) > _LISTED
        else 0
    )
    shown = [r for r in records if r["photos"] > least] or records[:_LISTED]
    rows = [
        [
            "  " * r["depth"] + r["node"],
            f"{r['classes']:,}",
            f"{r['photos']:,}",
            f"{r['accuracy']:.1f}",
        ]
        for r in shown
    ]
    plain = np.mean([row.argmax() == labels[image] for image, row in logits.items()])
    notes = [
        "Of the photos whose class lies below a node, the share that it sends the right way.",
        f"Top-1 accuracy: {100 * correct / len(logits):.2f} % by the tree, and "
        f"{100 * plain:.2f} % without it.",
        *[f"{len(records) - len(shown):,} smaller nodes are in JSON and CSV."]
        * (len(shown) < len(records)),
    ]
    table = Table(
        "Accuracy at each node, in %", ["node", "classes", "photos", "accuracy"], rows, notes
    )
    return (
        records,
        table,
        {n: f"{100 * right[n] / photos[n]:.1f} % of {photos[n]:,}" for n, _ in nodes},
    )


def photo_results(
    hierarchy: Hierarchy, logits: Mapping[str, np.ndarray], names: Sequence[str]
) -> tuple[list[Record], Table]:
    """For photos with no labels."""
    records: list[Record] = []
    for image, chances, prediction in _branches(hierarchy, logits):
        weakest = min(path := hierarchy.path(prediction), key=chances.__getitem__)
        record = {
            "image": image,
            "class": names[prediction],
            "probability": float(chances[path].prod()),
        }
        records.append(
            record
            | {
                "weakest_choice": hierarchy.describe(weakest),
                "weakest_probability": float(chances[weakest]),
            }
        )
    rows = [
        [
            r["image"],
            r["class"],
            r["weakest_choice"],
            f"{r['weakest_probability']:.3f}",
            f"{r['probability']:.3f}",
        ]
        for r in records
    ]
    note = (
        "For the accuracy at each node, put the photos into folders named by the model's classes."
    )
    header = ["photo", "class", "least sure choice", "its p", "p"]
    return records, Table("The tree's predictions", header, rows, [note], labels=3)
