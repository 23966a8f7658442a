import numpy as np
import pytest
import sympy

from symdiff_jax.formulas.evaluator import evaluate
from symdiff_jax.formulas.terms import Factor, Term, constant, monomial, values_of
from symdiff_jax.problems.options import Options
from symdiff_jax.problems.units import Dimensions
from symdiff_jax.search.annealing import anneal
from symdiff_jax.search.finding import find_law
from symdiff_jax.search.surroundings import Surroundings
from symdiff_jax.search.trees import Rules, Trees, rounded

A, B, C = (monomial(1.0, 3, (k, 1.0)) for k in range(3))
ONE = constant(1.0, 3)
PLANE = Surroundings(((ONE,), (A,), (B,), (C,)))
POWERS = Surroundings(((A,), (B,), (C,)), is_product=True)


@pytest.fixture
def x(rng):
    return rng.uniform(0.3, 3, (3, 32))


def annealed(x, y, around, banned=()):
    """The trees of the front."""
    front, goal = Trees.blank(400), around.goal(x, y, np.ones(len(y)))
    anneal(Trees.blank(60), np.full(60, 50.0), 1500, x, goal, Rules.of(3, banned), front, 0)
    return front.take(np.flatnonzero(front.unexplained < 1))


def values(trees, k, x):
    skeleton, numbers = trees.postfix(k)
    return evaluate(skeleton, np.array(numbers), x)


@pytest.mark.parametrize("around", [PLANE, POWERS])
def test_each_tree_leaves_what_least_squares_on_its_postfix_does(around, x, rng):
    y = np.exp(np.sin(x[0] * x[1]) + rng.normal(0, 0.1, 32)) + x[2]
    warp, weights = (lambda v: np.log(np.abs(v)), y) if around.is_product else (np.array, 1)

    def loss(*columns):
        design = np.array([np.ones(32), *map(warp, (*x, *columns))]) * weights
        design /= np.linalg.norm(design, axis=1, keepdims=True)
        return np.linalg.lstsq(design.T, warp(y) * weights)[1][0]

    trees = annealed(x, y, around)
    shares = [loss(values(trees, k, x)) / loss() for k in range(len(trees.nats))]
    assert len(shares) > 50
    np.testing.assert_allclose(trees.unexplained, shares, rtol=1e-4)


def test_it_finds_a_nested_part_and_keeps_to_the_operators(x):
    y = 2 * x[0] - 0.7 + 3 * np.log(x[1] + x[0] * x[2])
    assert annealed(x, y, PLANE).unexplained.min() < 1e-10
    trees = annealed(x, y, PLANE, banned=("ln", "exp", "/"))
    tokens = {token for k in range(len(trees.nats)) for token in trees.postfix(k)[0]}
    assert "sqrt" in tokens and not tokens & {"ln", "exp", "/"}


def test_a_formula_with_plain_numbers_keeps_its_values_as_a_tree(x):
    decay = Factor("exp", (Term(-2.0, (1.0, -1.0, 0.0)),))
    root = Factor("", (ONE, Term(7.3, (0.0, 0.0, 2.0))), -0.5)
    formula = Term(-0.5, (3.0, 0.0, -1.5)), Term(1.0, (0.0, 1.0, 0.0), (decay, root))
    (trees := Trees.blank(1)).write(0, rounded(formula, 0.01))
    np.testing.assert_allclose(values(trees, 0, x), values_of(formula, x))


def test_the_surroundings_get_plain_numbers_only_where_the_rows_allow(x, rng):
    y = 3.3 * x[0] ** 2 * x[1] ** 1.23 / np.sqrt(x[1] + x[2]) * rng.normal(1, 1e-3, 32)
    ((coefficient, exponents, (factor,)),) = POWERS.completer(x, y, 1 / y)((B, C))
    assert (exponents[0], exponents[2], factor.power) == (2, 0, -0.5)
    assert (coefficient, exponents[1]) == pytest.approx((3.3, 1.23), rel=0.01)


def test_a_law_with_no_constant_is_found_on_a_few_noisy_rows(rng):
    a, b, c, d = symbols = sympy.symbols("a b c d")
    truth, x = (
        a + (b - a) * sympy.exp(-c * d),
        rng.uniform([10, 60, 0.1, 1], [30, 99, 0.5, 6], (40, 4)),
    )
    y = sympy.lambdify(symbols, truth)(*x.T)
    options = Options(max_candidates=2000, checkpoint="prior", laws=False)
    result = find_law(x, rng.normal(y, 0.03 * y.std()), [*"abcd"], options=options)
    assert sympy.expand(result.formula().sympy() - truth) == 0


def test_only_an_outer_scale_may_have_a_unit_in_a_balanced_formula():
    units, ratio = Dimensions.of(["m", "m", "s"], "kg"), Term(1.0, (1.0, -1.0, 0.0))
    assert units.is_balanced((A, B._replace(factors=(Factor("sin", (ratio,)),))))
    assert not units.is_balanced((A, C))
    assert not units.is_balanced((A._replace(factors=(Factor("sin", (C,)),)),))
