import copy
import json
import pickle
import subprocess
import sys
import warnings

import jax
import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import check_estimator

from symdiff_jax import SymbolicDiffusionRegressor
from symdiff_jax.results.result import Points
from symdiff_jax.support.errors import InputError
from symdiff_jax.synthetic.general import GeneralSource

NAMES = ["N", "E", "lambda", "mass (kg)", "I", "x2", "$\\frac{_%<b>", "it's", "pi", "sin"]


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 4, (200, 3)), columns=["lambda", "mass (kg)", "$\\frac{_%<b>"])
    y = 1.7 * np.sqrt(X.iloc[:, 0]) * X.iloc[:, 2] / X.iloc[:, 1] + rng.normal(0, 0.05, 200)
    return SymbolicDiffusionRegressor(max_candidates=300).fit(X, y), X, y


@pytest.mark.slow
def test_scikit_learns_checks():
    results = check_estimator(
        SymbolicDiffusionRegressor(max_candidates=100), on_fail=None, on_skip=None
    )
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.slow
def test_cross_validation_in_parallel(fitted):
    pipeline = make_pipeline(MaxAbsScaler(), SymbolicDiffusionRegressor(max_candidates=10))
    assert cross_val_score(pipeline, *fitted[1:], cv=2, n_jobs=2).min() > 0.99


@pytest.mark.parametrize("seed", range(12))
def test_printed_formulas_equal_predict_and_their_reported_error(seed):
    x, y = GeneralSource(seed, any_units=True).take(np.arange(1)).points(0)
    X = pd.DataFrame(x.T, columns=np.roll(NAMES, seed)[: len(x)])
    model = SymbolicDiffusionRegressor(max_candidates=150).fit(X, y)
    for index, row in enumerate(model.result_.summary()["front"]):
        symbols = [sympy.Symbol(name) for name in X.columns]
        predicted = model.predict(X, index)
        plain = {symbol: sympy.Dummy() for symbol in symbols}
        function = list(plain.values()), sympy.sympify(row["formula"]).xreplace(plain)
        values = sympy.lambdify(*function)(*x) * np.ones(len(y))
        np.testing.assert_allclose(values, predicted, rtol=1e-9, atol=1e-12 * np.abs(y).max())
        kept = np.delete(predicted - y, model.result_.outliers)
        assert row["rss"] == pytest.approx(kept @ kept)


def test_exports_agree_with_predict(fitted):
    model, X, _ = fitted
    assert model.equations_.chosen.sum() == 1
    assert {symbol.name for symbol in model.sympy().free_symbols} == set(X.columns)
    function, constants = model.jax(), model.constants_.value.to_numpy()
    np.testing.assert_allclose(function(X.to_numpy()), model.predict(X), rtol=1e-5)
    slope = jax.grad(lambda c: function(X.to_numpy(), c).sum())(constants)
    np.testing.assert_allclose(slope, model.predict(X).sum() / constants, rtol=1e-4)


def test_names_stay_text_in_latex_and_plots(fitted, tmp_path):
    model = fitted[0]
    assert r"\mathrm{\$\backslash frac\{\_\%" in model._repr_mimebundle_()["text/latex"]
    assert "<b>" not in model.equations_.to_html() + model.latex()
    model.plot().savefig(tmp_path / "fit.png")


def test_pickle_and_save_keep_the_whole_model(fitted, tmp_path):
    model, X, _ = fitted
    model.save(tmp_path / "model.json")
    for twin in pickle.loads(pickle.dumps(model)), type(model).load(tmp_path / "model.json"):
        pd.testing.assert_frame_equal(twin.equations_, model.equations_)
        np.testing.assert_array_equal(twin.predict_interval(X), model.predict_interval(X))


def test_a_model_saved_in_format_1_opens(root):
    model = SymbolicDiffusionRegressor.load(root / "tests" / "saved_model_v1.json")
    assert model.predict(pd.DataFrame({"distance (AU)": [4.0]})) == pytest.approx(
        8 * 365.2, rel=1e-3
    )


@settings(max_examples=300)
@given(st.data())
def test_a_tampered_file_is_refused_or_still_works(fitted, tmp_path_factory, data):
    model, X, _ = fitted
    path = tmp_path_factory.getbasetemp() / "tampered.json"
    model.save(path)
    record = node = copy.deepcopy(json.loads(path.read_text()))
    while (
        isinstance(node, dict | list) and node and (node is record or data.draw(st.integers(0, 5)))
    ):
        parent = node
        key = data.draw(st.sampled_from(list(node if isinstance(node, dict) else range(len(node)))))
        node = parent[key]
    parent[key] = data.draw(st.sampled_from([None, -1, 99, 1e308, "", "x9", "inf", [], [[]], {}]))
    path.write_text(json.dumps(record))
    try:
        loaded = SymbolicDiffusionRegressor.load(path)
    except InputError as error:
        assert "damaged" in str(error) or "newer" in str(error)
    else:
        points = Points(np.ones((3, len(loaded.result_.features))))
        assert loaded.result_.interval(points).shape == (2, 3)


def test_outside_the_domain_predict_gives_nan_and_says_so(fitted):
    model, X, _ = fitted
    with pytest.warns(RuntimeWarning, match="outside the formula's domain"):
        assert np.isnan(model.predict(-X)).all()


def test_weights_are_relative_and_zero_drops_a_row(rng):
    x = rng.uniform(1, 2, (30, 1))
    weights = rng.uniform(1, 5, 30) * (np.arange(30) > 0)
    y = 3.3 * x[:, 0] + rng.normal(0, 0.1, 30) + 1e6 * (weights == 0)
    model = SymbolicDiffusionRegressor(template="k*x0")
    once, scaled = (model.fit(x, y, scale * weights).constants_ for scale in (1, 1000))
    pd.testing.assert_frame_equal(once, scaled)
    assert once.value[0] == pytest.approx((weights * y) @ x[:, 0] / (weights @ x[:, 0] ** 2))


def test_outliers_are_counted_among_all_the_rows_given(rng):
    x = rng.uniform(1, 2, (100, 1))
    y = 3.3 * x[:, 0] + rng.normal(0, 0.01, 100) + 50 * (np.arange(100) == 70)
    with pytest.warns(match="gross errors"):
        model = SymbolicDiffusionRegressor(max_candidates=300).fit(x, y, np.arange(100) >= 10)
    assert model.result_.outliers == (70,)


def test_a_refit_that_fails_leaves_the_model_as_it_was(fitted):
    model, X, y = copy.deepcopy(fitted)
    with pytest.raises(InputError):
        model.set_params(template="a*(").fit(X[X.columns[::-1]], y)
    np.testing.assert_array_equal(model.predict(X), fitted[0].predict(X))


def test_fitting_warns_of_nothing(fitted):
    with warnings.catch_warnings(action="error"):
        SymbolicDiffusionRegressor(max_candidates=300).fit(*fitted[1:])


def test_the_predict_command_needs_no_slow_import_for_plain_numbers(root, tmp_path):
    code = (
        "import sys; from symdiff_jax.predict import COMMAND, main;"
        "sys.exit(COMMAND.run(main) or bool({'jax', 'sklearn', 'pandas'} & {*sys.modules}))"
    )
    pd.read_csv(root / "examples" / "planets.csv", comment="#").select_dtypes("number").to_csv(
        table := tmp_path / "planets.csv", index=False
    )
    files = root / "tests" / "saved_model_v1.json", table
    assert subprocess.run([sys.executable, "-c", code, *files], capture_output=True).returncode == 0
