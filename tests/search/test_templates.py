import numpy as np
import pytest
import sympy
from scipy import optimize

from symdiff_jax.benchmarking.nist import read_reference, run_nist
from symdiff_jax.formulas.template import parse_template
from symdiff_jax.problems.layout import Layout
from symdiff_jax.problems.options import Options
from symdiff_jax.results.intervals import bounds
from symdiff_jax.search.finding import find_law
from symdiff_jax.support.errors import InputError

T = np.linspace(0, 30_000, 40)


def decay(t, a, k):
    return a * np.exp(-k * t)


def fit(y, weights=None, absolute=False, **options):
    options = Options(**{"template": "a*exp(-k*t)"} | options)
    return find_law(T[:, None], y, ["t"], "y", options, weights, absolute).formula()


@pytest.mark.parametrize("absolute", [False, True])
def test_a_curve_fit_needs_no_starts_and_matches_scipy(absolute, rng):
    sigma = rng.uniform(1, 9, 40)
    y = decay(T, 500, 1e-4) + 0.7 * sigma * rng.normal(size=40)
    best, covariance = optimize.curve_fit(decay, T, y, (500, 1e-4), sigma, absolute)
    names, values, errors = zip(*fit(y, 1 / sigma, absolute).constants, strict=True)
    assert names == ("a", "k")
    np.testing.assert_allclose([values, errors], [best, np.diag(covariance) ** 0.5], rtol=1e-3)


def test_named_constants_are_bounded_but_never_snapped_or_pruned(rng):
    y = decay(T, 1, 1e-4) + rng.normal(0, 1e-3, 40)
    constants = fit(y, template="a*exp(-k*t) + c").constants
    assert constants[0].value != 1 and constants[2].value != 0
    assert fit(y, bounds="k=2e-4:inf").constants[1].value == 2e-4


def test_starts_choose_among_equal_fits():
    y = decay(T, 4, 1e-4)
    for start in (-1, 1):
        found = fit(y, template="a^2*exp(-k*t)", start={"a": start}).constants[0].value
        assert found == pytest.approx(2 * start)


def test_redundant_constants_have_no_finite_error():
    errors = [c.std_error for c in fit(decay(T, 4, 1e-4), template="a*b*exp(-k*t)").constants]
    assert list(np.isinf(errors)) == [True, True, False]


def test_holes_are_filled_from_their_own_columns(rng):
    x = rng.uniform(1, 4, (300, 3))
    t, m, temperature = x.T
    y = 2.5 * np.exp(-0.7 * t) * m**2 + 3 / temperature
    options = Options(template="a*exp(-k*t)*? + ?(T)", max_candidates=2000)
    formula = find_law(x, y, ["t", "m", "T"], options=options).formula()
    assert {c.name: c.value for c in formula.constants} == pytest.approx({"a": 2.5, "k": 0.7})
    options = Options(template="?(m)", max_candidates=200)
    for formula in find_law(x, y, ["t", "m", "T"], options=options).front:
        assert formula.sympy().free_symbols <= {sympy.Symbol("m")}


def test_a_hole_may_be_filled_with_no_constant():
    template, nothing = parse_template("2*t*?", ["t"]), np.empty((1, 0))
    layout = Layout.of(template, [("1",)], np.ones(1), 1.0, np.zeros(1, bool))
    assert layout.starts(nothing, [nothing]).tolist() == [[2]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": "q=1"}, "q is not among"),
        ({"start": "a"}, "cannot read"),
        ({"bounds": "k=2:1"}, "wrong way round"),
        ({"bounds": "k=0:1", "start": "k=2"}, "cannot start"),
        ({"template": "y = a*t"}, "cannot read"),
        ({"template": "a*y"}, "is the target"),
        ({"template": "a*log(-1 - t)"}, "undefined"),
        ({"template": "a*exp(-k*t)", "operators": "+,*"}, "exp"),
        ({"template": "a*exp(-k*t)", "max_size": 3}, "max_size"),
    ],
)
def test_a_bad_request_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        fit(decay(T, 4, 1e-4), **options)


@pytest.mark.slow
def test_95_percent_intervals_cover_95_percent(rng):
    constants, measurements = [], []
    for _ in range(500):
        y, fresh = decay(T, 500, 1e-4) + rng.normal(0, 10, (2, 40))
        formula = fit(y)
        _, values, errors = zip(*formula.constants, strict=True)
        constants.append(
            np.abs(np.subtract(values, (500, 1e-4))) <= 2.024 * np.array(errors)
        )  # t, 38
        low, _, high = bounds(formula, T[None], 0.95, None, None)
        measurements.append((low <= fresh) & (fresh <= high))
    coverage = [*np.mean(constants, axis=0), np.mean(measurements)]
    print("coverage of a, k and new measurements:", coverage)
    assert all(0.92 <= share <= 0.98 for share in coverage)


@pytest.mark.slow
def test_nist_certified_values(public_data):
    rows = list(run_nist(public_data, seed=0))
    assert len(rows) == 81 and all(row["certified_rss"] for row in rows)
    started = [row for row in rows if row["start"] != "none"]
    assert all(row["constant_digits"] >= 4 and row["error_digits"] >= 2 for row in started)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Misra1a", "Chwirut2"])
def test_nist_with_no_hint(name, public_data):
    reference = read_reference(public_data / "nist_strd" / f"{name}.dat")
    ratio = find_law(reference.x, reference.y, reference.features).formula().rss / reference.rss
    print(name, "RSS over the certified one:", ratio)
    assert ratio <= 1.25
