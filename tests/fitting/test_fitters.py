import numpy as np
import pytest
from scipy import optimize

from symdiff_jax.evaluation.solving import fit_candidates
from symdiff_jax.fitting.batch import Batch, Job, fit_from, fit_lm
from symdiff_jax.fitting.evolution import fit_scipy
from symdiff_jax.fitting.refinement import refine
from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.predictor import FIXED, Predictor
from symdiff_jax.problems.options import Options
from symdiff_jax.results.formula import rounded
from symdiff_jax.search.finding import find_law
from symdiff_jax.statistics.likelihood import Likelihood
from symdiff_jax.statistics.noise import Data
from symdiff_jax.synthetic.bivariate import BivariateSource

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
    options = Options(template="a*exp(k*t) + c", noise="absolute")
    found = find_law(x.T, y, ["t"], options=options).formula().covariance()
    np.testing.assert_allclose(found, covariance, rtol=2e-3)


def test_fixed_shared_and_bounded_constants(decay):
    data, start = Data.of(*decay), np.array([[1.0, -1.0, 1.0]])
    assert fit_from(DECAY, start, data, np.array([0, FIXED, 2])).constants[1] == -1
    tied = fit_from(DECAY, start, data, np.array([0, 1, 0])).constants
    assert tied[0] == tied[2] != 1
    bounds = np.array([[-9, -1.2, -9], [9, 9, 9]])
    batch = Batch([Job(DECAY, start, np.arange(3), bounds, Likelihood.of(data))])
    batch.work()
    assert batch.fit(0).constants[1] == -1.2


def test_a_parameter_may_stand_in_two_places_with_either_sign(rng):
    t, size = rng.uniform(0, 3, 50), Parameter.named("a", 1.0)
    y = 2 * (1 - np.exp(-1.5 * t)) + rng.normal(0, 0.02, 50)
    found, *_ = refine(
        Predictor(DECAY, (size.at(-1.0), Parameter(-1.0), size)), Data.of(t[None], y)
    )
    (a, k), _ = optimize.curve_fit(lambda t, a, k: a * (1 - np.exp(k * t)), t, y, (1, -1))
    np.testing.assert_allclose(found.numbers, [-a, k, a], rtol=1e-6)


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
