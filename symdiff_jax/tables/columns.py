"""One column of a table: numbers, dates, clock times or labels."""

import dataclasses
import functools
import re
from typing import Any, Self

import numpy as np
lazy import pandas as pd

from symdiff_jax.support.errors import InputError
from symdiff_jax.tables.numbers import MISSING, to_numbers
from symdiff_jax.tables.times import PATTERNS, to_seconds

type _Text = pd.Series | None  # Written in the class, it would load pandas.

NUMBERS, LABELS = "numbers", "labels"
_QUANTITY = r"[-+−]?[<>≤≥~≈$€£¥(]? ?[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)? ?"
_QUANTITY += r"([^\d]{1,12}\d?|(±|\+/?-).*|\(\d+\))?"
_ROW_NUMBERS = r"(?i)unnamed: 0|row ?(names?|number|no\.?)?|index|id|#|no\.?|nr\.?|obs"
_SAMPLE = 1000


@dataclasses.dataclass(frozen=True)
class Column:
    """One of plain numbers needs no pandas, which takes longer to load than a curve takes to fit.

    Attributes:
        kind: NUMBERS, LABELS, or a `TimeAxis`'s.
        numbers: NaN wherever a cell is no number.
        text: All the cells by line, if any is neither a number nor missing.
    """

    name: str
    kind: str
    lines: np.ndarray
    numbers: np.ndarray
    text: _Text = None
    is_unnamed: bool = False

    @classmethod
    def of(
        cls,
        name: str,
        cells: pd.Series | np.ndarray,
        mark: str = ".",
        is_unnamed: bool = False,
        lines: np.ndarray | None = None,
    ) -> Self:
        """An array holds floats. The `lines` of a series are its index."""
        if isinstance(cells, np.ndarray):
            lines = np.arange(len(cells)) if lines is None else lines
            return cls(name, NUMBERS, lines, cells, None, is_unnamed)
        lines = cells.index.to_numpy()
        if cells.dtype.kind in "biuf":
            return cls.of(name, cells.to_numpy(float, na_value=np.nan), mark, is_unnamed, lines)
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
        return cls(name, kind, lines, numbers.to_numpy(), cells if len(words) else None, is_unnamed)

    @functools.cached_property
    def cells(self) -> pd.Series:
        return pd.Series(self.numbers, self.lines) if self.text is None else self.text

    @functools.cached_property
    def words(self) -> pd.Series:
        """The cells that are neither numbers nor missing."""
        return self.cells[np.isnan(self.numbers)].dropna().astype(str)

    @property
    def has_words(self) -> bool:
        return self.text is not None and len(self.words) > 0

    @property
    def strays(self) -> pd.Series:
        """The cells that are unlike the numbers or times around them."""
        if self.kind in PATTERNS:
            return self.words[~self.words.str.fullmatch(PATTERNS[self.kind])]
        return self.words if len(self.present) > len(self.words) else self.words.iloc[:0]

    @property
    def present(self) -> np.ndarray:
        return self.numbers[~np.isnan(self.numbers)]

    @property
    def is_empty(self) -> bool:
        return not (self.has_words or len(self.present))

    @property
    def numbers_the_rows(self) -> bool:
        is_called_so = self.is_unnamed or re.fullmatch(_ROW_NUMBERS, self.name)
        whole = (
            self.kind == NUMBERS and is_called_so and (self.present == self.present.round()).all()
        )
        return bool(whole and len(np.unique(self.present)) == len(self.present))

    def take(self, rows: np.ndarray) -> Self:
        """By a mask."""
        text = None if self.text is None else self.text[rows]
        return dataclasses.replace(
            self, lines=self.lines[rows], numbers=self.numbers[rows], text=text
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
        if self.has_words:
            raise InputError(
                f"line {self.words.index[0]} has {self.words.iloc[0]!r} in the column "
                f"{self.name!r}: write a plain number or leave the cell empty, or --exclude it"
            )
        return self.numbers

    def labels(self) -> np.ndarray:
        """As text, empty where a cell is. A number has one spelling, however it was typed."""
        numbers = pd.Series(self.numbers, self.lines).dropna()
        spelled = {number: f"{number:.15g}" for number in numbers.unique().tolist()}
        text = pd.concat([numbers.map(spelled).astype(str), self.words])
        return text.reindex(self.lines).fillna("").to_numpy(str)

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
        if other.kind != self.kind or other.is_empty or (self.kind == NUMBERS and other.has_words):
            raise InputError(f"the column {self.name!r} holds {self.kind}, and {text!r} is none")
        return other.values()[0]
