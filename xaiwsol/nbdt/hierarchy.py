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
from xaiwsol.errors import InputError
from xaiwsol.files import write_text
from xaiwsol.nbdt.tree_file import FORMAT_VERSION, read_tree
from xaiwsol.nbdt.ward import ward_merges

ROOT = 0
MOST_LEVELS = 500
MOST_INDUCED = 40_000  # classes: their distances take 6 GB


class Hierarchy:
    """Nodes are numbered level by level from the root, so siblings are consecutive.

    `order` lists the classes as the leaves stand from left to right, and the classes below a node
    are `order[start[node] : stop[node]]`.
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
        for node in range(1, count):
            first = node == self.children[self.parent[node]][0]
            self.start[node] = (
                self.start[self.parent[node]] if first else self.start[node - 1] + size[node - 1]
            )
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
            "or induce it from a trained head."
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
        """A node's label, or else some of its classes, spread over it."""
        if self.labels[node] or not self.children[node]:
            return self.labels[node] or str(self.ids[node])
        below = self.order[self.start[node] : self.stop[node]]
        picks = below[np.linspace(0, len(below) - 1, min(most, len(below))).round().astype(int)]
        return ", ".join(self.describe(self.leaf[k]) for k in picks) + (
            ", …" if len(below) > most else ""
        )

    @classmethod
    def induce(cls, weight: Any, classes: Classes | None = None) -> "Hierarchy":
        """Cluster the rows of a final linear layer's weight, classes × features."""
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
        children = {
            ids[node]: [ids[n] for n in sorted(pair)] for node, pair in enumerate(merges, len(rows))
        }
        class_of = {leaf: k for k, leaf in enumerate(leaves)}
        return cls(
            ids[-1], children, class_of, {leaf: classes.name(k) for leaf, k in class_of.items()}
        )

    def digest(self) -> str:
        """Equal for trees that decide alike, whatever their labels."""
        return hashlib.sha256(
            repr((self.parent.tolist(), self.leaf.tolist())).encode()
        ).hexdigest()[:24]

    def as_json(self) -> str:
        inner = [node for node, below in enumerate(self.children) if below]
        nodes = [
            {"id": self.ids[n], "label": self.labels[n], "class_index": k}
            for k, n in enumerate(self.leaf)
        ]
        nodes += [{"id": self.ids[node], "label": self.labels[node]} for node in inner]
        links = [
            {"source": self.ids[n], "target": self.ids[child]}
            for n in inner
            for child in self.children[n]
        ]
        graph = {"directed": True, "multigraph": False, "graph": {"format_version": FORMAT_VERSION}}
        return json.dumps(graph | {"nodes": nodes, "links": links}, indent=1) + "\n"

    def save(self, path: str | PathLike[str]) -> None:
        write_text(Path(path), self.as_json())

    @classmethod
    def load(
        cls, path: str | PathLike[str], classes: Classes | Sequence[str] | None = None
    ) -> "Hierarchy":
        """Read networkx node-link JSON. Given the model's `classes`, check that the tree fits."""
        if classes is not None and not isinstance(classes, Classes):
            classes = Classes([(name,) for name in classes])
        return cls(*read_tree(Path(path), classes))
