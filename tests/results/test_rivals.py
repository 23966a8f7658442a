"""Named laws, rivals, and the questions that a result answers."""

import json

import numpy as np
import pandas as pd
import pytest
import sympy

from symdiff_jax import SymbolicDiffusionRegressor
from symdiff_jax.results.result import Points
from symdiff_jax.statistics.laws import chosen_laws, templates_of


def search(x, y, **options):
    model = SymbolicDiffusionRegressor(**{"max_candidates": 300} | options)
    return model.fit(pd.DataFrame({"x": x}), y)


@pytest.fixture(scope="module")
def unsettled():
    """The start of a saturation, which many curves fit."""
    x = np.linspace(0.1, 1.2, 12)
    return search(x, np.random.default_rng(0).normal(5 * x / (2 + x), 0.03))


def test_the_catalogue_takes_no_more_than_its_share_of_the_prior():
    templates = list(templates_of(chosen_laws(True), ["x"], [0], [True], False))
    assert 0.4 < sum(np.exp(-template.nats) for template in templates) <= 0.5


def test_a_named_law_has_its_conventional_constants(rng):
    x = np.geomspace(0.01, 2, 30)
    model = search(x, rng.normal(212 * x / (0.064 + x), 2))
    assert "Michaelis" in model.rivals_.law[0] and model.rivals_.probability[0] > 0.8
    found = model.constants_.set_index("name").value.to_dict()
    assert found == pytest.approx({"Vmax": 212, "K": 0.064}, rel=0.03)


def test_a_peak_has_a_centre_and_a_width(rng):
    x = np.linspace(400, 500, 45)
    model = search(x, rng.normal(2 + 9 * np.exp(-((x - 452.3) ** 2) / 2 / 6.1**2), 0.1))
    assert sorted(model.constants_.value) == pytest.approx([2, 6.1, 9, 452.3], rel=0.03)


def test_the_users_own_law_competes_and_the_catalogue_can_be_turned_off(rng):
    x = np.linspace(0.2, 5, 25)
    y = rng.normal(3.1 * np.arctan(x) / (1 + 0.4 * x), 0.01)
    assert search(x, y, laws={"mine": "a*arctan(x)/(1 + b*x)"}).rivals_.law[0] == "mine"
    assert not search(x, 2.7 * np.exp(-x), laws=False).result_.formula().law


def test_rivals_are_distinct_and_share_the_probability(unsettled):
    rivals, x = unsettled.rivals_, np.linspace(0.1, 3, 20)
    assert len(rivals) > 2 and rivals.probability.is_monotonic_decreasing
    assert rivals.probability[0] < 0.9 and 0.7 < rivals.probability.sum() <= 1
    curves = [sympy.lambdify(sympy.Symbol("x"), form)(x) for form in rivals.sympy]
    assert len(np.unique(np.round(curves, 3), axis=0)) == len(rivals)


def test_intervals_widen_beyond_the_data_and_cover_the_rivals(unsettled):
    result, points = unsettled.result_, Points(np.array([[0.6], [4.0]]))
    (low, high), alone = result.interval(points), result.bounds(result.formula(), points, 0.95)
    assert high[1] - low[1] > max(3 * (high[0] - low[0]), alone[2, 1] - alone[0, 1])
    assert low[1] < 5 * 4 / 6 < high[1]


def test_the_best_next_measurement_is_where_the_rivals_part(unsettled):
    assert unsettled.suggest(pd.DataFrame({"x": [0.5, 8, 1]})).x.iloc[0] == 8


def test_a_derived_quantity_has_the_error_of_the_same_fit_in_its_terms(rng):
    x = np.linspace(0, 5, 30)
    y = rng.normal(4 * np.exp(-0.7 * x), 0.05)
    derived = search(x, y, template="a*exp(-k*x)").derive("area = a/k").iloc[0]
    direct = search(x, y, template="area*k*exp(-k*x)").constants_.iloc[0]
    assert [derived.value, derived.std_error] == pytest.approx(
        [direct.value, direct.std_error], rel=1e-4
    )


def test_a_lopsided_constant_gets_a_profile_interval(rng):
    x = np.linspace(0.1, 1, 10)
    model = search(x, rng.normal(5 * x / (2 + x), 0.08), template="V*x/(K + x)", noise="absolute")
    value, (low, high) = model.constants_.set_index("name").loc["K", ["value", "interval"]]
    assert high - value > 1.5 * (value - low) > 0


def test_the_command_compares_derives_holds_out_and_chooses(command, root):
    fit = "fit", root / "examples" / "onions.csv", "--max_candidates=200"
    compare = "--compare=a + b*time; A/(1 + exp(-r*(time - m)))"
    found = json.loads(command(*fit, compare, "--holdout=0.2", "--json")[1])
    assert found["holdout"]["rows"] == 3 and found["holdout"]["r2"] > 0.9
    assert [rival["nats"] < 4 for rival in found["compared"]] == [True, False]
    first, second = (json.loads(command(*fit, f"--choose={k}", "--json")[1]) for k in (1, 2))
    assert second["formula"] == first["rivals"][1]["formula"] != first["formula"]
    assert r"\begin{tabular}" in command(*fit, "--latex")[1]


@pytest.mark.parametrize(
    ("template", "remark"),
    [("a + b*x", "residuals have structure"), ("a*b*exp(-k*x)", "do not identify a")],
)
def test_a_doubtful_fit_says_why(template, remark, rng):
    x = np.linspace(0, 5, 40)
    with pytest.warns(match=remark):
        search(x, rng.normal(4 * np.exp(-0.7 * x), 0.02), template=template, noise="absolute")
