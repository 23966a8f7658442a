"""A table of named numeric columns, and an account of what was left out of it."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from symdiff_jax.errors import InputError
from symdiff_jax.files import PathLike
from symdiff_jax.tables.cells import Cells, read_cells
from symdiff_jax.tables.numbers import decimal_mark, tidy, to_numbers

_SUMMARY = r"(grand |sub)?(total|sum|mean|average|median|std|sd)s?:?"
_QUANTITY = r"[<>~≈$€£(]? ?[-+]?[\d.,]+ ?[^\d]{1,8}|[<>~≈$€£] ?[-+]?[\d.,]+"


@dataclasses.dataclass(frozen=True)
class Table:
    """Missing values are NaN.

    Attributes:
        columns: Those that hold numbers, in order.
        faults: Why each of them that also holds something else cannot be used.
        text_columns: The names of the others.
        lines: Each row's line in the file.
        remarks: What was left out in reading.
    """

    columns: dict[str, np.ndarray]
    faults: dict[str, str]
    text_columns: list[str]
    lines: np.ndarray
    remarks: list[str]

    def find(self, name: str) -> str:
        """The column of this name or, failing that, the only one that has it before its unit."""
        name = name.strip().strip("`")
        if name in self.columns:
            return name
        matches = [c for c in self.columns if re.sub(r" ?[(\[].*[)\]]$", "", c) == name]
        if len(matches) == 1:
            return matches[0]
        if name in self.text_columns:
            raise InputError(f"the column {name!r} holds text, not numbers")
        raise InputError(
            f"no column is named {name!r}; there are {listed(list(map(repr, self.columns)), 20)}"
        )

    def values(self, names: Sequence[str]) -> np.ndarray:
        """(rows, columns)."""
        for name in names:
            if name in self.faults:
                raise InputError(self.faults[name])
        return (
            np.array([self.columns[name] for name in names]).reshape(len(names), len(self.lines)).T
        )


def read_table(path: PathLike) -> Table:
    try:
        return _interpret(read_cells(path))
    except InputError as error:
        raise InputError(
            f"cannot read {'standard input' if path == '-' else path}: {error}"
        ) from error


def listed(items: Sequence[object], most: int = 8) -> str:
    return ", ".join(map(str, items[:most])) + (
        f" and {len(items) - most} more" if len(items) > most else ""
    )


def _interpret(cells: Cells) -> Table:
    header, body, separator = cells
    body, remarks = body.set_axis(range(body.shape[1]), axis=1), []
    plain = body.select_dtypes(["number", "bool"], exclude="timedelta")
    texts = {k: tidy(body[k]) for k in body.columns if k not in plain}
    mark = decimal_mark(list(texts.values()), separator)
    numbers = pd.DataFrame(
        {
            k: to_numbers(body[k], texts[k], mark) if k in texts else body[k].astype(float)
            for k in body.columns
        }
    )
    words = {k: text[numbers[k][text.index].isna()] for k, text in texts.items()}

    if notes := _notes(numbers, words):
        remarks.append(f"left out lines that are not measurements: {listed(notes)}")
        numbers = numbers.drop(notes)

    columns, faults, text_columns = {}, {}, []
    for k, name in enumerate(_names(header, body.shape[1])):
        values = numbers[k].to_numpy(float, na_value=np.nan)
        text = words.get(k, pd.Series(dtype=str))
        text = text[text.index.isin(numbers.index)]
        count = np.count_nonzero(~np.isnan(values))
        unnamed = bool(header) and (not header[k] or header[k].startswith("Unnamed: "))
        if unnamed and k == 0 and len(header) > 2 and count and not (values % 1).any():
            remarks.append("left out the unnamed index column")
        elif count > len(text) or (
            len(text) and text.astype(object).str.fullmatch(_QUANTITY).all()
        ):
            columns[name] = values
            if len(text):
                faults[name] = (
                    f"line {text.index[0]} has {text.iloc[0]!r} in the column {name!r}: "
                    "write a plain number, or leave the cell empty"
                )
        elif len(text) or not (unnamed or not header):
            text_columns.append(name)
    if text_columns:
        remarks.append(f"left out columns without numbers: {listed(text_columns)}")
    if not columns:
        raise InputError("it has no column of numbers")
    return Table(columns, faults, text_columns, numbers.index.to_numpy(), remarks)


def _notes(numbers: pd.DataFrame, words: dict[int, pd.Series]) -> list[int]:
    """The lines that are a note, a second header or a last line of totals.

    A line among the others with only a label is a row whose values are missing.
    """
    measured, notes = numbers.index[numbers.notna().any(axis=1)], set[int]()
    for k, text in words.items():
        alone = text.index.difference(measured)
        holds_labels = numbers[k].count() < len(text) - len(alone)
        notes.update(alone[alone > measured[-1]] if holds_labels else alone)
        notes.update(line for line in measured[-3:] if re.fullmatch(_SUMMARY, text.get(line, "")))
    return sorted(notes)


def _names(header: list[str], width: int) -> list[str]:
    names = [" ".join(name.split()) or f"x{k + 1}" for k, name in enumerate(header or [""] * width)]
    if len(set(names)) < len(names):
        repeated = next(name for k, name in enumerate(names) if name in names[:k])
        raise InputError(f"two columns are named {repeated!r}: rename one")
    return names
