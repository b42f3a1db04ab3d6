"""A tree over a model's classes, and its file."""

import hashlib
import json
from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from xaiwsol.data.classes import Classes
from xaiwsol.data.text import read_text
from xaiwsol.errors import InputError
from xaiwsol.files import write_text
from xaiwsol.nbdt.naming import inner_names
from xaiwsol.nbdt.outline import read_outline
from xaiwsol.nbdt.tree_file import FORMAT_VERSION, MOST_BYTES, read_tree
from xaiwsol.nbdt.ward import ward_merges

ROOT = 0
MOST_LEVELS = 500
MOST_INDUCED = 40_000  # classes: their distances take 6 GB
_VAGUE = "entity", "physical entity", "object", "whole", "artifact", "instrumentality", "organism"


class Hierarchy:
    """A tree whose leaves are a model's classes. `induce` makes one, and `load` reads one.

    Nodes are numbered level by level from the root, so siblings are consecutive. `order` lists the
    classes as the leaves stand from left to right, and the classes below a node are
    `order[start[node] : stop[node]]`.

    >>> tree = Hierarchy.induce([[1.0, 0.0], [0.9, 0.1], [0.0, 1.0]])
    >>> tree.classes
    3
    >>> [tree.describe(node) for node in tree.path(0)]
    ['0, 1', '0']
    """

    def __init__(
        self,
        root: Hashable,
        children: Mapping[Any, Sequence[Any]],
        class_of: Mapping[Any, int],
        labels: Mapping[Any, str],
    ) -> None:
        self.ids: list[Any] = [root]
        self.children: list[range] = []
        for node in self.ids:
            below = children.get(node, ())
            self.children.append(range(len(self.ids), len(self.ids) + len(below)))
            self.ids += below
        count = len(self.ids)
        self.labels = [labels.get(node, "") for node in self.ids]
        self.parent = np.repeat(np.arange(-1, count), [1, *map(len, self.children)])
        size = np.array([not below for below in self.children], int)
        for node in range(count - 1, ROOT, -1):
            size[self.parent[node]] += size[node]
        self.start = np.zeros(count, int)
        for parent, siblings in enumerate(self.children):
            start = self.start[parent]
            for node in siblings:
                self.start[node] = start
                start += size[node]
        self.stop = self.start + size
        self._check_depth()
        leaves = [node for node in range(count) if not self.children[node]]
        self.leaf = np.array(sorted(leaves, key=lambda node: class_of[self.ids[node]]))  # by class
        self.order = np.argsort(self.start[self.leaf])

    def _check_depth(self) -> None:
        node = len(self.ids) - 1  # which is on the lowest level
        for _ in range(MOST_LEVELS):
            if (node := self.parent[node]) <= ROOT:
                return
        raise InputError(
            f"The tree is deeper than the limit of {MOST_LEVELS} levels. Join some of its levels, "
            "or induce it from a trained final layer."
        )

    @property
    def classes(self) -> int:
        return len(self.leaf)

    def path(self, label: int) -> list[int]:
        """The nodes from a child of the root down to the class's leaf."""
        nodes = [int(self.leaf[label])]
        while self.parent[nodes[-1]] != ROOT:
            nodes.append(int(self.parent[nodes[-1]]))
        return nodes[::-1]

    def describe(self, node: int, most: int = 3) -> str:
        """A node's label. Without one that tells it from others, some of its classes."""
        label, parent = self.labels[node], self.parent[node]
        kin = [parent, *self.children[parent]] if node != ROOT else []
        is_telling = (
            label and label not in _VAGUE and [self.labels[n] for n in kin].count(label) < 2
        )
        if not self.children[node] or is_telling:
            return label or str(self.ids[node])
        below = self.order[self.start[node] : self.stop[node]]
        picks = below[np.linspace(0, len(below) - 1, min(most, len(below))).round().astype(int)]
        names = ", ".join(self.describe(self.leaf[k]) for k in picks)
        names += ", …" * (len(below) > most)
        return f"{label} ({names})" if label else names

    @classmethod
    def induce(cls, weight: Any, classes: Classes | None = None) -> "Hierarchy":
        """Make a binary tree by Ward clustering of a final layer's weight, classes × features.

        Where WordNet's files are found, it names the inner nodes from the `classes`.

        >>> final_layer = torch.nn.Linear(512, 10)
        >>> Hierarchy.induce(final_layer.weight).classes
        10
        """
        if len(weight) > MOST_INDUCED:
            raise InputError(
                f"The model has {len(weight):,} classes, and a tree is induced for at most "
                f"{MOST_INDUCED:,}. Give a tree file."
            )
        rows = torch.as_tensor(weight).detach().cpu().to(torch.float64, copy=True).numpy()
        if len(rows) < 2 or not np.isfinite(rows).all():
            raise InputError(
                "A tree needs a final layer with finite weights for two classes or more."
            )
        rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-30)[:, None]
        classes = classes or Classes.numbered(len(rows))
        merges = ward_merges(rows)
        leaves = [classes.wordnet_id(k) or f"class{k}" for k in range(len(rows))]
        ids = [*leaves, *(f"f{len(rows) + number:08}" for number in range(len(merges)))]
        pairs = enumerate(map(sorted, merges), len(rows))
        children = {ids[node]: [ids[left], ids[right]] for node, (left, right) in pairs}
        class_of = {leaf: k for k, leaf in enumerate(leaves)}
        labels = {leaf: classes.name(k) for leaf, k in class_of.items()}
        labels |= zip(children, inner_names(merges, classes), strict=True)
        return cls(ids[-1], children, class_of, labels)

    def digest(self) -> str:
        """A hash that is equal for trees that decide alike, whatever their labels."""
        shape = repr((self.parent.tolist(), self.leaf.tolist()))
        return hashlib.sha256(shape.encode()).hexdigest()[:24]

    def as_json(self) -> str:
        ids, labels = self.ids, self.labels
        inner = [node for node, below in enumerate(self.children) if below]
        nodes = [
            {"id": ids[n], "label": labels[n], "class_index": k} for k, n in enumerate(self.leaf)
        ]
        nodes += [{"id": ids[node], "label": labels[node]} for node in inner]
        links = [
            {"source": ids[n], "target": ids[child]} for n in inner for child in self.children[n]
        ]
        graph = {"directed": True, "multigraph": False, "graph": {"format_version": FORMAT_VERSION}}
        return json.dumps(graph | {"nodes": nodes, "links": links}, indent=1) + "\n"

    def save(self, path: str | PathLike[str]) -> None:
        """Write the tree as networkx node-link JSON.

        >>> Hierarchy.induce(torch.eye(4)).save("tree.json")
        """
        write_text(Path(path), self.as_json())

    @classmethod
    def load(
        cls, path: str | PathLike[str], classes: Classes | Sequence[str] | None = None
    ) -> "Hierarchy":
        """Read node-link JSON or an indented list. Given `classes`, check that the tree fits them.

        >>> Hierarchy.induce(torch.eye(4)).save("tree.json")
        >>> Hierarchy.load("tree.json").classes
        4
        """
        if classes is not None and not isinstance(classes, Classes):
            classes = Classes([(name,) for name in classes])
        text = read_text(file := Path(path), MOST_BYTES)
        is_json = file.suffix.lower() == ".json" or text.lstrip().startswith("{")
        return cls(*read_tree(file, classes) if is_json else read_outline(file, text, classes))
