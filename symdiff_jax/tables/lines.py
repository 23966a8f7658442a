"""Splits lines of text into cells, and finds what separates them."""

import collections
import csv
import functools
import itertools
import re
import statistics
from collections.abc import Iterable

from symdiff_jax.support.errors import InputError
from symdiff_jax.tables.numbers import MISSING, marks_of
from symdiff_jax.tables.times import looks_like_time

type Row = list[str]

SPACES, GAPS = r"\s+", r"\s{2,}"
COMMENT = re.compile(r"[ \t]*(#(?!N/A|DIV/0|VALUE!|NUM!|REF!|NAME\?)#*|%+(?=\s)|//)[ \t]*")
RULE = re.compile(r"[-=_+|:\s]*[-=_]{3}[-=_+|:\s]*|sep=.")
_SEPARATORS = "\t", ";", "|", ",", GAPS, SPACES  # The earlier, the rarer within a cell.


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


def names_in(line: str, separator: str, width: int) -> Row:
    """Between spaces, a name may hold a single space or be followed by its unit."""
    splits = [split(line, separator)]
    if separator == SPACES and '"' not in line:
        splits += [split(line, GAPS), re.findall(r"\S+(?: [(\[].*?[)\]])?", line)]
    return next((names for names in splits if len(names) == width), splits[0])


def trimmed(row: Row) -> Row:
    return row[: max((k + 1 for k, cell in enumerate(row) if cell), default=0)]


def usual_width(rows: Iterable[Row]) -> int:
    return max(statistics.multimode(map(len, rows)), default=1)


def find_separator(lines: list[str]) -> str:
    """The first that gives most rows of one shape, and if possible a line of as many names.

    A tab also stands for a single column. The first lines may be no data.
    """
    later = lines[len(lines) // 3 :]

    def merit(separator: str) -> tuple[int, bool, bool]:
        rows = (split(line, separator) for line in later)
        shapes = collections.Counter(filter(None, map(_shape, rows)))
        ((shape, count),) = shapes.most_common(1) or [((), 0)]
        names = (names_in(line, separator, len(shape)) for line in lines)
        is_named = any(len(row) == len(shape) and not any(map(is_value, row)) for row in names)
        is_split = len(shape) > 1 and (is_named or not looks_like_time(lines[-1].strip()))
        return count, is_named, is_split

    found = max(_SEPARATORS, key=merit)
    # Where no cell holds a space, the faster parser will do.
    rows = (line for line in later if _shape(split(line, GAPS)))
    is_plain = found == GAPS and all(split(line, GAPS) == split(line, SPACES) for line in rows)
    return SPACES if is_plain else found


def _shape(row: Row) -> tuple[bool, ...]:
    """Which cells are text. Empty for a row with no value, or with values left glued together."""
    texts = [not is_value(cell) and cell.lower() not in MISSING for cell in row]
    pieces = (re.split(r"[;|\s]+", cell) for cell in itertools.compress(row, texts))
    is_row = any(map(is_value, row)) and not any(all(map(is_value, each)) for each in pieces)
    return tuple(texts) * is_row
