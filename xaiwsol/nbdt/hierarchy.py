"""A tree over a model's classes, and its file."""

import hashlib
import json
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from xaiwsol.data.classes import Classes
from xaiwsol.data.text import read_json
from xaiwsol.errors import InputError, check_version, some
from xaiwsol.files import write_text
from xaiwsol.nbdt.ward import ward_merges

FORMAT_VERSION = 1
ROOT = 0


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
        leaves = [node for node in range(count) if not self.children[node]]
        self.leaf = np.array(sorted(leaves, key=lambda node: class_of[self.ids[node]]))  # by class
        self.order = np.argsort(self.start[self.leaf])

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
        rows = torch.as_tensor(weight).detach().to("cpu", torch.float64, copy=True).numpy()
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
        graph = read_json(Path(path))
        try:
            check_version(
                path, dict(graph.get("graph", {})).get("format_version", 0), FORMAT_VERSION
            )
            links = [
                (link["source"], link["target"])
                for link in graph["links" if "links" in graph else "edges"]
            ]
            root, children = _checked_shape([node["id"] for node in graph["nodes"]], links)
            leaves = [node for node in graph["nodes"] if not children[node["id"]]]
            class_of = dict(
                zip((leaf["id"] for leaf in leaves), _class_indices(leaves, classes), strict=True)
            )
            return cls(
                root,
                children,
                class_of,
                {node["id"]: str(node.get("label") or "") for node in graph["nodes"]},
            )
        except _TreeError as error:
            raise InputError(f"{path} {error}") from None
        except (KeyError, TypeError, AttributeError):
            raise InputError(
                f"{path} is not a tree file: it needs `nodes` with an `id`, and `links` with a "
                "`source` and a `target`."
            ) from None


class _TreeError(Exception):
    pass


def _repeated(items: Sequence[Any]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]


def _checked_shape(
    ids: Sequence[Any], links: Sequence[tuple[Any, Any]]
) -> tuple[Any, dict[Any, list[Any]]]:
    if repeated := _repeated(ids):
        raise _TreeError(f"repeats the node {some(repeated)}. List each once.")
    children: dict[Any, list[Any]] = {node: [] for node in ids}
    if strangers := [node for link in links for node in link if node not in children]:
        raise _TreeError(f"links to {some(strangers)}, which `nodes` lacks.")
    parents = Counter(child for _, child in links)
    for parent, child in links:
        children[parent].append(child)
    roots = [node for node in ids if not parents[node]]
    reached, waiting = list(roots), parents.copy()
    for node in reached:
        for child in children[node]:
            waiting[child] -= 1
            if not waiting[child]:
                reached.append(child)
    if len(reached) < len(ids):
        raise _TreeError(
            f"has a cycle at or above {some([n for n in ids if waiting[n] and children[n]])}."
        )
    if repeated := [node for node in ids if parents[node] > 1]:
        raise _TreeError(
            f"repeats {some(repeated)} below several parents. Give each node one parent."
        )
    if len(roots) != 1:
        raise _TreeError(f"has {len(roots)} roots ({some(roots)}). Join them below one.")
    return roots[0], children


def _class_indices(leaves: Sequence[Mapping[str, Any]], classes: Classes | None) -> list[int]:
    if len(leaves) < 2 or (classes and len(classes) != len(leaves)):
        wanted = f"the model has {len(classes):,} classes" if classes else "a tree needs two"
        raise _TreeError(
            f"has {len(leaves):,} leaves, and {wanted}. Induce a tree from this model."
        )
    named = [
        []
        if classes is None
        else classes.find(str(leaf["id"])) or classes.find(str(leaf.get("label")))
        for leaf in leaves
    ]
    if all("class_index" in leaf for leaf in leaves):
        indices = [leaf["class_index"] for leaf in leaves]
    elif all(len(found) == 1 for found in named):
        indices = [found[0] for found in named]
    elif len(leaves) == 1000:  # ImageNet's classes are in the order of their WordNet ids
        indices = np.argsort(np.argsort([leaf["id"] for leaf in leaves])).tolist()
    else:  # the nbdt package lists the leaves of its other trees in the order of their classes
        indices = list(range(len(leaves)))
    if repeated := _repeated(indices):
        raise _TreeError(
            f"repeats the class {some(repeated)} in several leaves. Give each class one leaf."
        )
    if sorted(indices) != list(range(len(leaves))):
        raise _TreeError(f"must number its classes from 0 to {len(leaves) - 1}.")
    if classes and classes.has_names:
        for leaf, index, found in zip(leaves, indices, named, strict=True):
            if index not in found and leaf.get("label") != str(index):
                raise _TreeError(
                    f"has '{leaf.get('label') or leaf['id']}' where the model has "
                    f"'{classes.name(index)}' (class {index}). Induce a tree from this model."
                )
    return indices
