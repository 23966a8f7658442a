import numpy as np
import pytest
from scipy import optimize

from symdiff_jax.data.bivariate import BivariateSource
from symdiff_jax.evaluation.solving import fit_candidates
from symdiff_jax.fitting.evolution import fit_scipy
from symdiff_jax.fitting.formula import estimate_uncertainty, rounded
from symdiff_jax.fitting.levenberg import FIXED
from symdiff_jax.fitting.likelihood import Data
from symdiff_jax.fitting.multistart import fit_from, fit_lm

DECAY = ("C", "C", "x1", "*", "exp", "*", "C", "+")


@pytest.fixture
def decay(rng):
    x = rng.uniform(0, 3, (1, 300))
    return x, 2 * np.exp(-1.5 * x[0]) + 0.5 + rng.normal(0, 0.02, 300)


@pytest.mark.parametrize(("fit", "count", "share"), [(fit_lm, 200, 0.97), (fit_scipy, 12, 0.6)])
def test_true_skeletons_are_fitted_exactly(fit, count, share):
    problems = BivariateSource.from_pool(3).take(np.arange(count))
    losses = [fit(problems.skeletons[k], *problems.points(k)).loss for k in range(count)]
    assert np.mean(np.array(losses) < 1e-6) >= share


@pytest.mark.parametrize("fit", [fit_lm, fit_scipy])
def test_constants_and_errors_match_minpack(fit, decay):
    x, y = decay
    best, covariance = optimize.curve_fit(
        lambda t, a, k, c: a * np.exp(k * t) + c, x[0], y, (2, -1, 0)
    )
    constants = fit(DECAY, x, y).constants
    np.testing.assert_allclose(constants, best, rtol=1e-4)
    root = estimate_uncertainty(DECAY, constants, np.arange(3), Data.of(x, y), False).root
    np.testing.assert_allclose(root @ root.T, covariance, rtol=2e-3)


def test_fixed_shared_and_bounded_constants(decay):
    data, start = Data.of(*decay), np.array([[1.0, -1.0, 1.0]])
    assert fit_from(DECAY, start, data, np.array([0, FIXED, 2])).constants[1] == -1
    tied = fit_from(DECAY, start, data, np.array([0, 1, 0])).constants
    assert tied[0] == tied[2] != 1
    bounds = np.array([[-9, -1.2, -9], [9, 9, 9]])
    assert fit_from(DECAY, start, data, bounds=bounds).constants[1] == -1.2


def test_an_undefined_formula_has_an_infinite_loss(decay):
    assert fit_lm(("C", "0", "/"), *decay).loss == np.inf


@pytest.mark.parametrize("fitter", ["lm", pytest.param("scipy", marks=pytest.mark.slow)])
def test_workers_do_not_change_the_result(fitter):
    problems = BivariateSource.from_pool(4).take(np.arange(6))
    candidates = [problems.skeletons[:2]] * 6
    one, three = (fit_candidates(problems, candidates, fitter, workers=n) for n in (1, 3))
    assert [found.loss for found in one] == [found.loss for found in three]


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [(3.14159, 0.02, "3.142"), (12345.6, 900, "12350"), (2e-7 / 3, 1e-9, "6.67e-08")],
)
def test_constants_print_to_the_digits_they_deserve(value, error, text):
    assert rounded(value, error) == text
