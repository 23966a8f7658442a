"""Groups, counts and errors in the inputs, against independent solvers."""

import numpy as np
import odrpack
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from symdiff_jax import SymbolicDiffusionRegressor as Regressor


def estimates(model):
    return model.constants_[["value", "std_error"]].to_numpy().T


@pytest.mark.parametrize("shared", [False, True])
def test_puromycin_by_group_agrees_with_scipy(root, shared):
    table = pd.read_csv(root / "examples" / "puromycin.csv", comment="#")
    table.columns = ["conc", "state", "rate"]
    template = f"Vm[state]*conc/(K[{'shared' if shared else 'state'}] + conc)"
    model = Regressor(template, group="state", noise="absolute").fit(table.iloc[:, :2], table.rate)
    found = model.constants_.fillna({"group": ""})

    def rate(conc, *values):
        given = dict(zip(zip(found.name, found.group, strict=True), values, strict=True))
        vm, k = ([given.get((n, g), given.get((n, ""))) for g in table.state] for n in ("Vm", "K"))
        return vm * conc / (k + conc)

    start = np.where(found.name == "K", 0.1, 200)
    values, covariance = optimize.curve_fit(
        rate, table.conc.to_numpy(), table.rate, start, xtol=1e-13, ftol=1e-13
    )
    assert len(found) == 4 - shared
    np.testing.assert_allclose(found.value, values, rtol=1e-5)
    np.testing.assert_allclose(model.covariance_, covariance, rtol=1e-3, atol=1e-7)


def test_poisson_agrees_with_a_generalised_linear_model(rng):
    x = rng.uniform(0, 3, (60, 1))
    y = rng.poisson(np.exp(2 - 1.1 * x[:, 0]))
    truth = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit(tol=1e-13)
    model = Regressor("exp(a + b*x0)", noise="poisson").fit(x, y)
    np.testing.assert_allclose(estimates(model), [truth.params, truth.bse], rtol=1e-5)
    assert model.predict_interval([[0.0]]) == pytest.approx(
        np.c_[stats.poisson.ppf([0.025, 0.975], np.exp(2))], abs=2
    )


def test_binomial_agrees_with_a_generalised_linear_model(rng):
    X = pd.DataFrame({"x": rng.uniform(-2, 2, 40), "n": rng.integers(1, 20, 40)})
    y = rng.binomial(X.n, special.expit(0.5 + 1.7 * X.x))
    truth = sm.GLM(np.c_[y, X.n - y], sm.add_constant(X.x), sm.families.Binomial()).fit(tol=1e-13)
    model = Regressor("1/(1 + exp(-(a + b*x)))", noise="binomial", trials="n").fit(X, y)
    np.testing.assert_allclose(estimates(model), [truth.params, truth.bse], rtol=1e-5)
    np.testing.assert_allclose(model.predict(X), truth.predict(), rtol=1e-5)


def test_errors_in_both_axes_give_yorks_line():
    """Pearson's points with York's weights, and the solution of York et al. (2004)."""
    x = np.array([0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4])
    y = np.array([5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5])
    weights = np.array(
        [[1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1], [1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500]]
    )
    sigma_x, sigma = weights**-0.5
    model = Regressor("a + b*x0").fit(x[:, None], y, sigma=sigma, sigma_x=sigma_x[:, None])
    np.testing.assert_allclose(
        estimates(model), [[5.4799, -0.48053], [0.29497, 0.057985]], rtol=1e-4
    )
    assert model.noise_["chi_squared"] == pytest.approx(11.866, abs=1e-3)


def test_errors_in_the_input_of_a_curve_agree_with_odrpack(rng):
    true = np.linspace(0, 4, 50)
    x, y = rng.normal(true, 0.1), rng.normal(5 * np.exp(-0.8 * true), 0.05)
    truth = odrpack.odr_fit(
        lambda x, c: c[0] * np.exp(-c[1] * x),
        x,
        y,
        np.array([5.0, 1.0]),
        weight_x=100.0,
        weight_y=400.0,
    )
    model = Regressor("a*exp(-k*x0)").fit(x[:, None], y, sigma=0.05, sigma_x=0.1)
    np.testing.assert_allclose(model.constants_.value, truth.beta, rtol=1e-4)
    np.testing.assert_allclose(model.covariance_, truth.cov_beta, rtol=1e-2)


@pytest.mark.parametrize(
    ("options", "y", "cause"),
    [
        ({"noise": "poisson"}, [1, -2, 3, 4, 5], "count"),
        ({"noise": "poisson"}, [1, 2.5, 3, 4, 5], "count"),
        ({"noise": "binomial", "trials": "n"}, [1, 2, 3, 4, 9], "trials"),
        ({"noise": "binomial"}, [1, 2, 3, 4, 5], "trials"),
        ({"template": "a[g] + b[g]*x", "group": "g"}, [1, 2, 3, 4, 5], "the group '2'"),
        (
            {"template": "a*x^2", "bounds": "a=1:2", "monotone": "x=decreasing"},
            [1, 2, 3, 4, 5],
            "shape",
        ),
        ({"y_range": (1, 0)}, [1, 2, 3, 4, 5], "range"),
    ],
)
def test_an_impossible_experiment_names_its_cause(options, y, cause):
    X = pd.DataFrame({"x": [1.0, 2, 3, 4, 5], "n": 5, "g": [1, 1, 1, 1, 2]})
    with pytest.raises(ValueError, match=cause):
        Regressor(**options).fit(X, y)
