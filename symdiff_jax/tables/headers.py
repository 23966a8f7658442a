"""Reads the columns' names from the lines above the rows."""

import functools
import itertools
import re

lazy import pint

from symdiff_jax.support.errors import InputError
from symdiff_jax.tables.lines import Row, is_value, trimmed

_REMEDY = "give --skip for the lines above the table, and --names if it then has no header"


def header(rows: dict[int, Row], width: int, body: list[Row]) -> Row:
    """From the last of these lines, and the one above if they form one header. A title is none."""
    names, upper = rows[last := max(rows)], rows.get(last - 1, [])
    if _filled(upper) > 1 and width - 1 <= len(upper) and _filled(upper) <= max(width, len(names)):
        pairs = list(itertools.zip_longest(upper, names, fillvalue=""))
        if not all(top for top, name in pairs if name) or len({*upper} - {""}) < _filled(upper):
            names = _merged(pairs)
        elif _filled(rows.get(last - 2, [])) < width and _are_units(names):
            names = [_with_unit(*pair) for pair in pairs]
        else:
            raise InputError(f"lines {last} and {last + 1} could both name the columns: {_REMEDY}")
    labels = [row[0] for row in body]
    is_index = not any(map(is_value, labels)) or labels[:3] in (list("012"), list("123"))
    if len(names) == width - 1 and is_index:
        return ["", *names]  # R and pandas print no name for the row labels.
    if len(names) < width and _filled(names) > 1:
        raise InputError(f"line {last + 1} has {len(names)} names for {width} columns: {_REMEDY}")
    is_title = len(names) < width or (width > 2 and _filled(names) < 2)
    return [] if is_title else names[: max(width, len(trimmed(names)))]


def commented_header(rows: dict[int, Row], width: int) -> Row:
    fitting = {k: r for k, r in rows.items() if len(r) == width and not any(map(is_value, r))}
    match list(fitting.values()):
        case [] | [_] as found:
            return found[0] if found else []
        case [names, units] if _are_units(units, share=1):
            return list(map(_with_unit, names, units, strict=True))
    raise InputError(
        f"lines {min(fitting) + 1} and {max(fitting) + 1} could both name the columns: give --names"
    )


def _merged(pairs: list[tuple[str, str]]) -> Row:
    """The upper line names groups of columns, and single ones."""
    tops, names = [top for top, _ in pairs], [name for _, name in pairs]
    groups = (next(filter(None, tops[k::-1]), "") for k in range(len(tops)))
    return [
        f"{group} {name}" if name and names.count(name) > 1 else name or top
        for group, top, name in zip(groups, tops, names, strict=True)
    ]


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _are_units(row: Row, share: float = 0.5) -> bool:
    words = [
        cell for cell in row if cell.isalpha() or re.fullmatch(r"[A-Za-z][\w ]*( \(.*)?", cell)
    ]
    return sum(not _registry().parse_unit_name(word) for word in words) <= (1 - share) * _filled(
        row
    )


@functools.cache
def _registry() -> pint.UnitRegistry:
    return pint.UnitRegistry()


def _with_unit(name: str, unit: str) -> str:
    label = f" ({unit.strip('()[]')})" if unit else ""
    return name.removesuffix(label) + label
