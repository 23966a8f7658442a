"""Candidates for one right-hand side, from the same search as a table's, in the weak form."""

import contextlib
import copy
import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.formulas.terms import Sum, Term, add, multiply
from symdiff_jax.odes.weak_form import WeakForm
from symdiff_jax.problems.measurements import Measurements
from symdiff_jax.problems.options import Options
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.curve_fit import curve_fit
from symdiff_jax.search.loading import Loader
from symdiff_jax.search.loop import search
from symdiff_jax.search.moves import moves_of
from symdiff_jax.search.seeds import seeds
from symdiff_jax.search.state import State

# These moves need rows whose errors are independent.
_UNSUITED = """
    renoise reduce rational laws dimensions peaks breaks peel phases anneal invert
"""
_LEAST_VARIANCE = 0.5
_PATIENCE = 0.43  # Of a table's, as a right-hand side is refitted in the end.


class Proposal(NamedTuple):
    """A right-hand side over all the columns, -log p(form), and its score in the weak form."""

    side: Predictor
    prior: float
    nats: float


def proposals(
    form: WeakForm,
    columns: tuple[str, ...],
    options: Options,
    budget: Budget,
    on_round: Callable[[], None],
) -> list[Proposal]:
    """The best first. Ctrl-C ends the budget, and keeps what has been found."""
    settings = dataclasses.replace(
        options.settings, noisy_patience=_PATIENCE * options.settings.noisy_patience
    )
    for move in _UNSUITED.split():
        settings = settings.without(move)
    options = copy.replace(options, laws=False, settings=settings)
    measured = Measurements.of(
        form.table, form.rates, columns, "the rate", options, form.weights, True
    )
    problem = measured.problem
    if not problem.template.holes:
        entries = [curve_fit(problem, budget, options.seed)]
    else:
        projection = np.zeros((len(form.projection), len(problem.data.y)))
        np.add.at(projection.T, measured.rows, form.projection.T)
        projection *= problem.y_size / problem.data.weights
        data = problem.data._replace(projection=projection)
        problem = copy.replace(problem, data=data, least_variance=_LEAST_VARIANCE)
        loader = Loader(options, problem.limits.banned, budget)
        state = State(problem, settings, moves_of(settings), budget, loader.proposer, options.seed)
        try:
            for _ in search(state, seeds(state)):
                on_round()
        except KeyboardInterrupt:
            if not state.archive.best:
                raise
            budget.candidates = 0
        state.settle()
        entries = state.archive.leaders()
    found = []
    for entry in entries:
        with contextlib.suppress(ArithmeticError):
            parts = [*map(_multiplied_out, measured.in_users_units(entry.spelled))]
            side = measured.form(measured.template, parts, entry.own).over(
                measured.columns, columns
            )
            found.append(Proposal(side, entry.prior, entry.nats))
    return found


def _multiplied_out(formula: Sum) -> Sum:
    """Each process then has a term and a rate of its own, which other equations can share."""
    terms = list[Sum]()
    for coefficient, exponents, factors in formula:
        if len(factors) == 1 and not factors[0].function and factors[0].power == 1:
            terms += [
                multiply((Term(coefficient, exponents),), (inner,)) for inner in factors[0].argument
            ]
        else:
            terms.append((Term(coefficient, exponents, factors),))
    return add(*terms)
