"""One column of a table: numbers, dates, clock times or labels."""

import dataclasses
import re
from typing import Any, Self

import numpy as np
import pandas as pd

from symdiff_jax.support.errors import InputError
from symdiff_jax.tables.numbers import MISSING, to_numbers
from symdiff_jax.tables.times import PATTERNS, to_seconds

NUMBERS, LABELS = "numbers", "labels"
_QUANTITY = r"[-+−]?[<>≤≥~≈$€£¥(]? ?[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)? ?"
_QUANTITY += r"([^\d]{1,12}\d?|(±|\+/?-).*|\(\d+\))?"
_ROW_NUMBERS = r"(?i)unnamed: 0|row ?(names?|number|no\.?)?|index|id|#|no\.?|nr\.?|obs"
_SAMPLE = 1000


@dataclasses.dataclass(frozen=True)
class Column:
    """Its series are indexed by line.

    Attributes:
        kind: NUMBERS, LABELS, or a `TimeAxis`'s.
        numbers: NaN wherever a cell is no number.
        words: The cells that are neither numbers nor missing.
        cells: All of them, as text, if any is.
    """

    name: str
    kind: str
    numbers: pd.Series
    words: pd.Series
    cells: pd.Series
    is_unnamed: bool = False

    @classmethod
    def of(cls, name: str, cells: pd.Series, mark: str = ".", is_unnamed: bool = False) -> Self:
        if cells.dtype.kind in "biuf":
            numbers = pd.Series(cells.to_numpy(float, na_value=np.nan), cells.index)
            return cls(name, NUMBERS, numbers, pd.Series(dtype=str), numbers, is_unnamed)
        if cells.dtype.kind == "m":  # A duration is a number of seconds.
            return cls.of(name, cells.dt.total_seconds())
        cells = cells.astype(str).str.strip()
        cells = cells.where(~cells.str.lower().isin(MISSING))
        numbers = to_numbers(cells, mark)
        words = cells[numbers.isna()].dropna()
        kind, sample = NUMBERS, words.iloc[:_SAMPLE]
        if len(words) and len(words) >= numbers.count():
            # Numbers with a unit or a currency are still numbers, though they cannot be used.
            patterns = PATTERNS | {NUMBERS: _QUANTITY}
            kind = next(
                (
                    k
                    for k, pattern in patterns.items()
                    if sample.str.fullmatch(pattern).mean() >= 0.5
                ),
                LABELS,
            )
        return cls(name, kind, numbers, words, cells, is_unnamed)

    @property
    def strays(self) -> pd.Series:
        """The cells that are unlike the numbers or times around them."""
        if self.kind in PATTERNS:
            return self.words[~self.words.str.fullmatch(PATTERNS[self.kind])]
        return self.words if self.numbers.count() > len(self.words) else self.words.iloc[:0]

    @property
    def is_empty(self) -> bool:
        return not self.cells.count()

    @property
    def numbers_the_rows(self) -> bool:
        is_called_so = self.is_unnamed or re.fullmatch(_ROW_NUMBERS, self.name)
        whole = self.kind == NUMBERS and is_called_so and not (self.numbers.dropna() % 1).any()
        return bool(whole and self.numbers.dropna().is_unique)

    def on(self, lines: pd.Index) -> Self:
        if len(lines) == len(self.numbers):
            return self
        words = self.words[self.words.index.isin(lines)]
        return dataclasses.replace(
            self, numbers=self.numbers[lines], words=words, cells=self.cells[lines]
        )

    def values(self) -> np.ndarray:
        """Numbers, or times in seconds."""
        if self.kind == LABELS:
            raise InputError(f"the column {self.name!r} holds text, not numbers")
        if self.kind != NUMBERS:
            try:
                return (
                    to_seconds(self.cells.dropna(), self.kind).reindex(self.cells.index).to_numpy()
                )
            except InputError as error:
                raise InputError(
                    f"in the column {self.name!r}, {error}, or --exclude the column"
                ) from error
        if len(self.words):
            raise InputError(
                f"line {self.words.index[0]} has {self.words.iloc[0]!r} in the column "
                f"{self.name!r}: write a plain number or leave the cell empty, or --exclude it"
            )
        return self.numbers.to_numpy()

    def labels(self) -> np.ndarray:
        """As text, empty where a cell is. A number has one spelling, however it was typed."""
        numbers = self.numbers.dropna()
        spelled = {number: f"{number:.15g}" for number in numbers.unique().tolist()}
        text = pd.concat([numbers.map(spelled).astype(str), self.words])
        return text.reindex(self.numbers.index).fillna("").to_numpy(str)

    def comparable(self) -> pd.Series:
        return pd.Series(
            self.cells if self.kind == LABELS else self.values(), self.cells.index, name=self.name
        )

    def read(self, text: str) -> Any:
        """Text from a condition, as one of this column's `comparable` values."""
        if self.kind == LABELS:
            if text not in self.cells.array:
                raise InputError(f"the column {self.name!r} never holds {text!r}")
            return text
        other = Column.of(self.name, pd.Series([text]))
        if other.kind != self.kind or other.is_empty or (self.kind == NUMBERS and len(other.words)):
            raise InputError(f"the column {self.name!r} holds {self.kind}, and {text!r} is none")
        return other.values()[0]
