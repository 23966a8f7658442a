import copy
import math

import numpy as np
import pytest

from symdiff_jax.formulas.template import Template
from symdiff_jax.formulas.terms import Term, call, constant, values_of
from symdiff_jax.problems.limits import Limits
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.crew import Crew
from symdiff_jax.search.moves.dissect import dissect
from symdiff_jax.search.parts import parts_of
from symdiff_jax.search.scoring import score
from symdiff_jax.search.state import State
from symdiff_jax.settings import Settings
from symdiff_jax.statistics.noise import Data

INSIDE = (call(0.4, "exp", Term(0.5, (0.0, 0.0, 1.0))),)
SERIES = tuple(Term(0.4 * 0.5**k / math.factorial(k), (0.0, 0.0, k)) for k in range(7))


def law(inside):
    return Term(2.0, (1.0, 1.0, 0.0)), call(1.5, "ln", Term(1.0, (0.0, 1.0, 0.0)), *inside)


@pytest.fixture
def near_miss(rng):
    """The law's entry, with a truncated series in place of its inside."""
    x, settings = rng.uniform(0.3, 3, (3, 200)), Settings(invert_after=0, dissect_wait=0)
    data = Data.of(x, values_of(law(INSIDE), x))
    problem = Problem.of(data, Template.open(3), Limits(), settings)
    problem = copy.replace(problem, data=data, x_sizes=np.ones(3), y_size=1.0)
    return score(problem, (law(SERIES),), (), problem.likelihood(problem.noises[0]))


def test_each_part_rebuilds_its_formula_and_its_target_mends_the_fit(near_miss):
    (x, y, *_), parts = near_miss.problem.data, [*parts_of(near_miss)]
    misfit = y - values_of(law(SERIES), x)
    assert len(parts) > 2 and abs(misfit[:5]).max() > 1e-4
    for part in parts:
        np.testing.assert_allclose(
            values_of(part.rebuild(part.terms), x), values_of(law(SERIES), x)
        )
        for row, wanted in enumerate(part.target().y[:5]):
            mended = values_of(part.rebuild((constant(wanted, 3),)), x)[row]
            assert abs(mended - y[row]) < misfit[row] ** 2 + 1e-9


def test_a_series_within_the_right_outside_is_replaced_by_its_function(near_miss):
    problem, budget = near_miss.problem, Budget(math.inf, math.inf, Crew())
    state = State(problem, problem.settings, {}, budget, lambda *_: None, seed=0)
    state.record([near_miss])
    with np.errstate(all="ignore"):
        for _, candidates in zip(range(8), dissect(state), strict=False):
            state.submit(list(candidates))
            state.settle()
    assert not near_miss.is_exact and state.leader.is_exact and state.leader.size < near_miss.size
