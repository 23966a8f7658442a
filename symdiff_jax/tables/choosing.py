"""The inputs, the target and the errors that a user means, on the rows that have them all."""

import re
from typing import NamedTuple

import numpy as np

from symdiff_jax.errors import InputError
from symdiff_jax.expressions.template import columns_named, may_use_any_column
from symdiff_jax.tables.table import Table, listed


class Chosen(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    sigma: np.ndarray | None
    features: list[str]
    target: str
    lines: np.ndarray
    remarks: list[str]


def choose(
    table: Table, target: str = "", features: str = "", sigma: str = "", template: str | None = None
) -> Chosen:
    """Empty names take their defaults. The default inputs of a `template` are those it names."""
    errors = [table.find(sigma)] if sigma else []
    inputs = [table.find(name) for name in _split(features, table)]
    unclaimed = [name for name in table.columns if name not in (*errors, *inputs)]
    if not (target or unclaimed):
        raise InputError("no column is left to be the target")
    target = table.find(target) if target else unclaimed[-1]
    if target in (*inputs, *errors):
        raise InputError(f"{target!r} is the target, so it cannot also be an input or its errors")
    inputs = list(dict.fromkeys(inputs)) or [name for name in unclaimed if name != target]
    if not inputs:
        raise InputError(f"the table has no numeric column besides the target, {target!r}")
    if template and not (features or may_use_any_column(template)):
        inputs = columns_named(template, inputs) or inputs

    values = table.values([*inputs, target, *errors])
    remarks = list(table.remarks)
    whole = np.isfinite(values).all(axis=1)
    if not whole.any():
        raise InputError(
            "every row lacks a finite value in some column: choose columns with --features"
        )
    if not whole.all():
        partial = listed(table.lines[~whole].tolist())
        remarks.append(f"left out lines with missing or infinite values: {partial}")
        values = values[whole]
    lines, spread = table.lines[whole], values[:, -1] if errors else None
    if spread is not None and spread.min() <= 0:
        raise InputError(
            f"line {lines[spread.argmin()]} has an error of {spread.min():g} in {errors[0]!r}, "
            "which must be positive"
        )
    return Chosen(
        values[:, : len(inputs)], values[:, len(inputs)], spread, inputs, target, lines, remarks
    )


def _split(names: str, table: Table) -> list[str]:
    """At commas, except within backticks or a column's own name."""
    return [names] if names in table.columns else re.findall(r"\s*`[^`]*`|[^,]+", names)
