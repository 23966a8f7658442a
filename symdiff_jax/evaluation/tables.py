"""Marks as Markdown tables."""

from collections.abc import Sequence

import numpy as np

from symdiff_jax.evaluation.exam import Marks
from symdiff_jax.evaluation.metrics import TOLERANCES, estimate

HEADINGS = ("R2", *(f"Acc {tolerance}" for tolerance in TOLERANCES), "valid")


def table_2(names: Sequence[str], marks: Sequence[Marks], seen: np.ndarray | None) -> str:
    """Means with 95% intervals and, for two models, their difference with paired t-tests."""
    rows = [["model", "points", "problems", *HEADINGS]]
    for name, (_, fitted, fresh, _) in zip(names, marks, strict=True):
        groups = {"fitted": fitted, "fresh": fresh}
        if seen is not None and seen.any() and not seen.all():
            groups |= {
                "fitted, seen skeletons": fitted[seen],
                "fitted, unseen skeletons": fitted[~seen],
            }
        for label, scores in groups.items():
            if len(scores := _known(scores)):
                rows.append(
                    [name, label, str(len(scores)), *(interval(column) for column in scores.T)]
                )
    if len(marks) == 2:
        first, second = marks
        for label, gaps in (
            ("fitted", first.fitted - second.fitted),
            ("fresh", first.fresh - second.fresh),
        ):
            if len(gaps := _known(gaps)):
                rows.append(
                    [
                        "difference",
                        label,
                        str(len(gaps)),
                        *(difference(column) for column in gaps.T),
                    ]
                )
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
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in ruled)


def _known(scores: np.ndarray) -> np.ndarray:
    return scores[~np.isnan(scores[:, 0])]
