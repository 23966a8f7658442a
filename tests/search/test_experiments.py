"""Searches on experiments with groups, counts, units, known shapes and several targets."""

import numpy as np
import pandas as pd
import pytest
import sympy

from symdiff_jax import SymbolicDiffusionRegressor
from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.terms import Term, call
from symdiff_jax.problems.units import Dimensions
from symdiff_jax.search.scoring import _unit_credit
from symdiff_jax.settings import Settings
from symdiff_jax.statistics.prior import Prior


def search(X, y, **options):
    return SymbolicDiffusionRegressor(**{"max_candidates": 300} | options).fit(X, y)


@pytest.fixture(scope="module")
def decays():
    X = pd.DataFrame({"t": np.tile(np.linspace(0, 5, 14), 4), "run": np.repeat([*"abcd"], 14)})
    rates = X.run.map({"a": 0.4, "b": 0.6, "c": 0.9, "d": 1.3})
    y = np.random.default_rng(0).normal(7.3 * np.exp(-rates * X.t), 0.05)
    return search(X, y, group="run"), X, y


def test_groups_get_one_form_and_only_the_constants_that_they_need(decays):
    found = decays[0].constants_
    assert found.group.isna().sum() == 1 and decays[0].sympy(group="b").has(sympy.exp)
    np.testing.assert_allclose(found.value.abs(), [7.3, 0.4, 0.6, 0.9, 1.3], rtol=0.03)


def test_a_saved_model_knows_its_groups(decays, tmp_path):
    model, X, y = decays
    model.save(tmp_path / "model.json")
    loaded = SymbolicDiffusionRegressor.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert np.std(loaded.predict(X) - y) < 0.06
    with pytest.raises(ValueError, match="no group 'e'"):
        loaded.predict(X.assign(run="e"))
    model.plot().savefig(tmp_path / "fit.png")


def test_labels_that_explain_the_residuals_are_not_dropped_in_silence(command, root):
    remarks = command("fit", root / "examples" / "puromycin.csv", "--max_candidates=200")[2]
    assert "try --group=state" in remarks


def test_counts_are_predicted_within_their_range(rng):
    x = rng.uniform(0, 6, (60, 1))
    model = search(x, rng.poisson(30 * np.exp(-0.9 * x[:, 0])), noise="poisson")
    low, high = model.predict_interval(wide := np.linspace(0, 12, 50)[:, None])
    assert (low >= 0).all() and (low % 1 == 0).all() and (high >= low).all()
    np.testing.assert_allclose(
        model.predict(wide), 30 * np.exp(-0.9 * wide[:, 0]), rtol=0.2, atol=0.3
    )


def test_units_reach_the_constants_and_do_not_shut_out_one_with_dimensions(rng):
    X = pd.DataFrame(rng.uniform(1, 5, (60, 3)), columns=["m (kg)", "M (kg)", "r (m)"])
    m, M, r = X.to_numpy().T
    model = search(X, pd.Series(6.7e-11 * m * M / r**2 * rng.normal(1, 0.01, 60), name="F (N)"))
    ((value, unit),) = model.constants_[["value", "unit"]].to_numpy()
    pint = pytest.importorskip("pint")
    assert pint.Quantity(value, unit).m_as("m**3/kg/s**2") == pytest.approx(6.7e-11, rel=0.01)


def test_a_shape_holds_between_the_rows_and_in_the_corners(rng):
    x = rng.uniform(0, 3, (40, 2))
    y = np.sin(x[:, 0]) * x[:, 1] + rng.normal(0, 0.05, 40)
    model = search(x, y, monotone={"x0": "increasing"}, y_range=(0, None))
    grid = np.stack(np.meshgrid(*np.linspace(x.min(axis=0), x.max(axis=0), 70).T), axis=-1)
    values = model.predict(grid.reshape(-1, 2)).reshape(70, 70)
    assert values.min() >= 0 and np.diff(values, axis=1).min() >= -1e-12 and model.score(x, y) > 0.3


def test_each_target_gets_a_formula(rng, tmp_path):
    x = rng.uniform(1, 3, (40, 2))
    model = search(x, y := np.c_[x[:, 0] * x[:, 1], x[:, 0] / x[:, 1] ** 2])
    assert model.sympy() == list(sympy.sympify(["x0*x1", "x0/x1**2"]))
    model.save(tmp_path / "model.json")
    np.testing.assert_allclose(type(model).load(tmp_path / "model.json").predict(x), y)


def test_constants_that_nearly_cancel_gain_nothing_from_groups(rng):
    X = pd.DataFrame({"x": rng.uniform(1, 5, 300), "run": np.arange(300) % 6})
    model = search(X, y := 1 / np.expm1(5.3 * X.x / (1.1 + X.run)), group="run")
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-9)


def test_units_do_not_cheapen_a_term_that_they_do_not_explain():
    units = Dimensions.of(["m", "s", "kg", "K"], "kg*m/s**2/K")
    law = (Term(Parameter(2.0), (1.0, -2.0, 1.0, -1.0)),)
    wave = call(Parameter(0.1), "sin", Term(Parameter(99.0), (1.0, 0.0, 0.0, 0.0)))
    credits = [_unit_credit(units, f, Prior().nats(f), Settings()) for f in (law, (*law, wave))]
    assert credits[0] == credits[1] > 0
