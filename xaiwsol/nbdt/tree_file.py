"""Reading a tree from networkx's node-link JSON."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xaiwsol.data.classes import Classes
from xaiwsol.data.text import read_json
from xaiwsol.errors import InputError, check_version, some

FORMAT_VERSION = 1
MOST_NODES = 250_000
MOST_BYTES = 128 * 2**20
Id = str | int


class Tree(NamedTuple):
    root: Id
    children: dict[Id, list[Id]]
    class_of: dict[Id, int]
    labels: dict[Id, str]


class _Node(NamedTuple):
    id: Id
    label: str
    class_index: object

    def __str__(self) -> str:
        return f"'{self.label or self.id}'"


class _TreeError(Exception):
    pass


def read_tree(path: Path, classes: Classes | None) -> Tree:
    """Read a tree file. Given the model's `classes`, check that the tree fits them."""
    graph = read_json(path)
    about = graph.get("graph") if isinstance(graph, dict) else None
    if isinstance(about, dict) and isinstance(version := about.get("format_version"), int):
        check_version(path, version, FORMAT_VERSION)
    try:
        nodes = [
            _Node(n["id"], "" if n.get("label") is None else str(n["label"]), n.get("class_index"))
            for n in _records(graph, "nodes", "id")
        ]
        links = _records(graph, "links" if "links" in graph else "edges", "source", "target")
        pairs = [(link["source"], link["target"]) for link in links]
        root, children = _checked_shape([node.id for node in nodes], pairs)
        leaves = [node for node in nodes if not children[node.id]]
        indices = _class_indices(leaves, classes)
    except _TreeError as error:
        raise InputError(f"{path} {error}") from None
    class_of = {leaf.id: index for leaf, index in zip(leaves, indices, strict=True)}
    return Tree(root, children, class_of, {node.id: node.label for node in nodes})


def _records(graph: object, name: str, *keys: str) -> list[dict[str, Any]]:
    """The list of that name, in each of whose entries the keys hold ids."""
    records = graph.get(name) if isinstance(graph, dict) else None
    if not isinstance(records, list) or not records:
        raise _TreeError(
            "is not a tree file: it needs `nodes` with an `id`, and `links` with a `source` and a "
            "`target`."
        )
    if len(records) > MOST_NODES:
        raise _TreeError(f"has {len(records):,} {name}, over the limit of {MOST_NODES:,}.")
    for number, record in enumerate(records, 1):
        for key in keys:
            if not isinstance(record, dict) or type(record.get(key)) not in (str, int):
                raise _TreeError(
                    f"needs a text or a whole number as `{key}` in entry {number} of `{name}`."
                )
    return records


def _repeated(items: Sequence[Any]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]


def _checked_shape(ids: list[Id], links: list[tuple[Id, Id]]) -> tuple[Id, dict[Id, list[Id]]]:
    """The root and each node's children, if the links make one tree."""
    if repeated := _repeated(ids):
        raise _TreeError(f"repeats the node {some(repeated)}. List each once.")
    children: dict[Id, list[Id]] = {node: [] for node in ids}
    if strangers := [node for link in links for node in link if node not in children]:
        raise _TreeError(f"links to {some(strangers)}, which `nodes` lacks.")
    parents = Counter(child for _, child in links)
    for parent, child in links:
        children[parent].append(child)
    roots = [node for node in ids if not parents[node]]
    reached = list(roots)
    waiting = parents.copy()
    for node in reached:
        for child in children[node]:
            waiting[child] -= 1
            if not waiting[child]:
                reached.append(child)
    if len(reached) < len(ids):
        stuck = [node for node in ids if waiting[node] and children[node]]
        raise _TreeError(f"has a cycle at or above {some(stuck)}.")
    if repeated := [node for node in ids if parents[node] > 1]:
        raise _TreeError(
            f"repeats {some(repeated)} below several parents. Give each node one parent."
        )
    if len(roots) != 1:
        raise _TreeError(f"has {len(roots)} roots ({some(roots)}). Join them below one.")
    return roots[0], children


def _class_indices(leaves: Sequence[_Node], classes: Classes | None) -> list[int]:
    if len(leaves) < 2 or (classes and len(classes) != len(leaves)):
        wanted = f"the model has {len(classes):,} classes" if classes else "a tree needs two"
        raise _TreeError(
            f"has {len(leaves):,} leaves, and {wanted}. Induce a tree from this model."
        )
    numbers = {str(index): index for index in range(len(leaves))}
    named = [
        (classes.find(str(leaf.id)) or classes.find(leaf.label) if classes else [])
        or ([numbers[leaf.label]] if leaf.label in numbers else [])
        for leaf in leaves
    ]
    if classes and classes.has_names:
        _check_names(leaves, named, classes)
    indices = _stated_indices(leaves) or _implied_indices(leaves, named)
    if repeated := _repeated(indices):
        twins = [leaf for leaf, index in zip(leaves, indices, strict=True) if index == repeated[0]]
        raise _TreeError(
            f"repeats the class {repeated[0]} in {some(twins)}. Give each class one leaf."
        )
    if classes and classes.has_names:
        for leaf, index, matches in zip(leaves, indices, named, strict=True):
            if index not in matches and leaf.label != str(index):
                raise _TreeError(
                    f"has {leaf} where the model has '{classes.name(index)}' (class {index}). "
                    "Induce a tree from this model."
                )
    return indices


def _check_names(leaves: Sequence[_Node], named: list[list[int]], classes: Classes) -> None:
    if strangers := [leaf for leaf, matches in zip(leaves, named, strict=True) if not matches]:
        claimed = {index for matches in named for index in matches}
        left = [f"'{classes.name(k)}'" for k in range(len(classes)) if k not in claimed]
        raise _TreeError(
            f"has {some(strangers)} where the model has {some(left) or 'no such class'}. Correct "
            "the leaf, or induce a tree from this model."
        )


def _stated_indices(leaves: Sequence[_Node]) -> list[int]:
    silent = [leaf for leaf in leaves if leaf.class_index is None]
    if len(silent) == len(leaves):
        return []
    if silent:
        raise _TreeError(f"has no class_index for {some(silent)}. Give one to every leaf or none.")
    indices = []
    for leaf in leaves:
        index = leaf.class_index
        if isinstance(index, str) and index.isdecimal() and len(index) < 10:
            index = int(index)
        if not isinstance(index, int | float) or not 0 <= index < len(leaves) or index % 1:
            raise _TreeError(
                f"must number its classes from 0 to {len(leaves) - 1}, and {leaf} has {index!r}."
            )
        indices.append(int(index))
    return indices


def _implied_indices(leaves: Sequence[_Node], named: list[list[int]]) -> list[int]:
    if all(len(matches) == 1 for matches in named):
        return [matches[0] for matches in named]
    if len(leaves) == 1000:  # ImageNet's classes are in the order of their WordNet ids
        ids = sorted((leaf.id for leaf in leaves), key=lambda node: (isinstance(node, str), node))
        rank = {node: index for index, node in enumerate(ids)}
        return [rank[leaf.id] for leaf in leaves]
    # The nbdt package lists the leaves of its other trees in the order of their classes.
    return list(range(len(leaves)))
