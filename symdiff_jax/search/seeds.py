"""The candidates that a search begins with."""

from collections.abc import Sequence

import numpy as np

from symdiff_jax.errors import InputError
from symdiff_jax.expressions.canonical import pivoted
from symdiff_jax.expressions.template import Template
from symdiff_jax.expressions.terms import Sum, Term, constant, from_postfix
from symdiff_jax.fitting.starts import wild_starts
from symdiff_jax.search.frame import Frame
from symdiff_jax.search.pieces import Guesses, Piece
from symdiff_jax.search.scoring import Candidate
from symdiff_jax.search.task import Noise, Task

_TEMPLATE_STARTS = 256


def open_seeds(task: Task, noises: Sequence[Noise], guess: Template | None) -> list[Candidate]:
    """A constant, the user's guess, a plane and the power law that logarithms suggest."""
    x, y, count = task.data.x, task.data.y, task.num_variables
    usable = (y != 0) & (x != 0).all(axis=0)
    design = np.vstack([np.ones(usable.sum()), np.log(np.abs(x[:, usable]))]).T
    slopes = np.linalg.lstsq(design, np.log(np.abs(y[usable])))[0][1:].clip(-12, 12)
    power_law = Term(1.0, tuple(np.where(task.positive, slopes, np.rint(slopes)).tolist()))
    offset = constant(0.1, count)
    plane = (offset, *(Term(1.0, tuple(row)) for row in np.eye(count).tolist()))
    guessed = [_in_natural_units(guess, task)] if guess else []

    def seeds(formulas: list[Sum], tight: bool) -> list[Candidate]:
        return [
            Candidate((Piece.of(formula),), np.empty((1, 0)), noise, tight)
            for formula in formulas
            for noise in _extremes(noises)
        ]

    loose = seeds([*guessed, (power_law,), (power_law, offset), plane], tight=False)
    return [*seeds([(offset,), *guessed], tight=True), *loose, seeds([plane], tight=True)[0]]


def template_seeds(
    task: Task, template: Template, noises: Sequence[Noise], guesses: Guesses
) -> list[Candidate]:
    """Every hole as a constant, and then each in turn as a power product."""
    x, y, count = task.data.x * task.x_sizes[:, None], task.data.y * task.y_size, task.num_variables
    number = (constant(np.nan, count),)
    product = (Term(np.nan, (np.nan,) * count),)
    holes = range(len(template.holes))
    fillings = [
        [product if k in chosen else number for k in holes] for chosen in ((), holes, *zip(holes))
    ]
    return [
        Candidate(
            tuple(map(guesses.piece, parts)),
            wild_starts(template, x, y, _TEMPLATE_STARTS, guesses.rng),
            noise,
        )
        for parts in fillings
        for noise in _extremes(noises)
    ]


def _extremes(noises: Sequence[Noise]) -> Sequence[Noise]:
    """Additive noise, and the most nearly proportional."""
    return noises[:: max(len(noises) - 1, 1)]


def _in_natural_units(guess: Template, task: Task) -> Sum:
    if guess.names or guess.holes:
        extra = guess.names[0] if guess.names else "?"
        raise InputError(f"a guess holds only numbers and input columns, and {extra} is neither")
    layout = Frame(guess, task.x_sizes, task.y_size, task.signed).layout(())
    try:
        return pivoted(
            from_postfix(layout.skeleton, layout.values.tolist(), task.num_variables), task.positive
        )
    except ArithmeticError as error:
        raise InputError("the guess is undefined, or too large for a float") from error
