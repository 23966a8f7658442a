import itertools

import numpy as np
import pytest
import sympy

from symdiff_jax.formulas import evaluator
from symdiff_jax.formulas.canonical import pivoted, sparsest
from symdiff_jax.formulas.evaluator import count_constants, evaluate, evaluate_with_jacobian
from symdiff_jax.formulas.infix import to_infix
from symdiff_jax.formulas.operators import OPERATORS
from symdiff_jax.formulas.postfix import VARIABLES, is_valid
from symdiff_jax.formulas.terms import from_postfix, to_postfix
from symdiff_jax.synthetic.bivariate import BivariateSource
from symdiff_jax.synthetic.general import GeneralSource


def by_sympy(skeleton, constants, x):
    names = VARIABLES[: len(x)]
    expression = sympy.sympify(to_infix(skeleton, list(constants), names))
    return sympy.lambdify(sympy.symbols(names), expression)(*x)


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.token)
def test_each_operator_matches_sympy_and_finite_differences(operator, rng):
    skeleton = (*("M", "C")[: operator.arity], operator.token)
    x = rng.uniform(0.3, 0.9, (2, 700))
    constants = rng.uniform(0.3, 0.9, count_constants(skeleton, 2))
    values, jacobian = evaluate_with_jacobian(skeleton, constants, x)
    np.testing.assert_allclose(values, by_sympy(skeleton, constants, x), rtol=1e-11, atol=1e-14)
    nudges = 1e-6 * np.eye(len(constants))
    rise = evaluate(skeleton, constants + nudges, x) - evaluate(skeleton, constants - nudges, x)
    np.testing.assert_allclose(jacobian, rise / 2e-6, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("token", ["exp", "ln", "sin", "cos"])
def test_vectorised_functions_match_numpy_over_all_floats(token, rng):
    sizes = 10 ** rng.uniform(-320, 12 if token in ("sin", "cos") else 308, 5000)
    x = np.concatenate([sizes, -sizes, rng.uniform(-750, 750, 5000), [0, np.inf, -np.inf, np.nan]])
    with np.errstate(all="ignore"):
        expected = getattr(np, token.replace("ln", "log"))(x)
    found = evaluate(("x1", token), np.empty(0), x[None])
    np.testing.assert_allclose(found, expected, rtol=2e-15, atol=1e-320)


@pytest.mark.parametrize("source", [BivariateSource.from_pool(1), GeneralSource(1)])
def test_random_formulas_print_what_they_compute(source):
    problems = source.take(np.arange(40))
    for skeleton, constants, x in zip(
        problems.skeletons, problems.constants, problems.x, strict=True
    ):
        values = evaluate(skeleton, constants, x)
        errors = np.abs(by_sympy(skeleton, constants, x) - values)
        assert np.median(errors - 1e-10 * np.abs(values)) <= 0


@pytest.mark.parametrize("form", [pivoted, sparsest])
def test_canonical_forms_keep_the_function(form):
    problems = GeneralSource(2).take(np.arange(200))
    for skeleton, constants, x in zip(
        problems.skeletons, problems.constants, problems.x, strict=True
    ):
        formula = form(from_postfix(skeleton, constants.tolist(), len(x)), (x > 0).all(axis=1))
        rewritten, numbers = to_postfix(formula)
        expected = evaluate(skeleton, constants, x)
        found = evaluate(rewritten, np.array(numbers), x)
        np.testing.assert_allclose(
            found, expected, rtol=1e-6, atol=1e-9 * np.nanmax(np.abs(expected))
        )


def test_a_new_formula_compiles_nothing():
    evaluate(("x1",), np.empty(0), np.ones((1, 3)))
    evaluate(("M", "sin", "x2", "+"), np.ones((5, 4)), np.ones((9, 3), np.float32).T)
    assert len(evaluator._evaluate.signatures) == 1


def test_valid_sequences_are_counted_by_the_motzkin_numbers():
    sequences = (itertools.product(("C", "sin", "+"), repeat=length) for length in range(1, 9))
    assert [sum(map(is_valid, group)) for group in sequences] == [1, 1, 2, 4, 9, 21, 51, 127]


@pytest.mark.parametrize("skeleton", [(), ("+",), ("x2",), ("C", "C"), ("import",), ("C",)])
def test_the_evaluator_refuses_what_it_cannot_run(skeleton):
    with pytest.raises(ValueError):
        evaluate(skeleton, np.empty(0), np.ones((1, 3)))
