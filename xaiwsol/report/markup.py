"""Tables as Markdown, LaTeX and HTML. Users' names stay text in each."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from itertools import groupby

from xaiwsol.messages import printable
from xaiwsol.report.table import BOLD, Styled, Table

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
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "–": "--",
}


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(text)).replace("\n", " ")


def as_markdown(tables: Sequence[Table]) -> str:
    def cell(entry: Styled) -> str:
        text = _markdown_text(entry.text)
        return (f"**{text}**" if entry.tone in BOLD else text) + _markdown_text(entry.marks)

    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    parts = []
    for table in tables:
        rule = (":--" if column < table.labels else "--:" for column in range(len(table.header)))
        lines = [
            row(map(_markdown_text, table.header)),
            row(rule),
            *(row(map(cell, entries)) for entries in table.rows),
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
    def cell(entry: Styled, is_number: bool) -> str:
        text = _latex_text(entry.text)
        text = text.replace("-", "$-$") if is_number and entry.text != "–" else text
        text = f"\\textbf{{{text}}}" if entry.tone in BOLD else text
        return text + (
            f"\\rlap{{\\textsuperscript{{{_latex_text(entry.marks)}}}}}" if entry.marks else ""
        )

    parts = ["% Needs \\usepackage{booktabs}. With graphicx, a wide table shrinks to the line."]
    for table in tables:
        numbers = len(table.header) - table.labels
        rows = [
            "\\midrule\n" * (number in table.rules)
            + " & ".join(cell(entry, c >= table.labels) for c, entry in enumerate(row))
            + r" \\"
            for number, row in enumerate(table.rows)
        ]
        caption = " ".join(map(_latex_text, [f"{table.title}.", *table.notes]))
        parts += [
            r"\begin{table}[htbp]",
            r"\centering\small\providecommand{\resizebox}[3]{#3}",
            f"\\caption{{{caption}}}\\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            r"\begin{tabular}{" + "l" * table.labels + r"r@{\hspace{1.3em}}" * numbers + "}",
            r"\toprule",
            *_latex_header(table),
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(parts) + "\n"


def _latex_header(table: Table) -> list[str]:
    def stacked(lines: list[str]) -> str:
        return lines[0] if len(lines) == 1 else "\\shortstack[r]{" + r"\\".join(lines) + "}"

    titles = [list(map(_latex_text, title.split("\n"))) for title in table.header]
    if not table.has_groups:
        return [" & ".join(map(stacked, titles)) + r" \\"]
    groups, rules, last = [""] * table.labels, "", table.labels
    for name, columns in groupby(lines[0] for lines in titles[table.labels :]):
        first, last = last + 1, last + len(list(columns))
        groups.append(f"\\multicolumn{{{last - first + 1}}}{{c}}{{{name}}}")
        rules += f"\\cmidrule(lr){{{first}-{last}}}"
    return [" & ".join(groups) + r" \\", rules, " & ".join(t[-1] for t in titles) + r" \\"]


def as_html(tables: Sequence[Table], sortable: bool = False) -> str:
    heading = "<th><button>{}</button></th>" if sortable else "<th>{}</th>"
    parts = []
    for table in tables:
        names = (name.replace("\n", " ") for name in table.header)
        parts += [
            '<div class="scroll"><table class="sortable">',
            f"<caption><span>{escape(table.title)}</span></caption>",
            f"<thead><tr>{''.join(heading.format(escape(name)) for name in names)}</thead>",
        ]
        for row in table.rows:
            cells = (f'<td class="{x.tone}">{escape(x.text)}<sup>{x.marks}</sup></td>' for x in row)
            parts.append(f"<tr>{''.join(cells)}</tr>")
        parts += ["</table></div>", *(f'<p class="note">{escape(n)}</p>' for n in table.notes)]
    return "\n".join(parts)


MARKUPS = {"markdown": as_markdown, "latex": as_latex}
