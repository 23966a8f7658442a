"""How often a constant's 95% interval holds its true value, under each model of an experiment.

python benchmarks/coverage.py [SIMULATIONS [DYNAMICS_SIMULATIONS]]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import integrate, special, stats

from symdiff_jax import SymbolicDiffusionRegressor, SymbolicDynamics

T = np.linspace(0, 4, 30)
DECAY, TRUTH, CLEAN = (
    {"template": "a*exp(-k*t)", "start": "a=30,k=1"},
    [40, 0.7],
    40 * np.exp(-0.7 * T),
)
TIMES = pd.DataFrame({"t": T})


def experiments(rng):
    """Each with the estimator's options, the arguments of its fit and the true constants."""
    yield "absolute", DECAY, (TIMES, rng.normal(CLEAN, 1)), TRUTH
    yield "relative", DECAY, (TIMES, CLEAN * rng.normal(1, 0.08, 30)), TRUTH
    yield "poisson", DECAY | {"noise": "poisson"}, (TIMES, rng.poisson(CLEAN)), TRUTH
    logistic = {
        "template": "1/(1 + exp(a - k*t))",
        "start": "a=1,k=1",
        "noise": "binomial",
        "trials": "n",
    }
    yield (
        "binomial",
        logistic,
        (TIMES.assign(n=12), rng.binomial(12, special.expit(1.5 * T - 3))),
        [3, 1.5],
    )
    runs, rates = np.arange(30) % 3, np.array([0.4, 0.7, 1.1])
    grouped = DECAY | {"template": "a[shared]*exp(-k[run]*t)", "group": "run"}
    yield (
        "groups",
        grouped,
        (TIMES.assign(run=runs), rng.normal(40 * np.exp(-rates[runs] * T), 1)),
        [40, *rates],
    )
    blurred = pd.DataFrame({"t": rng.normal(T, 0.08)}), rng.normal(CLEAN, 0.5), None, 0.5, 0.08
    yield "errors in x", DECAY, blurred, TRUTH


def predation(rng):
    def rates(_, s):
        return 1.1 * s[0] - 0.4 * s[0] * s[1], 0.3 * s[0] * s[1] - 0.7 * s[1]

    times = np.linspace(0, 15, 100)
    path = integrate.solve_ivp(rates, (0, 15), (4, 1), t_eval=times, rtol=1e-9).y.T
    model = SymbolicDynamics(template="x0' = a*x0 - b*x0*x1; x1' = c*x0*x1 - d*x1")
    return model.fit(path * rng.normal(1, 0.03, path.shape), times), [1.1, 0.4, 0.3, 0.7]


def held(found, truth, freedom):
    return np.abs(found.value - truth) <= stats.t.ppf(0.975, freedom) * found.std_error


def main(count=1000, dynamics_count=100):
    rng, hits = np.random.default_rng(0), {}
    for _ in range(count):
        for name, options, arguments, truth in experiments(rng):
            model = SymbolicDiffusionRegressor(**options, n_jobs=1).fit(*arguments)
            freedom = model.result_.formula().uncertainty.freedom
            hits.setdefault(name, []).append(held(model.constants_, truth, freedom))
    for _ in range(dynamics_count):
        model, truth = predation(rng)
        hits.setdefault("dynamics", []).append(held(model.constants_, truth, np.inf))
    for name, rows in hits.items():
        print(f"{name}:", *np.mean(rows, axis=0).round(3))


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(*map(int, sys.argv[1:]))
