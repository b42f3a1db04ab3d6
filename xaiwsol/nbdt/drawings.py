"""A hierarchy as records, as SVG and as HTML."""

from collections.abc import Iterator
from html import escape
from typing import Any

from xaiwsol.messages import printable
from xaiwsol.nbdt.hierarchy import ROOT, Hierarchy

_ROW, _LEVEL, _MARGIN = 14, 18, 10


def _caption(hierarchy: Hierarchy, node: int) -> str:
    size = hierarchy.stop[node] - hierarchy.start[node]
    text = printable(hierarchy.describe(node))
    return f"{size:,} classes: {text}" if hierarchy.children[node] else text


def _walk(hierarchy: Hierarchy) -> Iterator[tuple[int, int]]:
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
        for node, depth in _walk(hierarchy)
        if depth <= levels
    ]


def tree_svg(hierarchy: Hierarchy) -> str:
    """A dendrogram, with the root at the left and a line for each class."""
    x = {node: _MARGIN + _LEVEL * depth for node, depth in _walk(hierarchy)}
    y = _MARGIN + _ROW * (hierarchy.start + hierarchy.stop) // 2
    lines = "".join(
        f"M{x[parent]} {y[parent]}V{y[node]}H{x[node]}"
        for node, parent in enumerate(hierarchy.parent.tolist())
        if node
    )
    labels = {leaf: _caption(hierarchy, leaf) for leaf in hierarchy.leaf.tolist()}
    texts = "\n".join(
        f'<text x="{x[n] + 4}" y="{y[n] + 4}">{escape(text)}</text>' for n, text in labels.items()
    )
    width = max(x[leaf] + 7 * len(text) for leaf, text in labels.items()) + 2 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" '
        f'height="{2 * _MARGIN + _ROW * hierarchy.classes}" '
        'font-family="sans-serif" font-size="11">\n'
        '<rect width="100%" height="100%" fill="white"/>\n'
        f'<path d="{lines}" fill="none" stroke="#667"/>\n{texts}\n</svg>\n'
    )


def tree_html(hierarchy: Hierarchy) -> str:
    """An outline whose nodes fold and unfold."""
    parts, opened = [], 0
    for node, depth in _walk(hierarchy):
        parts.append("</details>" * (opened - depth))
        caption, opened = escape(_caption(hierarchy, node)), depth
        if hierarchy.children[node]:
            parts.append(f"<details{' open' if depth < 3 else ''}><summary>{caption}</summary>\n")
            opened += 1
        else:
            parts.append(f"<p>{caption}</p>\n")
    return (
        '<!doctype html>\n<meta charset="utf-8"><title>Decision tree</title>\n'
        "<style>body{font:14px/1.6 sans-serif} summary{cursor:pointer} p{margin:0;font-weight:600} "
        "details>:not(summary){margin-left:.4em;padding-left:1em;border-left:1px solid "
        "#ccd}</style>\n"
        f"{''.join(parts)}{'</details>' * opened}\n"
    )


DRAWINGS = {".svg": tree_svg, ".html": tree_html}
