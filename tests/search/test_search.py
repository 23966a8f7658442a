import time

import numpy as np
import pytest
import sympy
from scipy import special

from symdiff_jax.problems.options import Options
from symdiff_jax.search import loading
from symdiff_jax.search.finding import find_law
from symdiff_jax.search.state import State
from symdiff_jax.settings import Settings
from symdiff_jax.statistics.noise import ABSOLUTE
from symdiff_jax.support.errors import InputError

a, b, c = SYMBOLS = sympy.symbols("a b c")
FROM_NOTHING = "seeds", "sample", "rational", "laws", "peel", "invert", "anneal"


def search(x, y, **options):
    x = np.reshape(x, (len(y), -1))
    names = [*"abc", *(f"v{k}" for k in range(x.shape[1]))][: x.shape[1]]
    return find_law(x, y, names, options=Options(**{"max_candidates": 1500} | options))


def law(x, y, **options):
    return search(x, y, **options).formula().sympy()


def values(expression, x):
    return sympy.lambdify(SYMBOLS, expression)(*x.T)


def shape(expression):
    """The expression with 1 for every fitted number."""
    return expression.subs({number: 1 for number in expression.atoms(sympy.Float)})


@pytest.fixture
def x(rng):
    return rng.uniform(1, 4, (300, 3))


@pytest.mark.parametrize(
    "truth",
    [
        2 * sympy.pi * sympy.sqrt(a) / sympy.sqrt(b),
        a * b / (b + c),
        a * sympy.exp(-b / c),
        a + b * sympy.sin(c),
    ],
    ids=str,
)
def test_exact_laws_come_back_exactly_and_the_search_stops_early(truth, x):
    result = search(x, values(truth, x), max_candidates=None)
    assert sympy.simplify(result.formula().sympy() - truth) == 0
    assert result.candidates < 3000


@pytest.mark.parametrize(
    "truth",
    [
        (a * sympy.cos(c) + 2 * b) / (3 * a + b * sympy.sin(c) + a * b),
        sympy.sqrt((a**2 + b * sympy.cos(c) + 5) / (a * b + 2 + sympy.cos(c))),
    ],
    ids=str,
)
def test_a_ratio_in_the_sine_and_cosine_of_an_angle_is_found(truth, x, rng):
    fresh = rng.uniform(0.5, 9, (50, 3))
    found = law(x, values(truth, x), checkpoint="prior")
    np.testing.assert_allclose(values(found, fresh), values(truth, fresh), rtol=1e-8)


@pytest.mark.parametrize("root", [3, 4])
def test_a_higher_root_of_a_ratio_in_one_variable_is_found(root, rng):
    truth = ((3 + a) ** 2 / (1 + a + 2 * a**2)) ** sympy.Rational(1, root)
    x, fresh = rng.uniform(-1.2, 1.4, (200, 3)), rng.uniform(0, 9, (50, 3))
    found = law(x[:, 0], values(truth, x), checkpoint="prior", max_candidates=600)
    np.testing.assert_allclose(values(found, fresh), values(truth, fresh), rtol=1e-8)


def test_the_search_also_works_with_no_network(x):
    assert law(x, values(a * b + c, x), checkpoint="prior") == a * b + c


@pytest.mark.parametrize("proportional", [False, True])
def test_noise_leaves_no_extra_term_and_a_real_exponent_unsnapped(proportional, x, rng):
    y = 3.7 * x[:, 0] ** 2.62 / x[:, 1]
    found = search(x, y + 0.02 * (y if proportional else y.std()) * rng.normal(size=300)).formula()
    assert shape(found.sympy()) == a / b
    assert [constant.value for constant in found.constants] == pytest.approx([3.7, 2.62], rel=0.02)
    assert (found.uncertainty.noise.family != ABSOLUTE) == proportional


def test_a_column_that_spans_all_of_a_floats_range_is_harmless(x):
    x[:, 2] = np.append(np.full(299, 1e-300) * x[1:, 2], 1e300)
    assert law(x, np.sin(x[:, 0] * x[:, 1]), checkpoint="prior") == sympy.sin(a * b)


def test_pure_noise_gives_a_constant(x, rng):
    assert law(x, rng.normal(5, 1, 300)).is_number


def test_the_seed_fixes_the_answer_whatever_the_threads(x, rng):
    y = np.sin(x[:, 0] * x[:, 1]) + rng.normal(0, 0.3, 300)
    one, three = (search(x, y, threads=n, max_candidates=400).summary() for n in (1, 3))
    assert one == three and one["candidates"] == 400


def test_no_candidate_is_fitted_twice(monkeypatch):
    fitted, submit = [], State.submit

    def noting(self, candidates):
        submit(self, candidates)
        assert all(c.move and (c.parent or c.move in FROM_NOTHING) for c in candidates)
        fitted.extend(
            (c.pieces[0].identity(1), c.likelihood, c.holds_exponents) for c in candidates
        )

    monkeypatch.setattr(State, "submit", noting)
    x = np.linspace(0.1, 6, 100)
    search(x, special.j0(x * x / 4) + special.erf(x), max_candidates=1800)
    assert len(set(fitted)) == len(fitted) == 1800


def test_the_front_trades_size_for_error(x, rng):
    front = search(x, values(a * b + sympy.exp(c), x) + rng.normal(0, 0.1, 300)).front
    assert len(front) > 2
    assert (np.diff([(formula.size, formula.r2) for formula in front], axis=0) > 0).all()


def test_units_and_order_do_not_change_the_law(x, rng):
    y = values(a / (1 + b * c), x) * rng.normal(1, 0.01, 300)
    rows, units = rng.permutation(300), np.array([1e-9, 3600, 1])
    plain = search(x, y).formula()
    other = search((x * units)[rows, ::-1], 1e5 * y[rows]).formula()
    np.testing.assert_allclose(
        other.predict((x * units).T[::-1]), 1e5 * plain.predict(x.T), rtol=0.01
    )
    assert shape(plain.sympy()) == shape(other.sympy()).subs({a: c, c: a}, simultaneous=True)


@pytest.mark.parametrize("columns", [40, 1000])
def test_wide_tables_keep_columns_that_matter_only_jointly_or_non_linearly(columns, rng):
    x = rng.uniform(-2, 2, (600, columns))
    assert str(law(x, x[:, 13] * x[:, 33] + x[:, 1] ** 2)) == "b**2 + v10*v30"


def test_a_long_table_is_finished_on_all_its_rows(rng):
    x = rng.uniform(1, 4, 50_000)
    y = 1.37 * x + rng.normal(0, 0.1, len(x))
    (slope,) = search(x, y).formula().constants
    assert slope.value == pytest.approx(x @ y / (x @ x), rel=1e-9)


def test_no_pole_hides_between_the_rows(rng):
    x = np.sort(rng.uniform(1, 10, 12))
    y = (
        np.sqrt(x)
        + rng.normal(0, 0.01, 12)
        + 0.4 * (np.arange(12) == 5)
        - 0.4 * (np.arange(12) == 6)
    )
    assert (
        np.abs(search(x, y).formula().predict(np.linspace(x[0], x[-1], 200_000)[None])).max() < 20
    )


@pytest.mark.parametrize("operators", ["+,*", "*,/,sqrt", "+,*,/,cos"])
def test_operators_and_max_size_bind_the_whole_front(operators, x):
    y = values(sympy.exp(a) / b**1.3, x)
    for formula in search(x, y, operators=operators, max_size=12, max_candidates=500).front:
        expression = formula.sympy()
        assert formula.size <= 12
        assert all(f.func.__name__ in operators for f in expression.atoms(sympy.Function))
        assert "+" in operators or not expression.has(sympy.Add)
        for exponent in (power.exp for power in expression.atoms(sympy.Pow)):
            assert (exponent * (2 if "sqrt" in operators else 1)).is_integer
            assert exponent > 0 or "/" in operators


def test_a_guess_joins_the_search(x):
    truth = sympy.tanh(a - b) * sympy.cos(7 * c) + sympy.log(a + c**2)
    guess = "tanh(1.1*a - b)*cos(6.9*c) + log(a + 0.8*c^2)"
    assert search(x, values(truth, x), guess=guess, max_candidates=30).formula().r2 > 1 - 1e-15
    with pytest.raises(InputError, match="k is neither"):
        search(x, x[:, 0], guess="k*a")


def test_ctrl_c_returns_the_best_so_far(x):
    def interrupt(progress):
        raise KeyboardInterrupt

    result = find_law(x, np.sin(x.prod(axis=1)), "abc", on_progress=interrupt)
    assert result.candidates < 20 and np.isfinite(result.formula().r2)


def test_a_time_limit_replaces_the_budget(x, rng, monkeypatch):
    clock = [0.0]
    search(x, rng.normal(size=300), max_candidates=200)  # Compiling would stop the clock.
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def tick(progress):
        clock[0] += 1

    find_law(x, rng.normal(size=300), "abc", options=Options(time_limit=5), on_progress=tick)
    assert clock[0] == 5


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_very_few_rows_get_a_formula_with_fewer_constants(rows, rng):
    formula = search(*rng.uniform(1, 2, (2, rows)), max_candidates=200).formula()
    assert len(formula.constants) <= max(rows - 1, 1) and np.isfinite(formula.rss)


AWKWARD = {
    "constant target": lambda x: (x, np.full(len(x), 2.0), 2),
    "zero target": lambda x: (x, np.zeros(len(x)), 0),
    "constant column": lambda x: (x * [0, 1, 1] + [7, 0, 0], x[:, 1] ** 2, b**2),
    "duplicate column": lambda x: (x[:, [0, 0, 1]], x[:, 0] / x[:, 1], a / c),
    "duplicate rows": lambda x: (np.tile(x[:9], (30, 1)), np.tile(x[:9, 0] ** 3, 30), a**3),
    "more columns than rows": lambda x: (
        x.reshape(-1, 30)[:12],
        1 / x.reshape(-1, 30)[:12, 1],
        1 / b,
    ),
    "zeros": lambda x: (
        np.floor(x) - 1,
        np.sqrt(np.floor(x[:, 0]) - 1) * (np.floor(x[:, 1]) - 1),
        sympy.sqrt(a) * b,
    ),
    "sign changes": lambda x: (x - 2, (x[:, 0] - 2) ** 3 / (x[:, 1] - 2), a**3 / b),
    "negative": lambda x: (-x, x[:, 0] ** 2 * -x[:, 1], a**2 * b),
    "booleans": lambda x: (
        np.where([1, 0, 0], x > 2, x),
        (x[:, 0] > 2) * x[:, 1] + x[:, 2],
        a * b + c,
    ),
    "huge": lambda x: (x * 1e300, x[:, 0] * 1e300, a),
    "tiny": lambda x: (x * 1e-300, x[:, 0] / x[:, 1], a / b),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data(name, x):
    x, y, truth = AWKWARD[name](x)
    assert sympy.nsimplify(law(x, y), tolerance=1e-9, rational=True) == truth


@pytest.mark.parametrize(("first", "span"), [(1950, 70), (1.7e9, 3600)])
def test_years_and_timestamps(first, span):
    t = np.linspace(first, first + span, 80)
    formula = search(t, 5 * np.exp(-3 * (t - first) / span) + 1).formula()
    assert formula.predict(np.array([[first + 2.0 * span]])) == pytest.approx(5 * np.exp(-6) + 1)


def test_a_noisy_decay_in_timestamps_is_no_steep_power(rng):
    seconds = np.linspace(0, 3600, 80)
    y = 5 * np.exp(-seconds / 1200) + 1 + rng.normal(0, 0.01, 80)
    formula = search(1.7e9 + seconds, y).formula()
    assert formula.predict(np.array([[1.7e9 + 7200]])) == pytest.approx(1.012, abs=0.03)


def test_copies_of_noisy_rows_are_no_evidence(rng):
    x = np.arange(1.0, 7)
    y = 1.7 * x + rng.normal(0, 0.3, 6)
    once, tenfold = (
        search(np.tile(x, n), np.tile(y, n), max_candidates=300).formula() for n in (1, 10)
    )
    assert str(once) == str(tenfold) and tenfold.rss == pytest.approx(10 * once.rss)


@pytest.mark.parametrize("unit", [1e-30, 1e-15, 1e30])
def test_a_law_whose_coefficient_would_overflow_is_still_found(unit, x):
    truth = a**12 + 1e5 * b
    formula = search(x * unit, values(truth, x)).formula()
    np.testing.assert_allclose(formula.predict(2 * unit * x.T[:2]), values(truth, 2 * x), 1e-9)


def test_large_columns_are_written_plainly_where_a_float_allows(x):
    assert str(search(x * 1e50, 1e100 * x[:, 0] ** 2).formula()) == "a**2"


def test_a_few_gross_outliers_are_left_out(x, rng):
    y = x[:, 0] ** 2 / x[:, 1] + rng.normal(0, 0.02, 300)
    y[[5, 70, 200]] = 900, -50, 60
    result = search(x, y)
    assert result.outliers == (5, 70, 200) and shape(result.formula().sympy()) == a**2 / b


@pytest.mark.parametrize("rows", [11, 14, 19])
def test_a_slipped_decimal_point_in_a_short_table_gets_no_pole(rows, rng):
    x = np.linspace(1, 10, rows)
    y = 2.6 * x + 1.3 + rng.normal(0, 0.05, rows)
    assert not search(x, y, max_candidates=400).outliers
    y[5] *= 10
    result = search(x, y, max_candidates=400)
    assert result.outliers == (5,) and shape(result.formula().sympy()) == a + 1


def test_a_gross_error_in_an_input_is_left_out(x):
    y = x[:, 0] * x[:, 1]
    x[7, 0] = 1e6
    result = search(x, y)
    assert result.outliers == (7,) and result.formula().sympy() == a * b


def test_rounding_in_the_last_digits_does_not_prolong_the_search(x):
    result = search(x, values(a * sympy.exp(-b / c), x).astype(np.float32).astype(float))
    assert result.formula().sympy() == a * sympy.exp(-b / c) and result.candidates < 500


def test_a_parabola_in_years_has_whole_exponents():
    years = np.arange(1960.0, 2021)
    assert sympy.degree(law(years, 2 + 0.03 * (years - 1985) ** 2), a) == 2


def test_a_wave_in_several_variables_is_found_over_many_cycles(rng):
    x, truth = rng.uniform(-8, 8, (300, 3)), c * (a + sympy.cos(a * b - c))
    found = law(x, values(truth, x), checkpoint="prior")
    assert sympy.simplify(found - truth) == 0


def test_fast_waves_in_a_product_of_columns_are_not_called_noise(rng):
    truth = a * (2 + sympy.sin(5 * b * c) * sympy.cos(0.7 * b * c)) / b
    x, fresh = rng.uniform(0.3, 6, (500, 3)), rng.uniform(0.3, 6, (50, 3))
    found = law(x, values(truth, x), checkpoint="prior")
    np.testing.assert_allclose(values(found, fresh), values(truth, fresh), rtol=1e-8)


def test_a_noisy_travelling_wave_gets_its_wavenumber_and_frequency(rng):
    x = rng.uniform(0, 10, (200, 2))
    y = 1.4 * np.sin(5.3 * x[:, 0] - 7.9 * x[:, 1] + 0.6) + rng.normal(0, 0.2, 200)
    (wave,) = law(x, y, checkpoint="prior", max_candidates=700).atoms(sympy.sin, sympy.cos)
    rates = [abs(float(wave.args[0].diff(symbol))) for symbol in (a, b)]
    assert rates == pytest.approx([5.3, 7.9], abs=0.03)


def test_a_root_that_touches_zero_is_found_under_noise(rng):
    x = rng.uniform(1, 5, (400, 3))
    clean = np.hypot(x[:, 0] - x[:, 1], x[:, 2] - x[:, 1])
    found = law(x, clean + rng.normal(0, 0.1, 400), checkpoint="prior", max_candidates=500)
    assert np.std(values(found, x) - clean) < 0.025


def test_powers_that_overflow_in_the_users_units_do_not_crowd_out_the_law(rng):
    x = rng.uniform(0.01, 1, (300, 3)) * [900, 1e20, 3e8]
    y = x[:, 1] * np.exp(-0.4 * x[:, 0]) / (1 - (x[:, 2] / 3.1e8) ** 2) ** 3
    found = values(law(x, y, checkpoint="prior", max_candidates=400), x)
    assert np.median(np.abs(np.log(found / y))) < 0.5


def test_the_default_budget_spares_an_easy_law_the_networks_start(monkeypatch, rng):
    monkeypatch.setattr(loading, "NetworkProposer", lambda *_: pytest.fail("it was asked"))
    x = rng.uniform(1, 3, (200, 2))
    found = law(x, x[:, 0] * np.exp(-x[:, 1] / x[:, 0]) / (1 + x[:, 1]), max_candidates=None)
    assert sympy.simplify(found - a * sympy.exp(-b / a) / (1 + b)) == 0


def test_few_rows_get_a_short_search_unless_they_are_precise(rng):
    x = rng.uniform(1, 4, (40, 2))
    y = special.j0(x[:, 0]) + special.gamma(x[:, 1])
    spent = []

    def stop_when_long(progress):
        spent.append(progress.candidates)
        if progress.candidates > 1600:
            raise KeyboardInterrupt

    for noise, is_long in ((0.05, False), (0.0, True)):
        options = Options(checkpoint="prior", settings=Settings(noisy_patience=1e3))
        find_law(x, rng.normal(y, noise), "ab", options=options, on_progress=stop_when_long)
        assert spent[-1] > 1600 if is_long else spent[-1] == 1500


def test_revision_alone_adds_a_faint_term_that_the_residuals_show(rng):
    x = rng.uniform(0.5, 3, (500, 3))
    truth = a * b**2 / c + sympy.exp(-2 * c) / 50
    settings = Settings(
        shares=frozendict(revise=1.0), reactions=(), network_wait=0, network_spacing=1
    )
    result = search(x, values(truth, x), settings=settings, max_candidates=150)
    assert sympy.nsimplify(result.formula().sympy(), rational=True, tolerance=1e-9) == truth
