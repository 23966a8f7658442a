"""Times the commands and the estimator at a usual size and at ten times that, with warm caches.

python benchmarks/interfaces.py [commands] [estimator] [memory]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from symdiff_jax import SymbolicDiffusionRegressor

PLANETS = Path(__file__).parent.parent / "examples" / "planets.csv"


def law(x):
    return 2.3 * x[0] * np.exp(-0.4 * x[1] / x[2]) + 0.7 * x[3]


def table(rows, columns=10):
    """A law in four of the columns, with 1% noise."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 5, (rows, columns)).round(6)).add_prefix("x")
    y = law(frame.to_numpy().T)
    return frame.assign(y=(y + 0.01 * y.mean() * rng.normal(size=rows)).round(6))


def command(line, **environment):
    """Prints a whole process's time and peak memory."""
    name, *arguments = line.split()
    started = time.perf_counter()
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    arguments = [sys.executable, "-m", f"symdiff_jax.{name}", *arguments]
    process = subprocess.Popen(arguments, env=os.environ | environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    remark = " (cold)" * bool(environment)
    print(
        f"{seconds:7.2f} s {usage.ru_maxrss / 1024:5.0f} MB  {line}{remark}"
        + " (fails)" * bool(status)
    )


def method(label, call, repeats=1):
    seconds = min(timeit.repeat(call, number=1, repeat=repeats))
    print(f"{seconds:9.4f} s  {label}")
    return seconds


def commands():
    Path("planets.csv").write_bytes(PLANETS.read_bytes())
    for shape in ((1000, 10), (1000, 100), (1000, 1000), (100_000, 10), (1_000_000, 10)):
        table(*shape).to_csv("{}x{}.csv".format(*shape), index=False)
    brief = "fit 1000x10.csv --max_candidates=100"  # Unlike the planets, it needs the network.
    for k, line in enumerate(("fit planets.csv", brief)):
        command(line, XDG_CACHE_HOME=str(Path(f"cache{k}").resolve()))
    for line in (
        *("fit --help", "fit --bogus", "fit planets.csv", brief),
        *("fit 1000x10.csv --save=model.json", "fit 1000x100.csv", "fit 1000x1000.csv"),
        *("fit 100000x10.csv", "fit 1000000x10.csv"),
        *(f"predict model.json {rows}x10.csv" for rows in (1000, 100_000, 1_000_000)),
        *(f"generate --num_problems={count}" for count in (1000, 10_000)),
        *(f"evaluate --num_problems={count}" for count in (256, 2560)),
        "evaluate --num_problems=256 --candidates=10",
    ):
        command(line)


def estimator():
    model = SymbolicDiffusionRegressor()
    small = table(1000)
    large = table(1_000_000)
    (X, y), (many, targets) = ((frame.drop(columns="y"), frame.y) for frame in (small, large))
    SymbolicDiffusionRegressor(max_candidates=100).fit(X, y)
    method("fit, 100,000 rows", lambda: model.fit(many[:100_000], targets[:100_000]))
    method("fit, 1,000,000 rows", lambda: model.fit(many, targets))
    method("fit, 1,000 rows", lambda: model.fit(X, y))
    print(model.sympy())
    columns = many.to_numpy().T
    ours = method("predict, 1,000,000 rows", lambda: model.predict(many), 5)
    print(f"{ours / method('the same in NumPy', lambda: law(columns), 5):.1f} times NumPy's time")
    method("predict_interval, 1,000,000 rows", lambda: model.predict_interval(many), 2)
    method("predict, 1,000 rows", lambda: model.predict(X), 5)
    for name in ("sympy", "latex", "jax", "plot"):
        method(name, getattr(model, name), 2)
    method("save and load", lambda: (model.save("model.json"), model.load("model.json")))
    for rows in (100_000, 1_000_000):
        curve = SymbolicDiffusionRegressor(template="a*x0*exp(-k*x1/x2) + b*x3")
        method(f"curve fit, {rows:,} rows", lambda n=rows: curve.fit(many[:n], targets[:n]))  # noqa: B023
    # A function that no short formula equals keeps the search going until its budget ends.
    hard = np.abs(np.sin(X.x0 * X.x1) + np.cos(X.x2**2)) ** X.x3 + np.floor(X.x4)
    for settings in ({"max_candidates": 500}, {}, {"time_limit": 1}, {"time_limit": 5}):
        model = SymbolicDiffusionRegressor(**settings)
        method(f"fit, no law to find, {settings}", lambda m=model: m.fit(X.iloc[:, :5], hard))


def memory():
    """Every table has a new shape."""
    for k in range(201):
        frame, started = table(100 + k, 4 + k % 7), time.perf_counter()
        SymbolicDiffusionRegressor(max_candidates=100).fit(frame.drop(columns="y"), frame.y)
        if k % 40 == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"fit {k}: {time.perf_counter() - started:.2f} s, peak {peak:.0f} MB")


if __name__ == "__main__":
    parts = {"memory": memory, "commands": commands, "estimator": estimator}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or parts:
            parts[name]()
