import collections
import math
import random

import numpy as np
import pytest
from scipy import integrate, optimize, signal, stats

from symdiff_jax.fitting.refinement import refine
from symdiff_jax.formulas.canonical import sparsest
from symdiff_jax.formulas.parameters import Parameter, is_free
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.formulas.template import parse_template
from symdiff_jax.formulas.terms import from_postfix, to_postfix
from symdiff_jax.statistics.evidence import misfit
from symdiff_jax.statistics.gross_errors import find_misses
from symdiff_jax.statistics.likelihood import Likelihood
from symdiff_jax.statistics.noise import ABSOLUTE, LOGNORMAL, RELATIVE, Data, Noise
from symdiff_jax.statistics.periodogram import strongest_waves
from symdiff_jax.statistics.prior import Prior

NOISES = [Noise(ABSOLUTE), Noise(LOGNORMAL, 1e-9), Noise(RELATIVE, 1e-9)]


def form(text, columns="x"):
    template = parse_template(text, list(columns))
    numbers = [
        Parameter(1.234 + k / 7) if is_free(n) else n for k, n in enumerate(template.numbers)
    ]
    return sparsest(from_postfix(template.skeleton, numbers, len(columns)), [True] * len(columns))


def outline(formula):
    """What makes it a form: neither its parameters' values nor the order of its parts."""

    def number(value):
        return "free" if is_free(value) else value

    return sorted(
        str(
            (
                list(map(number, exponents)),
                sorted(str((f, outline(a), number(p))) for f, a, p in factors),
            )
        )
        for _, exponents, factors in formula
    )


@pytest.mark.parametrize("count", [1, 2])
def test_the_prior_draws_each_form_as_often_as_it_prices_it(count):
    prior, rng, tally, examples = Prior(), random.Random(0), collections.Counter(), {}
    for _ in range(draws := 12_000):
        formula = prior.sample(rng, count)
        tally[key := str(outline(formula))] += 1
        examples[key] = formula
    # The normal form merges equal terms, so a draw that repeats one is no form of it.
    common = [
        k for k, n in tally.items() if n > 60 and len(set(outline(examples[k]))) == len(examples[k])
    ]
    assert len(common) > 8
    for key in common:
        expected = draws * math.exp(-prior.nats(examples[key]))
        assert tally[key] == pytest.approx(expected, abs=5 * expected**0.5), key


@pytest.mark.parametrize(
    "rare", ["a*sinh(b*x)", "a*cosh(b*x)", "a*erf(b*x)", "a*min(x, b)", "a*step(x - b)"]
)
def test_rare_operators_cost_more(rare):
    assert Prior().nats(form(rare)) > Prior().nats(form("a*exp(b*x)")) + 2


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("sqrt((x - 2)^2)", "abs(x - 2)"),
        ("sqrt(min(x^2, y^2))", "min(x, y)"),
        ("x*y/max(sqrt(x), sqrt(y))^2", "min(x, y)"),
    ],
)
def test_equal_formulas_get_one_spelling(text, plain):
    assert to_postfix(form(text, "xy"))[0] == to_postfix(form(plain, "xy"))[0]


@pytest.mark.parametrize("noise", NOISES)
def test_each_noise_model_agrees_with_its_density(noise, rng):
    x = rng.uniform(1, 9, (1, 80))
    y = (2 + 3 * x[0]) * rng.normal(1, 0.2, 80)

    def nats(a, b, log_size):
        f, s = a + b * x[0], math.exp(log_size)
        density = (stats.norm, stats.lognorm, stats.norm)[noise.family]
        return -density.logpdf(y, *[(f, s), (s, 0, f), (f, s * f)][noise.family]).sum()

    best = optimize.minimize(lambda p: nats(*p), (2, 3, -1), method="Nelder-Mead", tol=1e-8)
    likelihood = Likelihood.of(Data.of(x, y)._replace(noise=noise))
    line = Predictor(("C", "C", "x1", "*", "+"), (Parameter(1.0), Parameter(2.0)))
    found, loss, _ = refine(line, likelihood.data)
    np.testing.assert_allclose(found.numbers, best.x[:2], rtol=1e-4)
    shared = 40 * math.log(math.tau * math.e) - noise.family  # Less the prior over the models.
    assert likelihood.nats(loss, 0) + shared == pytest.approx(best.fun)


def test_a_parameter_costs_what_integrating_it_out_does(rng):
    x = rng.uniform(-1, 1, 200)
    y = 2 * x + rng.normal(0, 0.1, 200)
    slope, total = x @ y / (x @ x), y @ y
    loss = np.sum((y - slope * x) ** 2)

    def weight(b):
        return math.exp((loss - np.sum((y - b * x) ** 2)) / 0.02)

    width = (math.tau * total / (x @ x)) ** 0.5
    occam = -math.log(integrate.quad(weight, slope - 0.2, slope + 0.2)[0] / width)
    assert misfit(loss / total, 0, 200, 1) - misfit(loss / total, 0, 200, 0) == pytest.approx(
        occam, abs=0.6
    )


def test_the_periodogram_finds_the_lomb_scargle_peak_and_no_alias(rng):
    t = rng.uniform(0, 10, 150)
    y, grid = np.sin(61.3 * t) + rng.normal(0, 0.5, 150), np.linspace(1, 180, 5000)
    best = grid[signal.lombscargle(t, y, grid).argmax()]
    assert strongest_waves(t, y).frequencies[0] == pytest.approx(best, abs=0.1)
    t = np.arange(100.0)
    assert strongest_waves(t, np.sin((0.9 + math.tau) * t)).frequencies[0] == pytest.approx(
        0.9, abs=0.01
    )


@pytest.mark.parametrize("rows", [60, 3000])
def test_scattered_misses_are_gross_errors_and_a_run_is_signal(rows, rng):
    x, y = rng.permutation(rows)[None] * 1.0, rng.normal(size=rows)
    scattered, run = (
        np.isin(x[0], np.array([5, 30, 51]) * (rows // 60)),
        np.isin(x[0], [20, 21, 22]),
    )
    assert find_misses(x, y, y) == ((), ())
    far, peak, coded = y + 50 * scattered, y + 50 * run, np.where(run, -9999, y)
    assert find_misses(x, far, far).gross == tuple(np.flatnonzero(scattered))
    assert sorted(find_misses(x, peak, peak).runs) == list(np.flatnonzero(run))
    assert find_misses(x, coded, coded) == (tuple(np.flatnonzero(run)), ())


def test_a_power_of_a_root_is_one_power_even_of_a_signed_variable():
    (term,) = from_postfix(("1", "x1", "+", "sqrt", "C", "**"), [-2.5], 1)
    ((_, _, (factor,)),) = sparsest((term,), [False])
    assert factor.power == -1.25 and not any(inner.factors for inner in factor.argument)
