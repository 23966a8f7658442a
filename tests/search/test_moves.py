import numpy as np

from symdiff_jax.formulas.terms import Term, call, values_of
from symdiff_jax.search.moves.limits import near_limits
from symdiff_jax.settings import Settings


def test_a_faint_power_is_offered_as_a_logarithm(rng):
    formula = Term(1e4, (1e-4, -1e-4)), Term(-1e4, (0.0, 0.0))
    x = rng.uniform(1, 3, (2, 20))
    errors = [
        np.abs(values_of(f, x) - np.log(x[0] / x[1])).max()
        for f in near_limits(formula, x, Settings())
    ]
    assert min(errors) < 1e-9


def test_a_steep_power_is_offered_as_an_exponential(rng):
    x = rng.uniform(0.9, 1.1, (2, 20))
    arrhenius = 3 * x[0] * np.exp(15 - 15 / x[1])
    offers = [values_of(f, x) for f in near_limits((Term(3.0, (1.0, 15.0)),), x, Settings())]
    assert any(np.allclose(values, arrhenius) for values in offers)


def test_a_function_of_a_tiny_argument_is_offered_as_its_series(rng):
    x, u = rng.uniform(1, 3, (1, 20)), Term(1e-4, (1.0,))
    for formula, limit in {
        (call(1e4, "sin", u),): x[0],
        (Term(2e8, (0.0,)), call(-2e8, "cos", u)): x[0] ** 2,
    }.items():
        (offer,) = near_limits(formula, x, Settings())
        assert not any(factor.function for term in offer for factor in term.factors)
        np.testing.assert_allclose(values_of(offer, x), limit, rtol=1e-6)


def test_each_file_of_moves_is_scheduled(root):
    settings, folder = Settings(), root / "symdiff_jax" / "search" / "moves"
    assert {path.stem for path in folder.glob("[a-z]*.py")} == {
        *settings.shares,
        *settings.reactions,
    }
