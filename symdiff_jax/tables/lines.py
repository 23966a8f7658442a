"""Splits lines of text into cells, and finds what separates them."""

import csv
import functools
import re
import statistics
from collections.abc import Iterable

from symdiff_jax.support.errors import InputError
from symdiff_jax.tables.numbers import marks_of
from symdiff_jax.tables.times import looks_like_time

type Row = list[str]

SPACES, GAPS = r"\s+", r"\s{2,}"
COMMENT = re.compile(r"[ \t]*(#(?!N/A|DIV/0|VALUE!|NUM!|REF!|NAME\?)#*|%+(?=\s)|//)[ \t]*")
RULE = re.compile(r"[-=_+|:\s]*[-=_]{3}[-=_+|:\s]*|sep=.")
_GLUED = re.compile(r"\d[;\t|]|[;\t|]-?\d|\d  +-?\d|\.\d+ -?\d|\d, ")


@functools.lru_cache(4096)
def is_value(cell: str) -> bool:
    return bool(marks_of(cell)) or looks_like_time(cell)


def split(line: str, separator: str) -> Row:
    if separator == GAPS:
        return re.split(GAPS, line.strip())
    if separator == SPACES:
        line, separator = " ".join(line.split()), " "
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(str(error)) from error
    return [cell.strip() for cell in cells]


def trimmed(row: Row) -> Row:
    return row[: max((k + 1 for k, cell in enumerate(row) if cell), default=0)]


def usual_width(rows: Iterable[Row]) -> int:
    return max(statistics.multimode(map(len, rows)), default=1)


def find_separator(lines: list[str]) -> str:
    """The one that gives most rows of numbers of equal width, with none left glued together."""

    def merit(separator: str) -> tuple[bool, int, int]:
        rows = [row for line in lines if any(map(is_value, row := split(line, separator)))]
        width = usual_width(rows)
        even = [row for row in rows if len(row) == width]
        glued = [c for row in rows for c in row if _GLUED.search(c) and not looks_like_time(c)]
        return width > 1, len(even) - len(glued), sum(is_value(c) for row in even for c in row)

    # A single column's cells may hold a comma or a space.
    return "\t" if _is_one_column(lines) else max(("\t", ";", "|", ",", SPACES, GAPS), key=merit)


def _is_one_column(lines: list[str]) -> bool:
    first, *rest = [line.strip() for line in lines] or [""]
    could_be_two = " " in first and any(" " in line and marks_of(line) for line in rest)
    is_name = rest and not (is_value(first) or re.search(r"[,;|\t]", first) or could_be_two)
    return bool(is_name or looks_like_time(first)) and all(map(is_value, rest))
