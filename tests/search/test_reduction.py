import numpy as np
import pytest

from symdiff_jax.formulas.terms import call, constant, monomial, values_of
from symdiff_jax.search.reduction import Reduction


@pytest.mark.parametrize("outer", ["", "reciprocal", "sqrt", "reciprocal sqrt", "ln", "exp"])
def test_the_inner_target_undoes_the_whole_formula(outer, rng):
    x = rng.uniform(1, 2, (2, 20))
    f = constant(0.7, 2), monomial(1.3, 2, (0, 2.0), (1, -1.0))
    offset = (call(2.0, "cos", monomial(1.0, 2, (1, 1.0))),)
    reduction = Reduction((), (monomial(-3.0, 2, (0, 1.0)),), outer, offset)
    y = values_of(reduction.whole(f), x)
    np.testing.assert_allclose(reduction.inner(x, y), values_of(f, x))
