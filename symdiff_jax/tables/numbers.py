"""Numbers as people write them: with decimal commas, thousands marks or a typographic minus."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd

from symdiff_jax.errors import InputError

_BLANKS = "na n/a n.a. nan null none missing nd n.d. - -- – — ? . <na> nat \\n"
_SPREADSHEET_ERRORS = "#n/a #div/0! #value! #num! #ref! #name?"
MISSING = {"", *_BLANKS.split(), *_SPREADSHEET_ERRORS.split()}
_WORDS = {"true": "1", "false": "0"}
_NUMERIC = re.compile(
    r"[-+−]?((\d+([.,'’\u00a0\u202f ]\d{3})*[.,]?\d*|[.,]\d+)([ed][-+−]?\d+)?"
    r"|inf(inity)?)|true|false",
    re.I,
)
_SPACED_THOUSANDS = re.compile(r"(?<=\d)['’ \u00a0\u202f](?=\d{3})")
# Spellings that settle which mark is the decimal one. 1,234 and 1.234 settle nothing.
_DECIMAL = (
    r"[-+]?(?![1-9]\d{{0,2}}{mark}\d{{3}}$)(\d*|\d+({other}\d{{3}})+){mark}\d+(e[-+]?\d+)?"
    r"|[-+]?\d+({other}\d{{3}}){{2,}}"
)


def looks_numeric(cell: str) -> bool:
    return len(cell) < 400 and bool(_NUMERIC.fullmatch(cell))


def has_grouped_numbers(body: pd.DataFrame) -> bool:
    texts = (body[k].dropna().astype(str) for k in body.select_dtypes(exclude="number"))
    return any(
        cells.str.fullmatch(r"\s*[-+−]?[\d. ]*,[\d,.]+([eE][-+]?\d+)?\s*").any() for cells in texts
    )


def tidy(column: pd.Series) -> pd.Series:
    """The cells that are written as text and are not missing, in lower case with plain signs."""
    cells = column[[isinstance(cell, str) for cell in column]].astype(str).str.strip().str.lower()
    cells = cells[~cells.isin(MISSING)].replace(_WORDS).str.replace("−", "-")
    return cells.str.replace(_SPACED_THOUSANDS, "", regex=True)


def decimal_mark(columns: list[pd.Series], separator: str) -> str:
    """The one that the file's own numbers imply."""
    cells = pd.concat([pd.Series(dtype=str), *columns]).astype(object)
    dots, commas = (
        cells[cells.str.fullmatch(_DECIMAL.format(mark=mark, other=other))]
        for mark, other in ((r"\.", ","), (",", r"\."))
    )
    if len(dots) and len(commas):
        raise InputError(
            f"line {dots.index[0]} has {dots.iloc[0]} but "
            f"line {commas.index[0]} has {commas.iloc[0]}: use one decimal mark"
        )
    unclear = cells[cells.str.fullmatch(r"[-+]?\d+,\d{3}")]
    if len(unclear) and not (len(dots) or len(commas) or separator == ";"):
        raise InputError(
            f"line {unclear.index[0]} has {unclear.iloc[0]}, where the comma may mark decimals "
            "or thousands: save the numbers with a decimal point and no thousands mark"
        )
    return "," if len(commas) or (len(unclear) and not len(dots)) else "."


def to_numbers(column: pd.Series, cells: pd.Series, mark: str) -> pd.Series:
    """Floats, with NaN wherever there is no number. `cells` is the column's text, from `tidy`."""
    kinds = int | float | np.number | np.bool_ | Decimal
    values = [float(cell) if isinstance(cell, kinds) else np.nan for cell in column]
    numbers = pd.Series(values, column.index, float)
    cells = cells[[looks_numeric(cell) for cell in cells]]
    ungrouped = cells.str.replace("," if mark == "." else ".", "")
    plain = ungrouped.str.replace(",", ".").str.replace("d", "e")
    numbers[plain.index] = [_float(cell) for cell in plain]
    return numbers


def _float(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan
