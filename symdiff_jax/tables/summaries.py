"""Lines among the rows that are not measurements: notes, further headers and totals."""

import re

import numpy as np
lazy import pandas as pd

from symdiff_jax.support.errors import InputError

_SURE = {
    "sum": "(grand |sub-?)?(total|sum)s?",
    "mean": "(mean|average|avg)s?",
    "median": "medians?",
    "std": r"st(d|andard)?\.? ?dev(iation)?|std",
}
SURE_SUMMARY = f"(?i)({'|'.join(_SURE.values())})[.:]?"
# These may also be ordinary labels, as SD is a state's.
_LABELS = _SURE | {"std": _SURE["std"] + "|sd", "sem": "sem?", "count": "count|n"}
_LABELS |= {"min": "min(imum)?", "max": "max(imum)?"}
_MOST_SUMMARIES = 8


def notes_among(numbers: pd.DataFrame, words: pd.DataFrame, header: list[str]) -> pd.Index:
    """The lines with text, and no number, in the columns of numbers. `words` holds that text."""
    measured = numbers.index[numbers.notna().any(axis=1)]
    lines = words.index.difference(measured) if len(measured) else measured
    for line in lines[lines < measured.max()]:
        cells = words.loc[line].dropna()
        is_repeat = bool(header) and all(header[k].startswith(cell) for k, cell in cells.items())
        if not is_repeat and (len(cells) > 1 or numbers.shape[1] == 1):
            raise InputError(
                f"line {line} has {cells.iloc[0]!r} among the numbers. If it starts another table, "
                f"save each by itself, or read that one with --skip={line - 1}"
            )
    return lines


def summaries_among(numbers: pd.DataFrame, words: pd.DataFrame) -> pd.Index:
    """The last lines, if each has a label and holds that statistic of the rows above them all."""
    last = numbers.index[numbers.notna().any(axis=1)][2:][-_MOST_SUMMARIES:]
    labels = {line: row.dropna().tolist() for line, row in words.reindex(last).iterrows()}
    for start in last:
        if all(
            _sums_up(numbers.loc[: start - 1], numbers.loc[k], labels[k])
            for k in last[last >= start]
        ):
            return last[last >= start]
    return last[:0]


def _sums_up(above: pd.DataFrame, row: pd.Series, labels: list[str]) -> bool:
    above, row = above.loc[:, row.notna()], row.dropna()
    for statistic, pattern in _LABELS.items():
        if any(re.fullmatch(f"(?i)({pattern})[.:]?", label) for label in labels):
            values = above.agg(statistic)
            slack = values.abs() * (1 / len(above) if statistic == "std" else 0.005)
            return bool(((row - values).abs() <= slack + 0.01 * above.std()).all())
    # A total may be labelled in any language, so it must be exact.
    return bool(
        labels and len(row) > 1 and len(above) > 2 and np.allclose(row, above.sum(), 1e-9, 0)
    )
