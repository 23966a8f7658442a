"""The candidates that a search begins with."""

import numpy as np

from symdiff_jax.fitting.starts import wild_starts
from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.parameters import UNKNOWN, Parameter
from symdiff_jax.formulas.scaling import log_slopes
from symdiff_jax.formulas.template import Template
from symdiff_jax.formulas.terms import Sum, Term, constant, from_postfix, monomial
from symdiff_jax.problems.layout import Layout
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.entries import Candidate
from symdiff_jax.search.pieces import Piece
from symdiff_jax.search.state import State
from symdiff_jax.statistics.likelihood import Likelihood
from symdiff_jax.support.errors import InputError


def seeds(state: State, guess: Template | None = None) -> list[Candidate]:
    """Under the most even noise model, and the most nearly proportional."""
    problem = state.problem
    extremes = [problem.likelihood(noise) for noise in (problem.noises[0], problem.noises[-1])]
    if problem.template.is_open:
        return _open_seeds(problem, extremes, [_in_natural_units(guess, problem)] if guess else [])
    return _template_seeds(state, extremes)


def _open_seeds(
    problem: Problem, likelihoods: list[Likelihood], guesses: list[Sum]
) -> list[Candidate]:
    """A constant, the user's guess, a plane and the power law that logarithms suggest."""
    (x, y, *_), count = problem.data, problem.num_variables
    slopes = log_slopes(x, y)
    power_law = Term(
        1.0, tuple(map(Parameter, np.where(problem.positive, slopes, np.rint(slopes))))
    )
    offset = constant(0.1, count)
    plane = (offset, *(monomial(1.0, count, (k, 1.0)) for k in range(count)))
    held, freed = [(offset,), *guesses, plane], [*guesses, (power_law,), (power_law, offset), plane]
    return [
        Candidate((Piece.of(formula),), np.empty((1, 0)), likelihood, holds)
        for holds, formulas in ((True, held), (False, freed))
        for formula in formulas
        for likelihood in likelihoods
    ]


def _template_seeds(state: State, likelihoods: list[Likelihood]) -> list[Candidate]:
    """Every hole as a constant, and then each in turn as a power product."""
    problem, guesses, count = state.problem, state.guesses, state.problem.num_variables
    x, y = problem.data.x * problem.x_sizes[:, None], problem.data.y * problem.y_size
    number, product = (constant(UNKNOWN, count),), (Term(UNKNOWN, (UNKNOWN,) * count),)
    holes = range(len(problem.template.holes))
    return [
        Candidate(
            tuple(guesses.piece(product if k in chosen else number) for k in holes),
            wild_starts(problem.template, x, y, problem.settings.template_starts, guesses.rng),
            likelihood,
        )
        for chosen in ((), holes, *zip(holes))
        for likelihood in likelihoods
    ]


def _in_natural_units(guess: Template, problem: Problem) -> Sum:
    if guess.names or guess.holes:
        extra = guess.names[0] if guess.names else "?"
        raise InputError(f"a guess holds only numbers and input columns, and {extra} is neither")
    layout = Layout.of(guess, (), problem.x_sizes, problem.y_size, problem.signed)
    numbers = [number if number % 0.5 == 0 else Parameter(number) for number in layout.numbers]
    try:
        return pivoted(
            from_postfix(layout.skeleton, numbers, problem.num_variables), problem.positive
        )
    except ArithmeticError as error:
        raise InputError("the guess is undefined, or too large for a float") from error
