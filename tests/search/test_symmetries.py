import random

import numpy as np
import pytest

from symdiff_jax.formulas.terms import Factor, Term, substitute, values_of
from symdiff_jax.problems.design import PLAIN
from symdiff_jax.problems.measurements import Measurements
from symdiff_jax.problems.options import Options
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.crew import Crew
from symdiff_jax.search.finding import find_law
from symdiff_jax.search.moves.reduce import is_credible
from symdiff_jax.search.reduction import Reduction
from symdiff_jax.search.seeds import seeds
from symdiff_jax.search.state import State
from symdiff_jax.search.symmetries import reduce_variables
from symdiff_jax.settings import Settings
from symdiff_jax.statistics.noise import Data


def reduced(law, x, seed=0):
    data = Data.of(x, law(*x))
    return reduce_variables(
        lambda x: law(*x), data, 0.0, np.ones(len(x)), random.Random(seed), Settings()
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "law, groups",
    [
        (lambda a, b, c, d: a * np.tanh(b * c**0.5 / d), 1),
        (lambda a, b, c, d: np.log(1 + (a + b) / (c + d)), 1),
        (lambda a, b, c, d: d**2 * np.sin(a - b) / (1 + c), 2),
        (lambda a, b, c, d: np.exp(-a / b) + c, 2),
        (lambda a, b, c, d: np.sin(a) * np.cos(b) + np.exp(c) * np.log(d), 4),
    ],
)
def test_points_with_equal_groups_have_equal_reduced_targets(law, groups, seed, rng):
    x = rng.uniform(1, 3, (4, 200))
    variables, multiplier, *_ = reduced(law, x, seed)
    assert len(variables) == groups

    def slopes(function):
        return np.array([function(x + h[:, None]) - function(x - h[:, None]) for h in steps])

    # The reduced target may change only along directions in which some group does.
    steps = 1e-5 * np.eye(4)
    spans = np.array([slopes(lambda x, v=v: values_of(v, x)) for v in variables]).T
    changes = slopes(lambda x: law(*x) / values_of(multiplier, x)).T[..., None]
    np.testing.assert_allclose(spans @ np.linalg.pinv(spans) @ changes, changes, atol=1e-10)


def test_a_column_that_crosses_zero_is_never_a_divisor(rng):
    x = rng.uniform(-1, 1, (2, 200))
    assert len(reduced(np.hypot, x).variables) == 2


def test_substitution_agrees_with_composition(rng):
    wave = Factor("sin", (Term(0.7, (1.0, -1.0)),), 2.0)
    formula = (Term(2.0, (0.5, 0.0), (wave,)), Term(-1.0, (0.0, 3.0)))
    total = (Term(1.0, (1.0, 0.0, 0.0)), Term(0.3, (0.0, 1.0, 0.0)))
    bases = [total, (Term(2.0, (0.0, -1.0, 1.5)),)]
    x = rng.uniform(1, 3, (3, 20))
    inner = np.array([values_of(base, x) for base in bases])
    np.testing.assert_allclose(values_of(substitute(formula, bases), x), values_of(formula, inner))


def test_a_law_of_one_group_in_seven_columns_is_found(rng):
    def law(a, b, c, d, e, f, g):
        return a * (1 - np.exp(-(b + c) * d / (e * (f + g)))) / d

    x, fresh = rng.uniform(1, 3, (7, 400)), rng.uniform(0.1, 9, (7, 50))
    result = find_law(x.T, law(*x), list("abcdefg"), options=Options(max_candidates=3000))
    np.testing.assert_allclose(result.formula().predict(fresh), law(*fresh), rtol=1e-8)


def test_a_factor_does_not_hide_the_group_in_the_rest(rng):
    def law(a, b, c, d):
        return np.sin(a) * np.exp(-b * c / (a * d)) / (1 + b * c / (a * d))

    x, fresh = rng.uniform(1, 3, (4, 400)), rng.uniform(0.1, 9, (4, 50))
    result = find_law(x.T, law(*x), list("abcd"), options=Options(max_candidates=3000))
    np.testing.assert_allclose(result.formula().predict(fresh), law(*fresh), rtol=1e-8)


def test_a_poor_leaders_group_is_believed_only_if_the_rows_collapse_on_it(rng):
    x = rng.uniform(0.5, 3, (3, 500))
    y = x[0] * (2 + np.sin(4 * x[1] * x[2]))
    problem = Measurements.of(x.T, y, list("abc"), "y", Options(), None, False, PLAIN).problem
    state = State(problem, Settings(), {}, Budget(np.inf, np.inf, Crew()), None, 0)
    state.submit(seeds(state))
    state.settle()
    credible = [
        is_credible(Reduction(((Term(1.0, tuple(1 - own)),),), (Term(1.0, tuple(own)),)), state)
        for own in np.eye(3)
    ]
    scales = np.isclose(problem.data.x * problem.x_sizes[:, None], x[0, 0]).any(axis=1)
    assert state.leader.is_scattered and credible == scales.tolist()
