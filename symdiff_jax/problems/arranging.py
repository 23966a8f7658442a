"""Chooses a table's columns, and sorts them and its rows so that their order cannot matter."""

from collections.abc import Sequence

import numpy as np

from symdiff_jax.formulas.postfix import MAX_VARIABLES, MODEL_VARIABLES
from symdiff_jax.formulas.scaling import typical_sizes
from symdiff_jax.problems.screening import screen
from symdiff_jax.support.errors import InputError

_MOST_ROWS = 8192  # That are compared with each other.


def copies(table: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """For each row, the first that equals it. None unless there are mere copies to merge.

    Copies are no new evidence, and would make any interpolation look exact. Where equal inputs
    also give other targets, equal rows are repeated measurements, which are evidence.
    """
    if len(y) > _MOST_ROWS or len(np.unique(y)) == len(y):
        return None
    _, first, group = np.unique(table, axis=0, return_index=True, return_inverse=True)
    return first[group] if len(first) < len(y) and (y == y[first[group]]).all() else None


def arrange(
    table: np.ndarray, y: np.ndarray, named: Sequence[int], only_named: bool, seed: int
) -> tuple[np.ndarray, list[int], dict[str, list[int]]]:
    """A shuffle of the rows, the columns to use, and the others by the reason for dropping them.

    At most MAX_VARIABLES columns are used, among them all the `named` ones.
    """
    if len(named) > MAX_VARIABLES:
        raise InputError(f"a formula may use at most {MAX_VARIABLES} columns")
    rows = np.argsort(y)
    if len(y) <= _MOST_ROWS:  # The inputs settle ties.
        rows = np.lexsort(
            (np.arcsinh(table / typical_sizes(table.T)).round(9).sum(axis=1).round(6), y)
        )
    rows = np.random.default_rng(seed).permutation(rows)

    sample = table[rows[:_MOST_ROWS]].T
    sizes = typical_sizes(sample)
    x = sample / sizes[:, None]
    keys = np.arcsinh(x) @ np.cos(np.arange(x.shape[1]))
    # A constant column says nothing, and nor does a multiple of an earlier one.
    varying = np.flatnonzero(table.min(axis=0) < table.max(axis=0)).tolist()
    distinct = {
        hash((table[:, k] / sizes[k]).round(11).tobytes()): k for k in [*reversed(varying), *named]
    }
    others = [] if only_named else sorted(set(distinct.values()) - set(named), key=keys.__getitem__)
    if others and len(named) + len(others) > MODEL_VARIABLES:
        everything = [*named, *others]
        ranked = [everything[k] for k in screen(x[everything], y[rows[:_MOST_ROWS]], MAX_VARIABLES)]
        others = [k for k in ranked if k not in named][: MAX_VARIABLES - len(named)]
    kept, dropped = sorted([*named, *others], key=keys.__getitem__), dict[str, list[int]]()
    for k in () if only_named else sorted(set(range(len(x))) - set(kept)):
        reason = "repeat another" if k not in distinct.values() else "show no effect on the target"
        dropped.setdefault(reason if k in varying else "never change", []).append(k)
    return rows, kept or [0], dropped
