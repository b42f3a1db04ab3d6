"""Reading a tree that is typed as an indented list of names."""

import re
from pathlib import Path

from xaiwsol.data.classes import Classes, plain_name
from xaiwsol.data.text import error_at
from xaiwsol.errors import InputError, some
from xaiwsol.nbdt.tree_file import MOST_NODES, Id, Tree

_ROOT = 0  # the other nodes go by their lines
_DECORATION = re.compile(r"^(?:[-*+•]\s+)?(.*?)\s*:?$")  # as in Markdown and YAML


def read_outline(path: Path, text: str, classes: Classes | None) -> Tree:
    """Without `classes`, the leaves are numbered in their order."""
    if text.count("\n") > MOST_NODES:
        raise InputError(f"{path} has more lines than a tree's limit of {MOST_NODES:,}.")
    children: dict[Id, list[Id]] = {_ROOT: []}
    labels: dict[Id, str] = {}
    above: list[tuple[str, int]] = []  # the indent and the line of each open level
    for number, line in enumerate(text.replace("\xa0", " ").split("\n"), 1):
        if not (written := line.strip()) or written.startswith("# "):
            continue
        indent, is_back = line[: len(line) - len(line.lstrip())], False
        while above and len(above[-1][0]) > len(indent) and above[-1][0].startswith(indent):
            above.pop()
            is_back = True
        if above and above[-1][0] == indent:
            above.pop()
        elif is_back or (above and not indent.startswith(above[-1][0])):
            raise error_at(
                (path, number), "its indent is that of no line above it; check tabs and spaces"
            )
        children[above[-1][1] if above else _ROOT].append(number)
        children[number], labels[number] = [], _DECORATION.sub(r"\1", written)
        above.append((indent, number))
    leaves = [node for node in labels if not children[node]]
    if len(leaves) < 2:
        raise InputError(
            f"{path} is no tree: it needs node-link JSON, or two names or more, one on each line "
            "and indented below their groups."
        )
    root = children[_ROOT][0] if len(children[_ROOT]) == 1 else _ROOT
    return Tree(root, children, _classes_of(path, leaves, labels, classes), labels)


def _classes_of(
    path: Path, leaves: list[Id], labels: dict[Id, str], classes: Classes | None
) -> dict[Id, int]:
    numbers = {
        name: n for n, name in enumerate(dict.fromkeys(plain_name(labels[x]) for x in leaves))
    }
    line_of: dict[int, Id] = {}
    for leaf in leaves:
        try:
            index = classes.index(labels[leaf]) if classes else numbers[plain_name(labels[leaf])]
        except InputError as error:
            raise InputError(
                f"{path}, line {leaf}: {error} A group needs lines below it."
            ) from None
        if line_of.setdefault(index, leaf) != leaf:
            raise error_at((path, int(leaf)), f"'{labels[leaf]}' is on line {line_of[index]} too")
        labels[leaf] = classes.name(index) if classes else labels[leaf]
    if classes and (missing := [classes.name(k) for k in range(len(classes)) if k not in line_of]):
        raise InputError(
            f"{path} lacks {some(missing, 8)}. Give each of the model's classes a line."
        )
    return {leaf: index for index, leaf in line_of.items()}
