"""The general distribution: scientific formulas over 1 to 10 columns of any range, with noise."""

import contextlib
import dataclasses
import math
import random
from typing import NamedTuple

import numpy as np

from symdiff_jax.data.formula_grammar import FormulaDraw
from symdiff_jax.data.problems import Problems, problem_seeds
from symdiff_jax.data.units import in_units, typical_sizes
from symdiff_jax.expressions.canonical import pivoted
from symdiff_jax.expressions.postfix import MAX_VARIABLES, PAD, Vocabulary
from symdiff_jax.expressions.terms import Sum, scale, to_postfix
from symdiff_jax.randomness import Odds

_WORDS = "M C 1 2 3 4 + * / ** sqrt abs exp ln sin cos tan tanh arcsin arccos arctan"
VOCABULARY = Vocabulary((PAD, *_WORDS.split()), length=20)
_COLUMN_ODDS = (15, 18, 20, 16, 11, 8, 5, 3, 2, 2)  # Of 1 to 10 columns.
_RANGE_ODDS = Odds({"uniform": 43, "log-uniform": 33, "from zero": 8, "signed": 11, "integer": 5})
_MOST_ROWS = 1000


class GeneralProblem(NamedTuple):
    """A problem in natural units."""

    x: np.ndarray
    y: np.ndarray
    formula: Sum


@dataclasses.dataclass(frozen=True)
class GeneralSource:
    """Problems in natural units, as models see them, or with `any_units` in random ones."""

    seed: int
    any_units: bool = False

    def take(self, indices: np.ndarray) -> Problems:
        records = []
        for seed in problem_seeds(self.seed, indices).tolist():
            rng, generator = random.Random(seed), np.random.default_rng(seed)
            x, y, formula = draw_problem(rng, generator)
            if self.any_units:
                sizes = 10 ** generator.normal(0, 2, len(x) + 1)
                with contextlib.suppress(OverflowError):  # Then it stays in natural units.
                    formula = in_units(formula, sizes[1:], sizes[0])
                    x, y = x * sizes[1:, None], y * sizes[0]
            skeleton, numbers = to_postfix(formula)
            records.append((x, y, skeleton, np.array(numbers)))
        return Problems(*zip(*records, strict=True))


def draw_problem(rng: random.Random, generator: np.random.Generator) -> GeneralProblem:
    num_columns = rng.choices(range(1, MAX_VARIABLES + 1), _COLUMN_ODDS)[0]
    fewest_rows = 200 if rng.random() < 0.75 else 3 + 2 * num_columns
    num_rows = round(_log_uniform(rng, fewest_rows, _MOST_ROWS if fewest_rows == 200 else 200))
    while True:
        x = _draw_columns(rng, generator, num_columns, num_rows)
        useful = num_columns if rng.random() < 0.8 else rng.randint(1, num_columns)
        if drawn := draw_formula(rng, x, rng.sample(range(num_columns), useful)):
            break
    formula, y = drawn
    if rng.random() < 0.55:
        level = _log_uniform(rng, 2e-3 if rng.random() < 0.8 else 1e-6, 0.1)
        deviation = y if rng.random() < 0.35 else np.sqrt(y @ y / len(y))
        y = y + level * deviation * generator.standard_normal(num_rows)
    size = float(typical_sizes(y))
    return GeneralProblem(x, y / size, scale(formula, 1 / size))


def draw_formula(
    rng: random.Random, x: np.ndarray, relevant: list[int], attempts: int = 6
) -> tuple[Sum, np.ndarray] | None:
    """A canonical formula that is finite on these points, with its values, if one turns up."""
    for _ in range(attempts):
        draw = FormulaDraw(rng, x, relevant)
        try:
            formula, y = draw.formula()
            if not 1e-60 < np.abs(y).max() < 1e60 or np.ptp(y) < 1e-6 * abs(y[0]):
                continue
            formula = pivoted(formula, draw.positive)
        except ArithmeticError:
            continue
        skeleton, constants = to_postfix(formula)
        if VOCABULARY.covers(skeleton) and math.isfinite(sum(constants)):
            return formula, y
    return None


def _draw_columns(
    rng: random.Random, generator: np.random.Generator, count: int, rows: int
) -> np.ndarray:
    """Columns in natural units. Those of one table often share their kind and their width."""
    x = generator.random((count, rows))
    usual = _RANGE_ODDS.draw(rng), rng.random()
    variety = rng.choice((0.1, 0.4, 1.0))
    signed_share = rng.choice((0.0, 0.0, 0.3, 0.7))
    for column in x:
        kind, width = (_RANGE_ODDS.draw(rng), rng.random()) if rng.random() < variety else usual
        if kind == "uniform":
            column += 1 / (0.05 * 40**width if rng.random() < 0.06 else 0.8 * 25**width)
        elif kind == "log-uniform":
            column[:] = np.exp(column * 2 * 5**width)
            if rng.random() < signed_share:
                column *= generator.choice((-1, 1), rows)
        elif kind == "signed":
            column -= 0.5 if rng.random() < 0.6 else rng.uniform(0.1, 0.9)
        elif kind == "integer":
            column[:] = np.floor(column * 4 * 25**width) + rng.choice((0, 1, 1))
    return x / typical_sizes(x)[:, None]


def _log_uniform(rng: random.Random, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()
