"""Tables as Markdown and LaTeX. Users' names stay text in both."""

import re
from collections.abc import Iterable, Sequence

from xaiwsol.messages import printable
from xaiwsol.report.table import Cell, Table

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after `\\` or `\midrule` they would be options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "δ": r"$\delta$",
    "τ": r"$\tau$",
    "×": r"$\times$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "–": "--",
}


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(text)).replace("\n", " ")


def as_markdown(tables: Sequence[Table]) -> str:
    def cell(own: Cell) -> str:
        text = _markdown_text(own.text)
        return (f"**{text}**" if own.tone in ("gain", "loss") else text) + _markdown_text(own.marks)

    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    parts = []
    for table in tables:
        rule = (":--" if column < table.labels else "--:" for column in range(len(table.header)))
        lines = [
            row(map(_markdown_text, table.header)),
            row(rule),
            *(row(map(cell, own)) for own in table.rows),
        ]
        parts += [
            f"**{_markdown_text(table.title)}**",
            "\n".join(lines),
            " ".join(map(_markdown_text, table.notes)),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _latex_text(text: str) -> str:
    escaped = "".join(_LATEX.get(sign, sign) for sign in printable(text).replace("--", "-\0-"))
    return escaped.replace("\0", "{}")


def as_latex(tables: Sequence[Table]) -> str:
    def cell(own: Cell, is_number: bool) -> str:
        text = _latex_text(own.text)
        text = text.replace("-", "$-$") if is_number and own.text != "–" else text
        text = f"\\textbf{{{text}}}" if own.tone in ("gain", "loss") else text
        return text + (
            f"\\rlap{{\\textsuperscript{{{_latex_text(own.marks)}}}}}" if own.marks else ""
        )

    def title(text: str) -> str:
        lines = [_latex_text(line) for line in text.split("\n")]
        return lines[0] if len(lines) == 1 else "\\shortstack[r]{" + r"\\".join(lines) + "}"

    parts = ["% Needs \\usepackage{booktabs}"]
    for table in tables:
        alignment = "l" * table.labels + r"r@{\hspace{1.8em}}" * (len(table.header) - table.labels)
        rows = [
            " & ".join(cell(own, c >= table.labels) for c, own in enumerate(row)) + r" \\"
            for row in table.rows
        ]
        caption = " ".join(map(_latex_text, [f"{table.title}.", *table.notes]))
        parts += [
            r"\begin{table}[htbp]",
            r"\centering\small",
            f"\\caption{{{caption}}}",
            f"\\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            " & ".join(map(title, table.header)) + r" \\",
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(parts) + "\n"


MARKUPS = {"markdown": as_markdown, "latex": as_latex}
