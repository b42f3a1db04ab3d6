"""A hierarchy as records, as SVG and as HTML."""

from collections.abc import Iterator, Mapping
from html import escape
from pathlib import Path
from typing import Any

from xaiwsol.errors import UsageError
from xaiwsol.files import write_text
from xaiwsol.messages import printable
from xaiwsol.nbdt.hierarchy import ROOT, Hierarchy

_ROW, _LEVEL, _MARGIN = 14, 18, 10
_INNER = ' fill="#556" font-style="italic"'


def _caption(hierarchy: Hierarchy, node: int) -> str:
    size = hierarchy.stop[node] - hierarchy.start[node]
    text = printable(hierarchy.describe(node))
    return f"{size:,} classes: {text}" if hierarchy.children[node] else text


def walk(hierarchy: Hierarchy) -> Iterator[tuple[int, int]]:
    """Each node and its depth, from left to right. A tree may be too deep for recursion."""
    waiting = [(ROOT, 0)]
    while waiting:
        node, depth = waiting.pop()
        yield node, depth
        waiting += [(child, depth + 1) for child in reversed(hierarchy.children[node])]


def top_nodes(hierarchy: Hierarchy, levels: int) -> list[dict[str, Any]]:
    sizes = (hierarchy.stop - hierarchy.start).tolist()
    return [
        {"depth": depth, "node": hierarchy.describe(node), "classes": sizes[node]}
        for node, depth in walk(hierarchy)
        if depth <= levels
    ]


def tree_svg(hierarchy: Hierarchy, remarks: Mapping[int, str]) -> str:
    """A line for each class, and for each inner node that has a name or a remark."""
    x, y, texts = {}, {}, dict[int, str]()
    for node, depth in walk(hierarchy):
        x[node] = _MARGIN + _LEVEL * depth
        y[node] = _MARGIN + _ROW * len(texts) + _ROW // 2
        if not hierarchy.children[node]:
            texts[node] = _caption(hierarchy, node)
        elif words := list(filter(None, [printable(hierarchy.labels[node]), remarks.get(node)])):
            texts[node] = ": ".join(words)
    for node in reversed(range(len(hierarchy.ids))):  # the others stand amid their children
        if node not in texts:
            y[node] = (y[hierarchy.children[node][0]] + y[hierarchy.children[node][-1]]) // 2
    lines = "".join(
        f"M{x[parent]} {y[parent]}V{y[node]}H{x[node]}"
        for node, parent in enumerate(hierarchy.parent.tolist())
        if node
    )
    captions = "\n".join(
        f'<text x="{x[n] + 4}" y="{y[n] + 4}"{_INNER * bool(hierarchy.children[n])}>'
        f"{escape(text)}</text>"
        for n, text in texts.items()
    )
    width = max(x[node] + 7 * len(text) for node, text in texts.items()) + 2 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" '
        f'height="{2 * _MARGIN + _ROW * len(texts)}" font-family="sans-serif" font-size="11">\n'
        '<rect width="100%" height="100%" fill="white"/>\n'
        f'<path d="{lines}" fill="none" stroke="#667"/>\n{captions}\n</svg>\n'
    )


def tree_html(hierarchy: Hierarchy, remarks: Mapping[int, str]) -> str:
    """An outline whose nodes fold and unfold, with a search."""
    from jinja2 import Environment, PackageLoader

    nodes, opened = [], 0
    for node, depth in walk(hierarchy):
        is_leaf, caption = not hierarchy.children[node], _caption(hierarchy, node)
        caption += f" ({remarks[node]})" if node in remarks else ""
        name = caption if is_leaf else printable(hierarchy.labels[node])
        nodes.append((opened - depth, depth, is_leaf, caption, name))
        opened = depth + (not is_leaf)
    pages = Environment(loader=PackageLoader("xaiwsol.report"), autoescape=True, trim_blocks=True)
    page = pages.get_template("tree.html")
    return page.render(classes=hierarchy.classes, nodes=nodes, unclosed=opened) + "\n"


def check_drawing(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".svg", ".html"):
        raise UsageError(f"{path} must end in .svg or .html.")


def draw_tree(hierarchy: Hierarchy, path: Path, remarks: Mapping[int, str] = {}) -> None:
    write_text(path, (tree_svg if path.suffix.lower() == ".svg" else tree_html)(hierarchy, remarks))
