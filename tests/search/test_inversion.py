import numpy as np
import pytest
import sympy

from symdiff_jax.formulas.terms import Factor, Term, call, constant, values_of
from symdiff_jax.problems.options import Options
from symdiff_jax.search.finding import find_law
from symdiff_jax.search.inversion import nodes
from symdiff_jax.search.inversion.edits import pattern_table
from symdiff_jax.search.inversion.library import small_trees
from symdiff_jax.search.inversion.population import Fronts, Plan, evolve
from symdiff_jax.search.inversion.spelling import formula_of, tree_of

SYMBOLS = sympy.symbols("a b c d")
ONE = constant(1.0, 3)
PLAN = Plan(12, 24, 16, 64, (16.0, 120.0), (96, 200, 120), 70.0, 50.0, 0.0)


@pytest.fixture
def x(rng):
    return rng.uniform(-4, 4, (3, 128))


def evolved(x, y, start=(ONE,), banned=(), plan=PLAN):
    fronts, tables = Fronts.blank(), (small_trees(3, banned, 4000), nodes.node_nats(3, banned))
    evolve(fronts, tree_of(start)[None], x, y, *tables, pattern_table(), plan, 0)
    return fronts


def formulas(fronts, x):
    return [formula_of(tree, x) for tree in fronts.best(np.geomspace(1, 300, 30))]


def test_a_formula_keeps_its_values_as_a_tree(x):
    root = Factor("", (Term(7.3, (0.0, 0.0, 2.0)), ONE), -0.7)
    wave = Factor("cos", (Term(-2.0, (1.0, -1.0, 0.0)), constant(0.4, 3)), 3.0)
    size = Factor("abs", (Term(-3.0, (1.0, 0.0, 0.0)), ONE), 0.5)
    formula = (
        Term(-0.5, (5.0, 0.0, -2.0), (size,)),
        Term(1.5, (0.0, 1.0, 0.0), (wave, root)),
        call(2.0, "ln", Term(-0.2, (0.0, 1.0, 0.0)), call(3.0, "exp", Term(0.1, (1.0, 0.0, 0.0)))),
    )
    np.testing.assert_allclose(values_of(formula_of(tree_of(formula), x), x), values_of(formula, x))
    with pytest.raises(ArithmeticError, match="tanh"):
        tree_of((call(1.0, "tanh", Term(1.0, (1.0, 0.0, 0.0))),))


def test_no_small_tree_is_a_multiple_of_another(rng):
    x = rng.uniform(0.6, 1.9, (2, 5))
    values = np.array([values_of(formula_of(t, x), x) for t in small_trees(2, (), 4000)])
    assert (values[0] == 1).all() and len(values) > 1000
    assert len(np.unique((values / values[:, :1]).round(9), axis=0)) > 0.98 * len(values)


def test_the_loss_of_each_tree_is_that_of_its_formula_at_one_knee(x):
    y = np.exp(np.sin(x[0] * x[1])) * np.sqrt(np.abs(x[2] + x[0])) + np.tanh(x[2])
    fronts = evolved(x, y)
    bands = np.flatnonzero(fronts.losses[0] < np.inf)
    values = np.array([values_of(formula_of(tree, x), x) for tree in fronts.trees[0, bands]])

    def gaps(knee):
        residuals = np.arcsinh(y / knee) - np.arcsinh(values / knee)
        return 2 * np.log(np.sqrt(np.abs(residuals)).mean(axis=1)) - fronts.losses[0, bands]

    assert len(bands) > 20
    assert min(np.abs(gaps(knee)).max() for knee in np.abs(y)) < 1e-4


def test_a_start_with_wrong_numbers_is_refitted_to_the_true_ones(x):
    def law(a, b, c, d):
        inner = Term(1.0, (2.0, 0.0, 0.0)), call(b, "exp", Term(c, (0.0, 1.0, 0.0)))
        wave = call(1.0, "sin", Term(d, (0.0, 0.0, 1.0)))
        return call(a, "ln", *inner), call(0.5, "", constant(2.0, 3), wave, power=-1.3)

    y = values_of(law(1.7, 0.6, 0.4, 0.9), x)
    fronts = evolved(x, y, law(1.5, 0.7, 0.35, 0.93), plan=PLAN._replace(steps=0))
    assert min(np.abs(values_of(f, x) - y).max() for f in formulas(fronts, x)) < 1e-8


def test_it_keeps_to_the_operators(x):
    fronts = evolved(x, np.sin(x[0]) / np.sqrt(np.abs(x[1])), banned=("sin", "/", "**"))
    codes = {code for tree in fronts.best(range(1, 200)) for code in tree["code"]}
    assert nodes.COS in codes and not codes & {nodes.SIN, nodes.INVERSE, nodes.POWER}


@pytest.mark.parametrize(
    "text",
    [
        "a*b - 1.3*sqrt(c/(a*(c + d)))/d + 0.6/c",
        "b**2 + 2.2*a*d/(c - 0.7*sqrt(b*(a + d)))",
        "(a - 1.6*c)*exp(0.8*b)*d/(b*c + 2.4*a)",
    ],
)
def test_a_nested_law_in_signed_columns_is_found(text, rng):
    law = sympy.sympify(text)
    x = rng.uniform(-5, 5, (3000, 4))
    with np.errstate(all="ignore"):
        y = sympy.lambdify(SYMBOLS, law)(*x.T)
    rows = np.flatnonzero(np.isfinite(y))[:300]
    options = Options(max_candidates=1500, checkpoint="prior")
    found = find_law(x[rows], y[rows], "abcd", options=options).formula()
    assert found.r2 == 1 and sympy.count_ops(found.sympy()) <= sympy.count_ops(law) + 8
