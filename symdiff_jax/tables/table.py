"""A table of named columns, and an account of what was left out of it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import pandas as pd

from symdiff_jax.support.errors import InputError, listed
from symdiff_jax.support.files import PathLike
from symdiff_jax.support.names import find_name
from symdiff_jax.tables.cells import Cells, read_cells
from symdiff_jax.tables.columns import LABELS, NUMBERS, Column
from symdiff_jax.tables.filters import rows_where
from symdiff_jax.tables.options import Reading, split_names
from symdiff_jax.tables.sources import Text, open_table
from symdiff_jax.tables.summaries import notes_among, summaries_among


@dataclasses.dataclass(frozen=True)
class Table:
    """Columns by name, in the file's order.

    Attributes:
        names: Those of all the file's columns, even the excluded ones.
        lines: Each row's line in the file.
        remarks: What was left out in reading.
    """

    columns: dict[str, Column]
    names: list[str]
    has_header: bool
    lines: np.ndarray
    remarks: list[str]

    def find(self, name: str) -> str:
        name = name.strip().strip("`")
        if found := find_name(name, list(self.columns)):
            return found
        raise InputError(
            f"no column is named {name!r}; there are {listed(list(map(repr, self.columns)), 20)}"
        )

    def take(self, rows: np.ndarray) -> Table:
        """By a mask."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return dataclasses.replace(self, columns=columns, lines=self.lines[rows])

    def values(self, names: Sequence[str]) -> np.ndarray:
        """(rows, columns), with NaN for missing values, and times in seconds."""
        columns = [self.columns[name].values() for name in names]
        return np.array(columns).reshape(len(names), len(self.lines)).T


def read_table(path: PathLike, reading: Reading = Reading()) -> Table:  # noqa: B008
    try:
        source = open_table(path, reading)
        if isinstance(source, Text):
            return _interpret(read_cells(source, reading), reading)
        names = split_names(reading.names) or [str(name) for name in source.columns]
        if len(names) != source.shape[1]:
            raise InputError(f"--names gives {len(names)} names for {source.shape[1]} columns")
        body = source.set_axis(source.index + 1).iloc[reading.skip :]
        columns = [cells for _, cells in body.items()]
        return _interpret(
            Cells(names, body.index.to_numpy(), columns, reading.decimal or "."), reading
        )
    except InputError as error:
        raise InputError(
            f"cannot read {'standard input' if path == '-' else path}: {error}"
        ) from error


def _interpret(cells: Cells, reading: Reading) -> Table:
    header, lines, body, mark, remarks = *cells[:4], list(cells.remarks)
    given = [" ".join(name.split()) for name in header or [""] * len(body)]
    present = [k for k, column in enumerate(body) if given[k] or (column == column).any()]
    names = {k: given[k] or f"x{place + 1}" for place, k in enumerate(present)}
    if len(set(names.values())) < len(names):
        repeated = next(name for name in given if list(names.values()).count(name) > 1)
        raise InputError(f"two columns are named {repeated!r}: rename one, or give --names")
    columns = {
        k: Column.of(name, body[k], mark, bool(header) and not given[k], lines)
        for k, name in names.items()
    }
    if not (numeric := [k for k, column in columns.items() if column.kind == NUMBERS]):
        numeric = [k for k, column in columns.items() if column.kind != LABELS]
    if not numeric:
        raise InputError("it has no column of numbers")

    table = Table(
        {c.name: c for c in columns.values()}, [*names.values()], bool(header), lines, remarks
    )
    if notes := _not_measurements(columns, numeric, given * bool(header)):
        remarks.append(f"left out lines that are not measurements: {listed(notes)}")
        table = table.take(~np.isin(lines, notes))
    if reading.where:
        table = table.take(_matching(table, reading.where))
    excluded = [table.find(name) for name in split_names(reading.exclude, table.columns)]
    kept = {name: column for name, column in table.columns.items() if name not in excluded}
    return dataclasses.replace(table, columns=kept)


def _not_measurements(
    columns: dict[int, Column], numeric: list[int], header: list[str]
) -> list[int]:
    strays = {k: words for k, c in columns.items() if c.has_words and len(words := c.strays)}
    labels = {k: column.words.iloc[-20:] for k, column in columns.items() if column.kind == LABELS}
    if not (strays or labels):
        return []
    numbers = pd.DataFrame({k: columns[k].numbers for k in numeric}, columns[numeric[0]].lines)
    notes = notes_among(numbers, pd.DataFrame(strays), header) if strays else numbers.index[:0]
    return notes.union(summaries_among(numbers.drop(notes), pd.DataFrame(strays | labels))).tolist()


def _matching(table: Table, condition: str) -> np.ndarray:
    def cells(name: str) -> pd.Series | None:
        found = find_name(name, list(table.columns))
        return table.columns[found].comparable() if found else None

    def value(other: pd.Series, text: str) -> Any:
        return table.columns[str(other.name)].read(text)

    if not (mask := rows_where(condition, cells, value).to_numpy(bool)).any():
        raise InputError("no row meets --where")
    return mask
