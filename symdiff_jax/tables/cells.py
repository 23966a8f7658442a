"""Parses a text's rows, once its layout is known."""

from __future__ import annotations  # Or `Cells` would load pandas.

import contextlib
import functools
import io
import itertools
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.support.sizes import check_size
from symdiff_jax.tables.layout import Layout, find_layout
from symdiff_jax.tables.lines import COMMENT, GAPS, RULE, SPACES, is_value, split
from symdiff_jax.tables.numbers import MISSING, decimal_mark, settled_mark
from symdiff_jax.tables.options import Reading
from symdiff_jax.tables.sources import Text

_OPENING_LINES = 4000
_SHORT = 2**21  # Characters. NumPy reads so many in less time than pandas takes to load.
_MAY_BE_NO_ROW = re.compile(r"^[^\n#%]*(?:[#%]|//|[-=_]{3}).*$", re.MULTILINE)


class Cells(NamedTuple):
    """A header, which is empty if there is none, the rows' lines, and each column on those."""

    header: list[str]
    lines: np.ndarray
    columns: list[pd.Series | np.ndarray]
    decimal: str = "."
    remarks: tuple[str, ...] = ()


def read_cells(source: Text, reading: Reading) -> Cells:
    text, most = source.text, reading.skip + _OPENING_LINES
    opening = [
        line.removesuffix("\n")
        for line in itertools.islice(io.StringIO(text[: 2**22 + 500 * most]), most)
    ]
    # A number may hold two thousands marks, and a few lines and columns may hold no data.
    marks = sorted(max(len(line.split()), *map(line.count, ",;|")) for line in opening if line)
    check_size(
        rows=text.count("\n") - len(opening), columns=marks[len(marks) // 2] // 3 if marks else 0
    )
    layout = find_layout([_without_remark(line) for line in opening], reading, source.separator)
    text, remarks = _without_comments(text.split("\n", layout.first)[-1], layout)
    parse = functools.partial(_parse, text.encode(), layout)

    mark = reading.decimal or settled_mark([*row for row in layout.rows])
    if not mark and re.search('"' if layout.separator == "," else r"[.,]\d", text):
        mark = decimal_mark(
            [cells.dropna() for _, cells in parse(dtype=str).items()], layout.separator
        )
    if mark != "," and len(text) < _SHORT and (grid := _plain_numbers(text, layout)) is not None:
        numbered = layout.first + 1 + np.arange(len(grid))
        return Cells(layout.names, numbered, list(grid.T.copy()), ".", tuple(remarks[:8]))
    body = parse(decimal=mark or ".")
    # Between gaps, pandas also changes the decimal marks in a column that stays text.
    mangled = ("object", "str") if layout.separator == GAPS else ("object",)
    if mixed := [k for k in body if body[k].dtype.name in mangled]:
        body[mixed] = parse(dtype=str)[mixed]

    if (extra := body.iloc[:, layout.width :].dropna(how="all")).size:
        raise InputError(
            f"line {extra.index[0]} has more cells than the table's {layout.width} columns: mend "
            "it, or give --skip if the table starts there"
        )
    body, blank = body.iloc[:, : layout.width], []
    unfinished = body.index[body.iloc[:, -1].isna()]
    lines = text.split("\n") if len(unfinished) else []
    for number in unfinished:
        line = lines[number - layout.first - 1]
        cells = split(line, layout.separator) if layout.width > 1 or line.strip() else []
        if len(cells) < min(layout.width, 2) and not any(map(is_value, cells)):
            blank.append(number)  # Or a note, which has no separator.
            remarks += [f"skipped a note on line {number}"] * any(cells)
        elif (
            layout.separator in (SPACES, GAPS)
            and len(cells) < layout.width
            and any(map(is_value, cells))
        ):
            raise InputError(
                f"line {number} has {len(cells)} cells for {layout.width} columns, and spaces "
                "cannot show which is missing: write NA there, or give --skip if the table starts "
                "below it"
            )
    body = body.drop(blank)
    columns = [body[k] for k in body]
    return Cells(layout.names, body.index.to_numpy(), columns, mark or ".", tuple(remarks[:8]))


def _plain_numbers(text: str, layout: Layout) -> np.ndarray | None:
    """The rows, if each line is a full row of numbers."""
    separator = None if layout.separator == SPACES else layout.separator
    with contextlib.suppress(ValueError, TypeError):
        grid = np.loadtxt(io.StringIO(text), delimiter=separator, comments=None, ndmin=2)
        if grid.shape == (text.rstrip("\n").count("\n") + 1, layout.width):
            return grid
    return None


def _parse(content: bytes, layout: Layout, **options: Any) -> pd.DataFrame:
    count = max(layout.width, *map(len, layout.rows)) + 1  # One more shows overlong rows.
    try:
        with warnings.catch_warnings(action="ignore"):
            body = pd.read_csv(
                io.BytesIO(content),
                sep=layout.separator,
                names=range(count),
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=["", "NA", "NaN", "nan"],
                **options,
            )
    except pd.errors.ParserError as error:
        message = str(error).rpartition("C error: ")[2]
        raise InputError(
            re.sub(r"(?<=line )\d+", lambda at: str(int(at[0]) + layout.first), message)
        ) from error
    if not isinstance(body.index, pd.RangeIndex):
        raise InputError(f"line {layout.first + 1} has more cells than the lines below it")
    return body.set_axis(body.index + layout.first + 1)


def _without_remark(line: str) -> str:
    """A remark may follow a row's last number."""
    return re.sub(
        r"^([^#]*\d)[ \t]+#(?!\d+\b)(?![^,;|\t]*[,;|\t]\s*[-+.]?\d)(?![A-Z/0]+[!?A]).*$",
        r"\1",
        line,
    )


def _without_comments(text: str, layout: Layout) -> tuple[str, list[str]]:
    """Comments and rules become blank lines. A full row is data, even if it starts with `#`."""
    kept, skipped, number, position = list[int](), list[int](), layout.first + 1, 0

    def replace(match: re.Match[str]) -> str:
        nonlocal number, position
        number += text.count("\n", position, match.start())
        position, line = match.start(), match[0]
        if not COMMENT.match(line):
            return "" if RULE.fullmatch(line) else _without_remark(line)
        row = split(line, layout.separator)
        cells = [row[k] for k in layout.numeric if k < len(row) and row[k].lower() not in MISSING]
        is_full = layout.width <= len(row) and not any(row[layout.width :])
        is_row = is_full and cells and all(map(is_value, cells))
        (kept if is_row else skipped).extend([number] * any(map(is_value, row)))
        return line if is_row else ""

    if any(mark[0] in text and mark in text for mark in ("#", "%", "//", "---", "===", "___")):
        text = _MAY_BE_NO_ROW.sub(replace, text)
    remarks = {
        "read lines that start with # as data, since they are full rows": kept,
        "skipped lines that are commented out": skipped,
    }
    return text, [f"{remark}: {listed(lines)}" for remark, lines in remarks.items() if lines]
