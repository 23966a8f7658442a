"""Tables like real ones, on which a search is easily confident and wrong."""

import numpy as np
import pytest
import sympy

from symdiff_jax.problems.options import Options
from symdiff_jax.results.result import Points
from symdiff_jax.search.finding import find_law

t, u, v = SYMBOLS = sympy.symbols("t u v")


def values(expression, x):
    return sympy.lambdify(SYMBOLS[: x.shape[1]], expression)(*x.T) * np.ones(len(x))


def fit(x, y, **options):
    return find_law(x, y, "tuv"[: x.shape[1]], options=Options(**{"max_candidates": 600} | options))


def check(law, x, noise, rng, r2=0.995, **options):
    """The answer, as SymPy reads it, follows the law between the rows and is no other kind."""
    x = x.reshape(len(x), -1)
    clean = values(law, x)
    result = fit(x, clean + noise * clean.std() * rng.normal(size=len(x)), **options)
    found = sympy.sympify(result.summary()["formula"])
    between = rng.uniform(x.min(axis=0), x.max(axis=0), (2000, x.shape[1]))
    assert np.mean((values(found, between) - values(law, between)) ** 2) < (1 - r2) * clean.var()
    assert found.has(sympy.sin, sympy.cos) == law.has(sympy.sin) and not result.outliers
    assert sympy.count_ops(found) <= sympy.count_ops(law) + 4
    return result.formula()


@pytest.mark.parametrize("template", [None, "a*sin(w*t + p) + c", "a*sin(2*pi*t/T + p) + c"])
@pytest.mark.parametrize(("frequency", "even"), [(28.3, True), (79.9, True), (79.9, False)])
def test_a_fast_wave_gets_its_lowest_frequency_and_a_small_phase(template, frequency, even, rng):
    x = np.linspace(0, 7, 210) if even else rng.uniform(0, 7, 210)
    formula = check(2.3 * sympy.sin(frequency * t + 0.8) - 1.1, x, 0.05, rng, template=template)
    assert all(abs(c.value) < 2 * np.pi for c in formula.constants if c.name == "p")


def test_a_damped_wave_in_any_units(rng):
    law = 4e4 * sympy.exp(-7e5 * t) * sympy.sin(9e6 * t - 0.3)
    check(law, np.linspace(0, 3e-6, 150), 0.02, rng, template="a*exp(-k*t)*sin(w*t + p)")


@pytest.mark.parametrize(
    ("law", "x"),
    [
        (2 + t / 300 + 6 * sympy.exp(-((t - 611.4) ** 2) / 20), np.arange(450.0, 751, 5)),
        (12 + 800 / (1 + ((t - 532.3) / 0.07) ** 2), np.linspace(531.5, 533.2, 80)),
        (
            1 + 9 * sympy.exp(-((t - 3) ** 2) * 4) + 4 * sympy.exp(-((t - 7.3) ** 2) * 7),
            np.linspace(1, 10, 200),
        ),
    ],
    ids=["narrow", "lorentzian", "two"],
)
def test_peaks_are_neither_gross_errors_nor_waves(law, x, rng):
    check(law, x, 0.02, rng, r2=0.97)


@pytest.mark.parametrize(
    "law",
    [
        3.1 * abs(t - 1.7) - 4.2,
        v * sympy.Max(t, u),
        1.3 + 2.2 * sympy.Heaviside(t - 2.4),
        sympy.cosh(t) * 0.7,
        sympy.erf(t / 2),
        (1.2 * t * u - 0.7 * t + 1) / (1 + 0.3 * t**2 + 0.4 * u**2),
    ],
    ids=str,
)
def test_kinks_steps_and_rare_functions_get_no_stand_in(law, rng):
    x = rng.uniform(0.2, 4, (150, len(law.free_symbols)))
    formula = check(law, x, 0, rng, r2=0.97, max_candidates=1500)
    assert formula.r2 > 1 - 1e-15


def test_heavy_proportional_noise_adds_no_term(rng):
    x = rng.uniform(1, 4, (250, 3))
    found = fit(x, values(3.3 * t**1.7 * u / v**1.3, x) * rng.normal(1, 0.4, 250)).formula()
    assert not found.sympy().has(sympy.Add, sympy.Function)


@pytest.mark.parametrize("template", [None, "a*t + b"])
@pytest.mark.parametrize(("rows", "bad"), [(2500, 1), (15_000, 120)])
def test_bad_cells_are_left_out_wherever_they_lie(template, rows, bad, rng):
    x = rng.uniform(1, 9, (rows, 1))
    y, planted = 1.9 * x[:, 0] + 4.3 + rng.normal(0, 0.1, rows), rng.choice(rows, bad, False)
    y[planted] = -9999
    result = fit(x, y, template=template, max_candidates=200)
    assert result.outliers == tuple(sorted(planted))
    kept = np.delete(result.predict(Points(x)) - y, planted)
    assert result.formula().rss == pytest.approx(kept @ kept)
    assert kept.std() == pytest.approx(0.1, rel=0.05)


def test_a_rare_regime_outside_the_sample_is_signal(rng):
    x = np.column_stack([rng.uniform(1, 9, 40_000), np.arange(40_000) < 12])
    result = fit(x, 1.9 * x[:, 0] + 4.3 + 7 * x[:, 1] + rng.normal(0, 0.1, 40_000))
    assert not result.outliers and result.predict(Points(np.array([[2.0, 1]]))) == pytest.approx(
        15.1, abs=0.2
    )


def test_a_polynomial_in_dates_keeps_its_digits(rng):
    days = np.arange(40.0)
    y = 1 + 0.3 * days - 0.02 * days**2 + rng.normal(0, 0.01, 40)
    formula = fit(2459000 + days[:, None], y, template="a + b*t + c*t^2").formula()
    (curve, *_), covariance = np.polyfit(days, y, 2, cov=True)
    assert formula.constants[2][1:] == pytest.approx((curve, covariance[0, 0] ** 0.5), rel=1e-3)


def test_a_decay_in_dates_does_not_overflow_in_sympy(rng):
    check(
        sympy.exp(-(t - 58100) * sympy.Rational(3, 10)) * 2.7,
        np.linspace(58100, 58112, 50),
        0.03,
        rng,
    )


def test_a_law_in_twelve_columns_is_found_and_a_dropped_column_is_named(rng):
    x, slopes = rng.uniform(1, 5, (400, 15)), rng.uniform(1, 3, 12)
    x[:, 13], x[:, 14] = 7, 2 * x[:, 0]
    y = x[:, :12] @ slopes + rng.normal(0, 0.03, 400)
    result = find_law(x, y, [f"c{k}" for k in range(15)], options=Options(max_candidates=100))
    assert result.formula().columns == tuple(f"c{k}" for k in range(12))
    assert sorted(remark.split()[-1] for remark in result.remarks) == ["c12", "c13", "c14"]


def test_a_constant_that_occurs_twice_is_fitted_as_one(rng):
    formula = check(3.71 * (1 - sympy.exp(-0.83 * t)), np.linspace(0.1, 6, 60), 0.01, rng)
    assert sorted(abs(c.value) for c in formula.constants) == pytest.approx([0.83, 3.71], rel=0.02)


def test_an_exact_exponent_that_is_in_doubt_widens_the_other_errors(rng):
    x = np.linspace(2, 20, 12)[:, None]
    y = 3.3 * x[:, 0] ** 2.03 * rng.normal(1, 0.05, 12)
    found, held = (fit(x, y, template=text, noise="relative").formula() for text in (None, "a*t^2"))
    assert found.sympy().as_coeff_Mul()[1] == t**2
    assert found.constants[0].std_error > 1.5 * held.constants[0].std_error
