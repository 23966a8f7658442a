"""Moves that start from a near miss on noisy rows."""

import dataclasses

import numpy as np
import pytest

from symdiff_jax.formulas.terms import used_variables
from symdiff_jax.problems.design import PLAIN
from symdiff_jax.problems.measurements import Measurements
from symdiff_jax.problems.options import Options
from symdiff_jax.search.annealer import summary
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.crew import Crew
from symdiff_jax.search.moves.extend import extend
from symdiff_jax.search.moves.overtones import overtones
from symdiff_jax.search.moves.reduce import _reductions
from symdiff_jax.search.pursuit import Insertion
from symdiff_jax.search.seeds import seeds
from symdiff_jax.search.state import State
from symdiff_jax.settings import Settings

NOISE = 0.01


@pytest.fixture
def led_by(rng):
    def make(guess, x, law):
        y, options = rng.normal(law, NOISE), Options(guess=guess, noise="absolute")
        measured = Measurements.of(x.T, y, list("abcd")[: len(x)], "y", options, None, False, PLAIN)
        settings = dataclasses.replace(Settings(), extend_after=0)
        state = State(measured.problem, settings, {}, Budget(np.inf, np.inf, Crew()), None, 0)
        state.submit(seeds(state, measured.guess)[2:3])  # The guess alone.
        state.settle()
        return state

    return make


def error_after(move, state):
    """The leader's, in the user's units, after one turn."""
    state.submit(list(next(move(state))))
    state.settle()
    data = state.problem.data
    return np.std(data.y - state.leader.predictor.values(data.x)) * abs(state.problem.y_size)


def test_a_new_term_shares_the_factor_of_an_old_one(rng, led_by):
    a, b, c, d = x = rng.uniform(0.5, 3, (4, 300))
    state = led_by("a*exp(-0.7*d)", x, (a + 0.1 * b**2 * np.cos(c)) * np.exp(-0.7 * d))
    assert error_after(extend, state) < 1.15 * NOISE
    assert len(state.leader.spelled[0]) == 1


def test_the_gains_of_pairs_are_those_of_their_products(rng, led_by):
    x = rng.uniform(0.5, 3, (2, 100))
    at = Insertion(led_by("a*b", x, x[0] * x[1] + np.sin(x[0])).leader, 0)
    left, right = rng.normal(size=(5, 100)), 1e60 * rng.normal(size=(3, 100))
    gains, steps = at.gains((left[:, None] * right).reshape(15, 100))
    shares, own_steps = at.pair_gains(left.astype(np.float32), right)
    np.testing.assert_allclose(shares.ravel() * (at.residuals @ at.residuals), gains, rtol=1e-2)
    np.testing.assert_allclose(own_steps.ravel(), steps, rtol=1e-2)


def test_a_second_mode_is_found_under_the_envelope_of_the_first(rng, led_by):
    a, b, c = x = rng.uniform(0.5, 4, (3, 300))
    law = a * (np.cos(1.3 * b * c) + 0.05 * np.cos(3.1 * b * c))
    assert error_after(overtones, led_by("a*cos(1.3*b*c)", x, law)) < 1.15 * NOISE


def test_a_doubtful_factor_becomes_a_problem_in_its_own_variable(rng, led_by):
    a, b, c, d = x = rng.uniform(0.5, 3, (4, 300))
    law = (a + 2 * b * np.cos(c) + c**2) * (0.8 * d + 0.3) / (0.8 * d + 1.3)
    state = led_by("(a + 2*b*cos(c) + c**2)*tanh(0.25*d + 0.3)", x, law)
    smallest = min(_reductions(state), key=lambda reduction: len(reduction.variables))
    (variable,) = smallest.variables
    (place,) = used_variables(variable)
    np.testing.assert_allclose(
        np.sort(state.problem.data.x[place]) * state.problem.x_sizes[place], np.sort(d)
    )


def test_a_summary_keeps_the_few_large_rows_and_the_size_of_a_misfit(rng, led_by):
    x = np.exp(rng.uniform(-2.5, 2, (1, 500)))
    leader = led_by("0.3/a**2", x, 0.3 / x[0] ** 2).leader
    data = leader.likelihood.data
    summaries = [summary(leader, 64, rng) for _ in range(40)]
    assert all(len(each.y) == 64 and data.x.min() in each.x for each in summaries)
    misfits = [np.sum((each.weights / each.x[0]) ** 2) for each in summaries]
    assert np.mean(misfits) == pytest.approx(np.sum((data.weights / data.x[0]) ** 2), rel=0.05)
