"""Finds where a text's rows start, or says which flag would settle that."""

import re
from typing import NamedTuple

from symdiff_jax.support.errors import InputError
from symdiff_jax.tables.headers import commented_header, header
from symdiff_jax.tables.lines import (
    COMMENT,
    GAPS,
    RULE,
    SPACES,
    Row,
    find_separator,
    is_value,
    names_in,
    split,
    trimmed,
    usual_width,
)
from symdiff_jax.tables.numbers import MISSING
from symdiff_jax.tables.options import Reading, split_names

_SNIFFED_ROWS = 200


class Layout(NamedTuple):
    """Lines count from 0.

    Attributes:
        names: Empty if there is no header.
        first: The line after the header.
        numeric: The columns that hold numbers or times.
        rows: The first rows of data.
    """

    separator: str
    names: list[str]
    first: int
    width: int
    numeric: list[int]
    rows: list[Row]


def find_layout(lines: list[str], reading: Reading, separator: str = "") -> Layout:
    plain, comments = dict[int, str](), dict[int, str]()
    for k, line in enumerate(lines[reading.skip :], reading.skip):
        if COMMENT.match(line) and not re.match(r"\t*#\w+[,;|\t]", line):
            comments[k] = COMMENT.sub("", line, count=1)
        elif line.strip() and not RULE.fullmatch(line) and len(plain) < _SNIFFED_ROWS:
            plain[k] = line
    separator = separator or find_separator(list(plain.values()))
    rows = {k: row for k, line in plain.items() if any(row := split(line, separator))}
    width, numeric = _columns([row for row in rows.values() if any(map(is_value, row))])
    first, last = _boundary(rows, width, numeric)
    body, names = [row for k, row in rows.items() if k > last], list[str]()
    if reading.names:
        if not width <= len(names := split_names(reading.names)) <= max(map(len, body)):
            raise InputError(f"--names gives {len(names)} names for {width} columns")
    elif last >= 0:
        nearest = {k: names_in(plain[k], separator, width) for k in rows if last - 2 <= k <= last}
        names = header(nearest, width, body)
        is_prose = sum(k < first for k in rows) > 8 and any(map(is_value, names))
        if separator in (SPACES, GAPS) and (len(names) > width or is_prose):
            raise InputError(
                f"line {last + 1} does not name the {width} columns of numbers that start at line "
                f"{first + 1}: give --skip={first} and --names"
            )
    above = {k: names_in(text, separator, width) for k, text in comments.items() if k < first}
    if not (names := names or commented_header(above, width)) and _numbers_the_columns(body):
        raise InputError(
            f"line {first + 1} may number the columns: "
            f"give --skip={first + 1} if so, or else --names"
        )
    start = max(reading.skip, last + 1)
    return Layout(separator, names, start, max(width, len(names)), numeric, body)


def _columns(rows: list[Row]) -> tuple[int, list[int]]:
    """Their number, and those that mostly hold values. The first rows may be no data."""
    rows = rows[len(rows) // 3 :]
    width = usual_width(map(trimmed, rows))
    counts = (sum(is_value(row[k]) for row in rows if k < len(row)) for k in range(width))
    return width, [k for k, count in enumerate(counts) if 2 * count > len(rows)]


def _boundary(rows: dict[int, Row], width: int, numeric: list[int]) -> tuple[int, int]:
    """The first line with values alone in the numeric columns, and the header's last line or -1."""
    kinds = {
        at: {is_value(row[k]) for k in numeric if k < len(row) and row[k].lower() not in MISSING}
        for at, row in rows.items()
    }
    # Settings such as `Temperature,25` are narrower than the header that follows them.
    full = next((k for k, row in rows.items() if len(trimmed(row)) >= width), 0)
    start = full if kinds.get(full) == {False} else 0
    if (first := next((k for k in rows if k >= start and kinds[k] == {True}), None)) is None:
        raise InputError("it has no rows of numbers")
    kinds = {k: kind for k, kind in kinds.items() if k < first}
    above, named = max(kinds, default=-1), [k for k, kind in kinds.items() if kind == {False}]
    if named and (len(trimmed(rows[named[-1]])) > 1 or width == 1):
        return first, named[-1]  # Below a line of names, a row with a flaw is still a row.
    return first, above if kinds.get(above) else -1


def _numbers_the_columns(body: list[Row]) -> bool:
    first, counts = trimmed(body[0]), [str(k) for k in range(len(body[0]) + 1)]
    is_count = len(first) > 1 and first in (counts[: len(first)], counts[1 : len(first) + 1])
    return is_count and not all(cell.isdigit() for row in body for cell in row)
