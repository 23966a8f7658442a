"""Numbers as people write them: with decimal commas, thousands marks or a typographic minus."""

import re
from collections.abc import Sequence

lazy import pandas as pd

from symdiff_jax.support.errors import InputError

_BLANKS = "na n/a n.a. nan null none missing nd n.d. - -- – — ? . <na> nat \\n"
_SPREADSHEET_ERRORS = "#n/a #div/0! #value! #num! #ref! #name?"
MISSING = {"", *_BLANKS.split(), *_SPREADSHEET_ERRORS.split()}
_PLAIN = {"[−–‐‑‒—]": "-", "['’ \u00a0\u202f](\\d{3})\\b": r"\1", "^true$": "1", "^false$": "0"}
_NUMBER = r"[-+]?((\d+|\d{{1,3}}([{other}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([ed][-+]?\d+)?"
_NUMBER += "|[-+]?inf(inity)?"
NUMBERS = {mark: _NUMBER.format(mark=mark, other=other) for mark, other in (".,", ",.")}
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # Its mark may part decimals or thousands.


def plain(cell: str) -> str:
    """In lower case, with a plain minus and no spaces between thousands."""
    cell = cell.strip().lower()
    for pattern, replacement in _PLAIN.items():
        cell = re.sub(pattern, replacement, cell)
    return cell


def marks_of(cell: str) -> list[str]:
    """The decimal marks under which a cell is a number."""
    cell = plain(cell[:400])
    return [mark for mark, pattern in NUMBERS.items() if re.fullmatch(pattern, cell)]


def to_numbers(cells: pd.Series, mark: str) -> pd.Series:
    """Floats, with NaN wherever there is no number."""
    cells = cells.str.lower()
    for pattern, replacement in _PLAIN.items():
        cells = cells.str.replace(pattern, replacement, regex=True)
    cells = cells.where(cells.str.fullmatch(NUMBERS[mark]))
    cells = cells.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    return cells.str.replace("d", "e").astype(float)


def settled_mark(cells: Sequence[str]) -> str:
    """The decimal mark that some cell needs, if any does."""
    needed = {marks[0]: cell for cell in cells if len(marks := marks_of(cell)) == 1}
    if len(needed) > 1:
        raise InputError(f"it has both {needed['.']} and {needed[',']}: use one decimal mark")
    return next(iter(needed), "")


def decimal_mark(columns: Sequence[pd.Series], separator: str) -> str:
    """From every cell. A semicolon between cells implies that a comma is a decimal mark."""
    unclear = []
    for cells in columns:
        marked = cells[cells.str.contains("[.,]")]
        either = marked.str.replace("^[−–]", "", regex=True).str.fullmatch(_EITHER)
        if mark := settled_mark(marked[~either].head(200).tolist()):
            return mark
        # Elsewhere a dot parts thousands only beside numbers that are too small to need one.
        suspect = separator == ";" or (separator != "," and cells.str.fullmatch(r"\d{2,3}").any())
        unclear += [
            (k, cell) for k, cell in marked[either].head(1).items() if suspect or "," in cell
        ]
    if unclear and not (separator == ";" and all("," in cell for _, cell in unclear)):
        raise InputError(
            f"line {unclear[0][0]} has {unclear[0][1]}, where the mark may part decimals or "
            "thousands: give the decimal mark, as in --decimal=,"
        )
    return "," if unclear else "."
