"""Marks as Markdown tables."""

from collections.abc import Callable, Sequence

import numpy as np

from symdiff_jax.evaluation.exam import Marks
from symdiff_jax.evaluation.metrics import TOLERANCES, estimate

HEADINGS = ("R2", *(f"Acc {tolerance}" for tolerance in TOLERANCES), "valid")


def table_2(names: Sequence[str], marks: Sequence[Marks], seen: np.ndarray | None) -> str:
    """Means with 95% intervals and, for two models, their difference with paired t-tests."""
    rows = [["model", "points", "problems", *HEADINGS]]

    def add_row(name: str, label: str, scores: np.ndarray, cell: Callable[..., str]) -> None:
        if len(known := scores[~np.isnan(scores[:, 0])]):
            rows.append([name, label, str(len(known)), *map(cell, known.T)])

    for name, (_, fitted, fresh, _) in zip(names, marks, strict=True):
        add_row(name, "fitted", fitted, interval)
        add_row(name, "fresh", fresh, interval)
        if seen is not None and seen.any() and not seen.all():
            add_row(name, "fitted, seen skeletons", fitted[seen], interval)
            add_row(name, "fitted, unseen skeletons", fitted[~seen], interval)
    if len(marks) == 2:
        first, second = marks
        add_row("difference", "fitted", first.fitted - second.fitted, difference)
        add_row("difference", "fresh", first.fresh - second.fresh, difference)
    return markdown(rows)


def interval(values: np.ndarray) -> str:
    mean, margin, _ = estimate(values)
    return f"{mean:.3f} ± {margin:.3f}"


def difference(gaps: np.ndarray) -> str:
    mean, _, p_value = estimate(gaps)
    return f"{mean:+.3f} (p = {p_value:.1g})"


def markdown(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |" for row in ruled
    )
