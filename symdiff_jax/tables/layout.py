"""Finds a text's separator, header and first row, or says which flag would settle them."""

import csv
import functools
import re
import statistics
from typing import NamedTuple

lazy import pint

from symdiff_jax.support.errors import InputError
from symdiff_jax.tables.numbers import MISSING, marks_of
from symdiff_jax.tables.options import Reading, split_names
from symdiff_jax.tables.times import looks_like_time

SPACES, GAPS = r"\s+", r"\s{2,}"
COMMENT = re.compile(r"[ \t]*(#(?!N/A|DIV/0|VALUE!|NUM!|REF!|NAME\?)#*|%+(?=\s)|//)[ \t]*")
RULE = re.compile(r"[-=_+|:\s]*[-=_]{3}[-=_+|:\s]*|sep=.")
_SNIFFED_ROWS = 200
_REMEDY = "give --skip for the lines above the table, and --names if it then has no header"

type Row = list[str]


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
    filled = [
        k
        for k, line in enumerate(lines)
        if k >= reading.skip and line.strip() and not RULE.fullmatch(line)
    ]
    comments = [
        k for k in filled if COMMENT.match(lines[k]) and not re.match(r"#\w+[,;\t]", lines[k])
    ]
    plain = sorted(set(filled) - set(comments))[:_SNIFFED_ROWS]
    separator = separator or _separator([lines[k] for k in plain])
    rows = {k: row for k in plain if any(row := split(lines[k], separator))}
    later = [row for row in rows.values() if any(map(is_value, row))]
    later = later[len(later) // 3 :]
    width = _commonest([len(_trimmed(row)) for row in later])
    numeric = [
        k
        for k in range(width)
        if 2 * sum(is_value(row[k]) for row in later if k < len(row)) > len(later)
    ]

    def count(row: Row) -> tuple[int, int]:
        """Its values and its words, in the columns of numbers."""
        cells = [row[k] for k in numeric if k < len(row) and row[k].lower() not in MISSING]
        return (values := sum(map(is_value, cells))), len(cells) - values

    if (
        first := next((k for k, row in rows.items() if count(row)[0] and not count(row)[1]), None)
    ) is None:
        raise InputError("it has no rows of numbers")
    above = [k for k in rows if k < first]
    # Below a line of names, a row with a flaw is still a row.
    named = [k for k in above if count(rows[k])[1] and not count(rows[k])[0]]
    last = (
        named[-1]
        if named and (len(rows[named[-1]]) > 1 or named[-1] == above[-1] or width == 1)
        else None
    )
    last = above[-1] if last is None and above and any(count(rows[above[-1]])) else last
    body = [row for k, row in rows.items() if last is None or k > last]
    if reading.names:
        names = split_names(reading.names)
        if len(names) < width or len(names) > max(map(len, body)):
            raise InputError(f"--names gives {len(names)} names for {width} columns")
    elif last is not None:
        names = _header(
            {k: _names(lines[k], separator, width) for k in above if last - 2 <= k <= last},
            width,
            body,
        )
        if (
            separator in (SPACES, GAPS)
            and names
            and (len(names) > width or len(above) > 8 and any(map(is_value, names)))
        ):
            raise InputError(
                f"line {last + 1} does not name the {width} columns of numbers that start at line "
                f"{first + 1}: give --skip={first} and --names"
            )
    else:
        names = []
    if not names:
        texts = {k: COMMENT.sub("", lines[k], count=1) for k in comments if k < first}
        names = _commented_header(
            {k: _names(text, separator, width) for k, text in texts.items()}, width
        )
    if not names and _numbers_the_columns(body):
        raise InputError(
            f"line {first + 1} may number the columns: "
            f"give --skip={first + 1} if so, or else --names"
        )
    start = reading.skip if last is None else last + 1
    return Layout(separator, names, start, max(width, len(names)), numeric, body)


def is_value(cell: str) -> bool:
    return bool(marks_of(cell)) or looks_like_time(cell)


def split(line: str, separator: str) -> Row:
    if separator == GAPS:
        return re.split(GAPS, line.strip())
    if separator == SPACES:
        line, separator = " ".join(line.split()), " "
    try:
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error as error:
        raise InputError(str(error)) from error


def _separator(lines: list[str]) -> str:
    """The one that gives most rows of numbers of equal width, with none left glued together."""

    def merit(separator: str) -> tuple[bool, int, int]:
        rows = [row for line in lines if any(map(is_value, row := split(line, separator)))]
        width = _commonest(list(map(len, rows)))
        even = [row for row in rows if len(row) == width]
        cells = [cell for row in rows for cell in row if not looks_like_time(cell)]
        glued = sum(
            bool(re.search(r"\d[;\t|]|[;\t|]-?\d|\d  +-?\d|\.\d+ -?\d|\d, ", cell))
            for cell in cells
        )
        return width > 1, len(even) - glued, sum(is_value(cell) for row in even for cell in row)

    first, *rest = [line.strip() for line in lines] or [""]
    is_one_name = not is_value(first) and not re.search(r"[,;|\t]", first) and rest
    if all(map(is_value, rest)) and (
        looks_like_time(first)
        or is_one_name
        and (" " not in first or not any(" " in line and marks_of(line) for line in rest))
    ):
        return "\t"  # One column, whose cells may hold a comma or a space.
    return max(("\t", ";", "|", ",", SPACES, GAPS), key=merit)


def _names(line: str, separator: str, width: int) -> Row:
    """Between spaces, a name may hold a single space or be followed by its unit."""
    splits = [split(line, separator)]
    if separator == SPACES and '"' not in line:
        splits += [split(line, GAPS), re.findall(r"\S+(?: [(\[].*?[)\]])?", line)]
    return next((names for names in splits if len(names) == width), splits[0])


def _header(rows: dict[int, Row], width: int, body: list[Row]) -> Row:
    """From the last of these lines, and the one above if they form one header."""
    last = max(rows)
    names, upper = rows[last], rows.get(last - 1, [])
    if sum(map(bool, upper)) > 1 and len(upper) >= width - 1:
        pairs = list(zip(upper + [""] * len(names), names + [""] * len(upper), strict=True))[
            : max(len(upper), len(names))
        ]
        if all(top for top, name in pairs if name) and len(set(filter(None, upper))) == sum(
            map(bool, upper)
        ):
            if sum(map(bool, rows.get(last - 2, []))) >= width or not _are_units(names):
                raise InputError(
                    f"lines {last} and {last + 1} could both name the columns: {_REMEDY}"
                )
            names = [_with_unit(*pair) for pair in pairs]
        else:  # Merged cells: the upper line names groups of columns, and single ones.
            groups = [next((top for top, _ in pairs[k::-1] if top), "") for k in range(len(pairs))]
            names = [
                f"{group} {name}" if name and names.count(name) > 1 else name or top
                for group, (top, name) in zip(groups, pairs, strict=True)
            ]
    labels = [row[0] for row in body]
    if len(names) == width - 1 and (not any(map(is_value, labels)) or labels[:3] == list("123")):
        return ["", *names]  # R leaves out the name of the row labels.
    if len(names) < width and sum(map(bool, names)) > 1:
        raise InputError(f"line {last + 1} has {len(names)} names for {width} columns: {_REMEDY}")
    return (
        names[: max(width, len(_trimmed(names)))]
        if len(names) >= width and (width < 3 or sum(map(bool, names)) > 1)
        else []
    )


def _commented_header(rows: dict[int, Row], width: int) -> Row:
    fitting = {
        k: row for k, row in rows.items() if len(row) == width and not any(map(is_value, row))
    }
    match list(fitting.values()):
        case [] | [_] as found:
            return found[0] if found else []
        case [names, units] if _are_units(units, share=1):
            return list(map(_with_unit, names, units, strict=True))
    raise InputError(
        f"lines {min(fitting) + 1} and {max(fitting) + 1} could both name the columns: give --names"
    )


def _are_units(row: Row, share: float = 0.5) -> bool:
    def is_unit(cell: str) -> bool:
        return (
            not cell.isalpha()
            and not re.fullmatch(r"[A-Za-z][\w ]*", cell)
            or bool(_registry().parse_unit_name(cell))
        )

    cells = [cell for cell in row if cell]
    return sum(map(is_unit, cells)) >= share * len(cells)


@functools.cache
def _registry() -> pint.UnitRegistry:
    return pint.UnitRegistry()


def _with_unit(name: str, unit: str) -> str:
    label = f" ({unit.strip('()[]')})" if unit else ""
    return name.removesuffix(label) + label


def _numbers_the_columns(body: list[Row]) -> bool:
    first, counts = _trimmed(body[0]), [str(k) for k in range(len(body[0]) + 1)]
    is_count = len(first) > 1 and first in (counts[: len(first)], counts[1 : len(first) + 1])
    return is_count and not all(cell.isdigit() for row in body for cell in row)


def _trimmed(row: Row) -> Row:
    return row[: max((k + 1 for k, cell in enumerate(row) if cell), default=0)]


def _commonest(widths: list[int]) -> int:
    return max(statistics.multimode(widths), default=1)
