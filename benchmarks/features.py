"""Times each kind of experiment through the command and through Python, at two sizes.

python benchmarks/features.py [NAME...]
"""

import os
import sys
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
from interfaces import command
from scipy import integrate, special

from symdiff_jax import SymbolicDiffusionRegressor, SymbolicDynamics


def experiments(scale):
    """Each with its table, whose last column is the target, and its options."""
    rng, rows = np.random.default_rng(scale), 40 * scale
    x, z = rng.uniform(0.2, 5, (2, rows))
    curve = pd.DataFrame({"x": x, "y": rng.normal(8 * x / (1.3 + x), 0.1)})
    yield "curve", curve, {}
    yield "shape", curve, {"monotone": "x=increasing"}
    yield "errors in x", curve.assign(x=rng.normal(x, 0.05)), {"sigma_x": 0.05}
    yield "counts", curve.assign(y=rng.poisson(50 * np.exp(-0.6 * x))), {"noise": "poisson"}
    shares = pd.DataFrame({"x": x, "n": 20, "y": rng.binomial(20, special.expit(2 * x - 5))})
    yield "shares", shares, {"noise": "binomial", "trials": "n"}
    swings = pd.DataFrame({"x": x, "z": z, "y": 6.3 * np.sqrt(x / z) * rng.normal(1, 0.02, rows)})
    yield "units", swings, {"units": "x=m,z=m/s^2,y=s"}
    x, run = rng.uniform(0, 5, 1000 * scale), np.arange(1000 * scale) // 50
    y = rng.normal(7 * np.exp(-rng.uniform(0.3, 1.2, 20 * scale)[run] * x), 0.1)
    yield "groups", pd.DataFrame({"x": x, "run": run, "y": y}), {"group": "run"}
    t = np.linspace(0, 20, 500 * scale)
    path = integrate.odeint(lambda s, _: (s[1], 1.5 * (1 - s[0] ** 2) * s[1] - s[0]), (1, 0), t)
    yield (
        "dynamics",
        pd.DataFrame(rng.normal(path, 0.02)).add_prefix("x").assign(t=t),
        {"time": "t"},
    )


def in_python(table, options):
    if "time" in options:
        return SymbolicDynamics(**options).fit(table).sympy()
    model = SymbolicDiffusionRegressor(**{k: v for k, v in options.items() if k != "sigma_x"})
    return model.fit(table.iloc[:, :-1], table.y, sigma_x=options.get("sigma_x")).sympy()


def main(*names):
    for scale in (1, 10):
        for name, table, options in experiments(scale):
            if names and name not in names:
                continue
            table.to_csv("table.csv", index=False)
            flags = " ".join(f"--{key}={value}" for key, value in options.items())
            command(f"{'dynamics' if 'time' in options else 'fit'} table.csv {flags}")
            started = time.perf_counter()
            found = in_python(table, options)
            seconds = time.perf_counter() - started
            print(f"{seconds:7.2f} s in Python: {name}, {len(table)} rows, {found}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        os.chdir(folder)
        main(*sys.argv[1:])
