"""Where the table starts among a file's first rows, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from knn_study.tables import cells, dates, gaps

Row = list[str]

SAMPLE_ROWS = 500
_GAPS = {*gaps.WORDS, *gaps.ERRORS, *gaps.NUMBER_WORDS, *gaps.INFINITIES}
_UNIT = (
    r"[\[(].*[\])]|.*[°%/²³µ$€£].*|deg ?\w*|[kcmhMG]?(?:m|g|s|l|L|Pa|W|V|A|Hz|J|N|bar|Wh)"
    r"|h|min|K|C|F|pp[mb]|psi|mph|rpm|lbs?|ft|in|mmHg|years?|days?|USD|EUR|GBP"
)
_ORANGE_TYPES = {"c", "d", "s", "t", "continuous", "discrete", "string", "time", "text"}
_ORANGE_FLAGS = {"", "c", "m", "i", "w", "class", "meta", "ignore", "weight"}


class Layout(NamedTuple):
    names: Row | None  # None if there is no header
    first: int  # the first row of data, from 0
    skipped: int  # rows with text above the table
    units: Row | None = None  # a row under the header
    made_by: str = ""  # a program that puts two more rows under the header


def filled(row: Row) -> int:
    return sum(map(bool, row))


def extent(row: Row) -> int:
    """The length of a row without its trailing empty cells."""
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)


def usual(values: list[int]) -> int:
    return max(Counter(values).items(), key=lambda pair: (pair[1], pair[0]))[0]


def find_layout(rows: list[Row], header: bool | None, known: Collection[str] = ()) -> Layout:
    """`known` holds expected column names, folded; a row with most of them is the header."""
    used = [place for place, row in enumerate(rows) if filled(row)]
    if not used:
        raise ValueError("the file is empty")
    top = used[0]
    if header is not False and (program := _three_row_header(rows[top : top + 3])):
        return Layout(rows[top], top + 3, 0, made_by=program)
    top = _top(rows, used)
    if known and header is False:  # new rows have no title
        return Layout(None, next(p for p, row in enumerate(rows) if row), 0)
    if known and header is not False:
        matches = [sum(cells.fold(cell) in known for cell in rows[place]) for place in used[:30]]
        if max(matches) > len(known) / 2:
            top, header = used[matches.index(max(matches))], True
    body = [rows[place] for place in used if place > top]
    if header is None:
        header = _is_header(rows[top], body, top)
    if not header:
        return Layout(None, top, used.index(top))
    if top + 1 >= len(rows):
        raise ValueError("the file has a header but no rows")
    if len(body) > 1 and _is_units(body[0], body[1:]):
        return Layout(rows[top], used[used.index(top) + 1] + 1, used.index(top), body[0])
    names = rows[top]
    # R writes no name above its row names.
    if (
        names[0]
        and body
        and all(len(row) == len(names) + 1 for row in body)
        and any(row[-1] for row in body)
    ):
        if len({row[0] for row in body}) < len(body):
            raise ValueError(
                f"row {top + 1} has {len(names)} names, but the rows have {len(names) + 1} cells"
            )
        names = ["", *names]
    return Layout(names, top + 1, used.index(top))


def _three_row_header(rows: list[Row]) -> str:
    if len(rows) < 3:
        return ""
    _, types, flags = rows
    if any(cell.startswith('{"ImportId"') for cell in flags):
        return "Qualtrics"
    # Orange may list a category's values, with spaces between them, in place of its type.
    typed = all(cell in _ORANGE_TYPES or " " in cell or not cell for cell in types)
    flagged = _ORANGE_FLAGS.issuperset(flags) and (len(flags) < len(types) or "" in flags)
    return "Orange" if typed and flagged and _ORANGE_TYPES.intersection(types) else ""


def _is_value(cell: str) -> bool:
    return cells.is_quantity(cell) or re.fullmatch(dates.DATE, cell) is not None


def _is_units(row: Row, body: list[Row]) -> bool:
    """Whether a row has no values, and mostly names of units above the columns of numbers."""
    numeric = {p for below in body[:20] for p, cell in enumerate(below) if cells.is_number(cell)}
    words = [cell for place, cell in enumerate(row) if place in numeric and cell not in _GAPS]
    known = sum(bool(re.fullmatch(_UNIT, word)) for word in words)
    return known > 0 and 2 * known >= len(words) and not any(map(_is_value, row))


def _top(rows: list[Row], used: list[int]) -> int:
    """The first row below any title."""
    full = usual([filled(rows[place]) for place in used])
    # A sparse row that starts with a number is data with gaps. Any other is a title.
    wide = [
        place
        for place in used
        if filled(rows[place]) > full / 2
        or (len(rows[place]) >= full and _is_value(next(filter(None, rows[place]))))
    ]
    data = next((p for p in wide if 2 * sum(map(_is_value, rows[p])) > filled(rows[p])), None)
    above = [p for p in wide if data is not None and p < data and not any(map(_is_value, rows[p]))]
    if above and wide[0] == above[0]:
        body = [rows[place] for place in wide if place > above[-1]]
        above = [p for p in above if p == above[0] or not _GAPS.intersection(filter(None, rows[p]))]
        if len(above) > 1 and _is_units(rows[above[-1]], body):
            above.pop()
        # Several lines of words: the header is the one that fits the data best.
        return min(reversed(above), key=lambda place: abs(filled(rows[place]) - full))
    return wide[0]


def _is_header(first: Row, body: list[Row], top: int) -> bool:
    words: Row = []  # above numbers
    values: Row = []  # numbers above numbers
    repeated: Row = []  # above categories, and one of them
    unique: Row = []  # above categories, and not one of them
    shift = int(bool(body) and all(len(row) == len(first) + 1 for row in body))
    for place, cell in enumerate(first, shift):
        below = [row[place] for row in body[:200] if place < len(row) and row[place] not in _GAPS]
        if cell in _GAPS:
            continue
        if not below or 2 * sum(_is_value(x) for x in below) > len(below):
            (values if _is_value(cell) and not _odd_unit(cell, below) else words).append(cell)
        elif 2 * len(set(below)) <= len(below):
            seen = cells.fold(cell) in map(cells.fold, below)
            (repeated if seen else unique).append(cell)
    if not values and (words or len(unique) >= max(len(repeated), 1) * 2 or not repeated):
        return True
    # pandas numbers unnamed columns, and wide tables name theirs by year or wavelength.
    counting = len(values) > 1 and values == [str(i) for i in range(len(values))]
    if counting and not repeated and (words or unique or not _could_be_data(first, body)):
        return True
    if not words and (repeated or not unique):
        return False
    measured = any(re.match(r"[-+]?[\d.,]+\d", word) for word in words)
    if len(words) > len(values) and not repeated and not measured:
        return True
    raise ValueError(
        f"row {top + 1} could be a header or data, because of {(words + unique)[0]!r}; "
        "correct it, or give header=True or header=False (--header yes or no)"
    )


def _odd_unit(cell: str, below: Row) -> bool:
    return not cells.is_number(cell) and bool(below) and all(map(cells.is_number, below))


def _could_be_data(first: Row, body: list[Row]) -> bool:
    """Whether every cell of the first row also occurs further down its column."""
    return all(
        any(row[place : place + 1] == [cell] for row in body) for place, cell in enumerate(first)
    )
