import numpy as np
import pytest
from scipy import stats

from symdiff_jax import SymbolicDiffusionRegressor

pytestmark = pytest.mark.filterwarnings("ignore:the noise grows")
T = np.linspace(0, 5, 60)[:, None]
DECAY = 100 * np.exp(-0.8 * T[:, 0])


def fit(y, sigma=None, **options):
    options = {"template": "a*exp(-k*x0)", "start": "a=100,k=0.8"} | options
    return SymbolicDiffusionRegressor(**options).fit(T, y, sigma=sigma)


def coverage(bounds, errors):
    """The exact chance that a new measurement lies within them, at each row."""
    low, high = stats.norm(DECAY, errors).cdf(bounds)
    return high - low


@pytest.mark.parametrize(
    ("errors", "is_given"),
    [
        (0.05 * DECAY, True),
        (0.05 * DECAY, False),
        (0.1 + T[:, 0] / 5, True),
        (DECAY**0.5 / 4, True),
    ],
    ids=["proportional", "proportional and not given", "growing", "like counts"],
)
def test_intervals_follow_uneven_noise(errors, is_given, rng):
    models = [fit(rng.normal(DECAY, errors), errors if is_given else None) for _ in range(6)]
    covered = np.mean([coverage(model.predict_interval(T), errors) for model in models], axis=0)
    fifths = covered.reshape(5, -1).mean(axis=1)
    assert fifths.min() > 0.9 and fifths.max() < 0.985
    assert coverage(models[0].predict_interval(T, sigma=9 * errors), 9 * errors) == pytest.approx(
        0.95, abs=0.02
    )


@pytest.mark.slow
def test_a_template_covers_its_constants_under_proportional_noise(rng):
    tables = [fit(DECAY * rng.normal(1, 0.05, 60)).constants_ for _ in range(150)]
    covered = np.mean([abs(t.value - [100, 0.8]) < 2 * t.std_error for t in tables], axis=0)
    assert covered.min() >= 0.9


def test_a_template_says_when_it_leaves_least_squares_unless_told_not_to(rng):
    y = DECAY * rng.normal(1, 0.05, 60)
    with pytest.warns(match="weighs relative errors"):
        assert fit(y).noise_["size"] == pytest.approx(0.05, rel=0.25)
    assert fit(y, noise="absolute").noise_["name"] == "absolute"
    assert fit(DECAY + rng.normal(0, 0.3, 60)).noise_["name"] == "absolute"


def test_given_errors_that_chi_squared_rejects_are_widened(rng):
    y = rng.normal(DECAY, 0.8)
    with pytest.warns(match="chi-squared rejects"):
        model = fit(y, 0.01)
    assert model.noise_["chi_squared"] == pytest.approx(np.sum((model.predict(T) - y) ** 2) / 1e-4)
    plain = fit(y, noise="absolute")
    np.testing.assert_allclose(model.constants_.std_error, plain.constants_.std_error, rtol=1e-6)


def test_huge_errors_make_no_number_exact():
    model = SymbolicDiffusionRegressor(max_candidates=200).fit(T, 1 + 2 * T[:, 0], sigma=4.0)
    assert len(model.constants_) and (model.constants_.std_error > 0.1).all()


def test_repeated_rows_with_errors_are_no_evidence(rng):
    x = np.arange(1.0, 8)
    y = 1.7 * x + rng.normal(0, 0.3, 7)
    once, often = (
        SymbolicDiffusionRegressor(max_candidates=300).fit(
            np.tile(x, n)[:, None], np.tile(y, n), sigma=0.3
        )
        for n in (1, 20)
    )
    assert once.sympy() == often.sympy()


def test_a_constant_at_its_bound_is_marked(rng):
    with pytest.warns(match="k is held at its bound"):
        model = fit(rng.normal(DECAY, 1), start=None, bounds="k=1:inf", noise="absolute")
    assert model.constants_.at_bound.tolist() == [False, True]
    assert model.result_.summary()["constants"][1]["at_bound"]
