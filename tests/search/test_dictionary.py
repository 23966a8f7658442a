import random

import numpy as np
import pytest
import sympy

from symdiff_jax.formulas.terms import values_of
from symdiff_jax.problems.measurements import Measurements
from symdiff_jax.problems.options import Options
from symdiff_jax.search.dictionary import dictionary_of
from symdiff_jax.search.finding import find_law
from symdiff_jax.search.sparse import Regression

a, b, c = SYMBOLS = sympy.symbols("a b c")


@pytest.fixture(scope="module")
def dictionary():
    x = np.random.default_rng(0).uniform((0.5, -4), (3, 4), (100, 2))
    with np.errstate(all="ignore"):
        return dictionary_of(
            Measurements.of(x, x[:, 0], "ab", "y", Options(), None, False).problem, 200, 0
        )


def test_each_term_equals_its_formula_and_overlaps_are_dot_products(dictionary, rng):
    vectors = rng.normal(size=(2, 100))
    overlaps = dictionary.overlaps(vectors)
    for k in rng.integers(overlaps.shape[1], size=300):
        values = dictionary.values(term := dictionary.pair(k))
        np.testing.assert_allclose(overlaps[:, k], vectors @ values, atol=1e-9 * abs(values).max())
        found = values_of(dictionary.formula(term), dictionary.x)
        defined = np.isfinite(found)  # The evaluator has no steep powers of negative numbers.
        np.testing.assert_allclose(found[defined], values[defined], atol=1e-6 * abs(values).max())


@pytest.mark.parametrize("seed", range(5))
@np.errstate(all="ignore")
def test_a_sum_of_two_terms_is_recovered(dictionary, seed):
    rng = random.Random(seed)
    y = sum(rng.uniform(1, 3) * dictionary.values((rng.randrange(3, 90), 1)) for _ in range(2))
    sums = Regression(dictionary, rng, y, np.ones(100), 1).sums(10)
    assert min(np.abs(values_of(s, dictionary.x) - y).max() for s in sums) < 1e-7 * abs(y).max()


@pytest.mark.parametrize(
    "law",
    [
        sympy.sympify("1.3*a*b - 2.1*a**2 + 0.7*c**3 + 3.2*b**2*c - 1.9*cos(b*c) + 0.6*a*c**2")
        + sympy.sympify("5.3 - 4.4*b/c + 2.6*sin(a*c) + 1.7*a*b*c + 0.9*exp(a) - 1.4*b**3"),
        a * b + sympy.sqrt(2.3 * a * c**2 + 1.4 * b + 0.8 * a / c),
        2 * c + (a**2 + 1.7 * b) / (a * c + 2.9 * b + 1),
    ],
    ids=["twelve terms", "a root beside a product", "a ratio beside a term"],
)
def test_a_long_law_is_found_whole(law, rng):
    x = rng.uniform(0.5, 4, (300, 3))
    y = sympy.lambdify(SYMBOLS, law)(*x.T)
    found = find_law(
        x, y, "abc", options=Options(max_candidates=2500, checkpoint="prior")
    ).formula()
    assert found.r2 == 1 and sympy.count_ops(found.sympy()) <= sympy.count_ops(law) + 8


def test_a_target_of_any_range_gets_an_answer(rng):
    x = rng.uniform(-25, 25, (200, 2))
    y = np.exp(x[:, 0] * x[:, 1]) * np.sign(x[:, 0]) + x[:, 1]
    assert find_law(x, y, "ab", options=Options(max_candidates=100)).front
