import numpy as np

from symdiff_jax.formulas.template import Template
from symdiff_jax.formulas.terms import values_of
from symdiff_jax.problems.limits import Limits
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.dictionary import dictionary_of
from symdiff_jax.search.growth import Growth
from symdiff_jax.settings import Settings
from symdiff_jax.statistics.noise import Data


def attempts(x, y, count):
    problem = Problem.of(Data.of(x, y), Template.open(len(x)), Limits.of(None, None), Settings())
    with np.errstate(all="ignore"):
        dictionary = dictionary_of(problem, 500, 0, 320)
        for seed in range(count):
            growth = Growth(dictionary, problem.data.y[:320], np.random.default_rng(seed))
            yield growth.exact_sum(), growth.rounds, problem.data


def test_a_grown_sum_has_the_laws_terms_and_holds_on_other_rows(rng):
    a, b, c, d = x = rng.uniform(-3, 3, (4, 500))
    y = 1.7 * a**3 * b**2 * np.sin(c) / d - 0.4 * b * c**2 * np.exp(-a) + 2.2 * d + a * c / b
    found, _, data = next(attempt for attempt in attempts(x, y, 8) if attempt[0])
    assert len(found) == 4
    np.testing.assert_allclose(values_of(found, data.x), data.y, rtol=1e-8, atol=1e-9)


def test_noise_ends_an_attempt_early_and_with_nothing(rng):
    x = rng.uniform(1, 3, (3, 400))
    for found, rounds, _ in attempts(x, x[0] * x[1] + rng.normal(0, 0.01, 400), 3):
        assert not found and rounds <= 3
