"""Chooses a table's columns, and sorts them and its rows so that their order cannot matter."""

from collections.abc import Sequence

import numpy as np

from symdiff_jax.data.units import typical_sizes
from symdiff_jax.errors import InputError
from symdiff_jax.expressions.postfix import MAX_VARIABLES
from symdiff_jax.search.screening import screen
from symdiff_jax.search.task import FINISHING_ROWS


def copies(table: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """For each row, the first that equals it. None unless there are mere copies to merge.

    Copies are no new evidence, and would make any interpolation look exact. Where equal inputs
    also give other targets, equal rows are repeated measurements, which are evidence.
    """
    if len(y) > FINISHING_ROWS or len(np.unique(y)) == len(y):
        return None
    _, first, group = np.unique(table, axis=0, return_index=True, return_inverse=True)
    return first[group] if len(first) < len(y) and (y == y[first[group]]).all() else None


def arrange(
    table: np.ndarray, y: np.ndarray, named: Sequence[int], only_named: bool, seed: int
) -> tuple[np.ndarray, list[int]]:
    """A shuffle of the rows, and at most MAX_VARIABLES columns, among them all the `named` ones."""
    if len(named) > MAX_VARIABLES:
        raise InputError(f"a formula may use at most {MAX_VARIABLES} columns")
    rows = np.argsort(y)
    if len(y) <= FINISHING_ROWS:  # The inputs settle ties.
        rows = np.lexsort(
            (np.arcsinh(table / typical_sizes(table.T)).round(9).sum(axis=1).round(6), y)
        )
    rows = np.random.default_rng(seed).permutation(rows)

    sample = table[rows[:FINISHING_ROWS]].T
    x = sample / typical_sizes(sample)[:, None]
    keys = np.arcsinh(x) @ np.cos(np.arange(x.shape[1]))
    # A constant column says nothing, and nor does a multiple of an earlier one.
    varying = np.flatnonzero(table.min(axis=0) < table.max(axis=0)).tolist()
    distinct = {x[k].round(11).tobytes(): k for k in [*reversed(varying), *named]}
    others = [] if only_named else sorted(set(distinct.values()) - set(named), key=keys.__getitem__)
    if len(named) + len(others) > MAX_VARIABLES:
        everything = [*named, *others]
        ranked = [
            everything[k] for k in screen(x[everything], y[rows[:FINISHING_ROWS]], MAX_VARIABLES)
        ]
        others = [k for k in ranked if k not in named][: MAX_VARIABLES - len(named)]
    return rows, sorted([*named, *others], key=keys.__getitem__) or [0]
