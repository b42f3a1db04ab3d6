"""Finding the columns of a table of predictions by their titles."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from xaiwsol.data.classes import WORDNET_ID, is_code, plain_name
from xaiwsol.data.ids import IMAGE_COLUMN, Ids, names_a_photo
from xaiwsol.data.text import HEADER_ROWS, Row, first_among, read_rows, read_table
from xaiwsol.errors import some

_CLASS = "(?:label|class|category|name|id|idx|index|wnid|synset)"
_GUESS = "(?:top|rank|guess|hat|pred(?![a-z\\d]*(?:score|prob|conf|logit|correct|time))[a-z]*)"
# Such as top1, y_pred, predicted_class or top_2_label, with the rank wherever it stands.
_TITLE = re.compile(
    rf"(?:y|{_CLASS})?{_GUESS}s?(\d{{0,4}}){_CLASS}{{0,2}}(?:s|es|string)?(\d{{0,4}})"
)
_BARE_TITLE = re.compile(rf"(?:label|class|category){_CLASS}?(?:s|es)?(\d{{0,4}})()")


def class_key(name: str) -> str:
    """A key that all spellings of a class share."""
    return (name.lstrip("0") or "0") if name.isdecimal() else plain_name(name)


def prediction_rows(path: Path, ids: Ids, labels: Collection[str]) -> list[Row]:
    """The table's rows, each with the image first and then its guesses."""
    rows = read_rows(path)
    for header in rows[:HEADER_ROWS]:
        keys = header.keys
        image = first_among(IMAGE_COLUMN, keys)
        if image is None and ids.meanings(header.cells[0]):
            break
        if len(keys) > 1 and (series := _series(keys, image or keys[0])):
            tables = [_table(rows, header, image or keys[0], titles) for titles in series]
            return _only_table(tables, header, labels)
    _check_has_no_header(rows, ids, labels)
    return rows


def _series(keys: Sequence[str], image: str) -> list[list[str]]:
    """The titles of each run of ranked columns. `label` is a guess only where nothing else is."""
    titles = [key for key in keys if key and key != image]
    matches = [match for title in titles if (match := _TITLE.fullmatch(title))]
    if not matches and image in IMAGE_COLUMN:
        matches = [match for title in titles if (match := _BARE_TITLE.fullmatch(title))]
        matches = matches if len(matches) == len(titles) else []
    ranked = defaultdict(list)
    for match in sorted(matches, key=lambda match: int(match[1] or match[2] or 0)):
        ranked[re.sub(r"\d+", "#", match[0])].append(match[0])
    return list(ranked.values())


def _table(rows: list[Row], header: Row, image: str, titles: Sequence[str]) -> list[Row]:
    table = read_table(header.path, {"image": [image]} | {t: [t] for t in titles}, rows=rows)
    ranks = [int(re.sub(r"\D", "", title) or 1) for title in titles]
    if titles == ["predictionstring"]:
        return [row._replace(cells=[row.cells[0], *_without_boxes(row)]) for row in table]
    if len(titles) == 1 or (ranks[0] <= 1 and ranks == list(range(ranks[0], ranks[-1] + 1))):
        return table
    if all(len(_listed_in(row.cells[-1])) > 1 for row in table):  # top1, and top5 with all five
        return [row._replace(cells=[row.cells[0], row.cells[-1]]) for row in table]
    raise header.error(f"the ranks of {some(titles, 5)} have gaps; give top1, top2 and so on")


def _without_boxes(row: Row) -> list[str]:
    """Kaggle's submissions follow each WordNet id with a box."""
    words = row.cells[1].split()
    return words if all(map(WORDNET_ID.fullmatch, words)) else words[::5]


def _only_table(tables: list[list[Row]], header: Row, labels: Collection[str]) -> list[Row]:
    """Of columns such as pred_id and pred_name, the ones that are written as the labels are."""
    if len(tables) == 1:
        return tables[0]
    alike = [table for table in tables if any(key in labels for key in _first_guesses(table))]
    if len(set(map(_first_guesses, alike))) != 1:
        raise header.error("several columns may be the prediction; keep those of one model")
    return max(alike, key=lambda table: len(_cells(table[0])))


def _first_guesses(table: list[Row]) -> tuple[str, ...]:
    return tuple(class_key(_cells(row)[0]) for row in table)


def _check_has_no_header(rows: Sequence[Row], ids: Ids, labels: Collection[str]) -> None:
    wide = [row for row in rows if len(row.cells) > 1]
    for number, row in enumerate(wide[:HEADER_ROWS]):
        if ids.meanings(row.cells[0]) or names_a_photo(row.cells[0]):
            break
        elsewhere = {class_key(cell) for other in wide[number + 1 :][:1000] for cell in other.cells}
        guesses = map(class_key, _cells(row))
        has_class = any(is_code(key) or key in labels or key in elsewhere for key in guesses)
        if first_among(IMAGE_COLUMN, row.keys) or not has_class:
            raise row.error(
                f"the titles {some(row.cells, 6)} do not say which column is the prediction; title "
                "the columns image,top1,top2 and so on"
            )
    for row in wide:
        if len(row.cells) == 3 and is_code(row.cells[1]) and row.cells[1] == row.cells[2]:
            raise row.error(
                "a class comes twice, so one column may be the truth; add a header such as "
                "image,label,top1"
            )


def _listed_in(cell: str) -> list[str]:
    """The classes in one cell: numbers or WordNet ids, or a list as Python prints it."""
    words = re.split(r"[\s,'\"]+", cell.strip("[]()'\" "))
    if all(word.lstrip("n").isdecimal() for word in words) and not re.fullmatch(r"\d+,\d+", cell):
        return words
    quoted = re.findall(r"'([^']*)'|\"([^\"]*)\"", cell) if cell.startswith("[") else []
    return [single or double for single, double in quoted] or [cell]


def _cells(row: Row) -> list[str]:
    cells = row.cells[1:2] + [cell for cell in row.cells[2:] if cell]
    row = row._replace(cells=_listed_in(cells[0]) if len(cells) == 1 else cells or [""])
    return [row.label(column) for column in range(len(row.cells))]


def guesses_in(row: Row) -> list[str]:
    """The row's first five classes, as written."""
    guesses = _cells(row)
    for column, guess in enumerate(guesses):
        if row._replace(cells=guesses).is_spreadsheet_error(column):
            raise row.error(f"'{guess}' is no class")
        if not guess.isdecimal() and re.fullmatch(r"-?\d*([.,]\d+)?(e-\d+)?", guess):
            raise row.error("expected the image and its likeliest classes, with no scores")
    return guesses[:5]
