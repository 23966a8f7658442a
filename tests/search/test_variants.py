import numpy as np

from symdiff_jax.expressions.terms import Term, values_of
from symdiff_jax.search.variants import variants


def test_a_faint_power_is_offered_as_a_logarithm(rng):
    formula = Term(1e4, (1e-4, -1e-4)), Term(-1e4, (0.0, 0.0))
    x = rng.uniform(1, 3, (2, 20))
    errors = [np.abs(values_of(f, x) - np.log(x[0] / x[1])).max() for f in variants(formula)]
    assert min(errors) < 1e-9


def test_a_steep_power_is_offered_as_an_exponential(rng):
    x = rng.uniform(0.9, 1.1, (2, 20))
    arrhenius = 3 * x[0] * np.exp(15 - 15 / x[1])
    offers = [values_of(f, x) for f in variants((Term(3.0, (1.0, 15.0)),))]
    assert any(np.allclose(values, arrhenius) for values in offers)
