"""The formulas that the user sees: the choice, and the best smaller and larger ones."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from symdiff_jax.compiled import clock
from symdiff_jax.errors import InputError
from symdiff_jax.fitting.formula import Formula
from symdiff_jax.search.limits import Limits
from symdiff_jax.search.presenting import Presenter
from symdiff_jax.search.scoring import Entry

_MOST_OTHERS = 12
_CLOSER = 0.98  # A formula larger than the choice must cut its loss to this share.


class Front(NamedTuple):
    """Formulas by size, the place of the choice among them, and the entry behind the choice."""

    formulas: list[Formula]
    choice: int
    entry: Entry


def make_front(
    presenter: Presenter, entries: Sequence[Entry], limits: Limits, deadline: float
) -> Front:
    """`entries` are by description length. Past the deadline no more join the choice."""

    def presented(entry: Entry, on_all_rows: bool) -> Formula | None:
        formula = presenter.formula(entry, on_all_rows)
        small = formula and (limits.max_size == math.inf or formula.size <= limits.max_size)
        return formula if small else None

    for best in entries:
        if chosen := presented(best, on_all_rows=True):
            break
    else:
        within = " within operators and max_size" * limits.bind
        raise InputError(f"no formula that is finite on every row was found{within}")

    steps: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: (entry.complexity.total, entry.loss)):
        if not steps or entry.loss < _CLOSER * steps[-1].loss:
            steps.append(entry)
    others: list[Formula] = []
    for entry in steps[:: -(-len(steps) // _MOST_OTHERS)]:
        if entry is best or clock() > deadline:
            continue
        if formula := presented(entry, on_all_rows=False):
            closer = entry.loss < _CLOSER * best.loss and not best.is_exact
            smaller = formula.size < chosen.size and formula.r2 < chosen.r2
            others += [formula] * (smaller or (closer and formula.size > chosen.size))

    front: list[Formula] = []
    for formula in sorted([chosen, *others], key=lambda formula: (formula.size, -formula.r2)):
        if formula is chosen or not front or formula.r2 > front[-1].r2:
            front.append(formula)
    return Front(front, front.index(chosen), best)
