"""Fits a peer to one problem. It is a script, run by a Python 3.14 that has the peers.

It takes `operon` or `rilsrols` as its argument and a JSON object on standard input, and prints one
with the formula in x0, x1 and so on, and its seconds.
"""

import json
import sys
import time
from typing import Any

import numpy as np

OPERON_SYMBOLS = "add,sub,mul,div,constant,variable,square,sqrt,exp,log,sin,cos,pow,tanh,abs"


def operon(x: np.ndarray, y: np.ndarray, problem: dict[str, Any]) -> tuple[str, float]:
    from pyoperon.sklearn import SymbolicRegressor

    model = SymbolicRegressor(
        allowed_symbols=OPERON_SYMBOLS,
        objectives=["r2", "length"],
        optimizer_iterations=5,
        max_length=30,
        population_size=500,
        epsilon=1e-9,
        model_selection_criterion="bayesian_information_criterion",
        generations=10**7,
        max_evaluations=10**12,
        max_time=problem["seconds"],
        n_threads=problem["threads"],
        random_state=problem["seed"],
    )
    seconds = timed_fit(model, np.asfortranarray(x), y)
    return model.get_model_string(model.model_, 16, [f"x{k}" for k in range(x.shape[1])]), seconds


def rilsrols(x: np.ndarray, y: np.ndarray, problem: dict[str, Any]) -> tuple[str, float]:
    from rils_rols.rils_rols import RILSROLSRegressor

    limits = {"max_time": problem["seconds"], "max_fit_calls": 10**9}
    model = RILSROLSRegressor(**limits, sample_size=1, random_state=problem["seed"])
    seconds = timed_fit(model, x, y)
    return str(model.model_string()), seconds


def timed_fit(model: Any, x: np.ndarray, y: np.ndarray) -> float:
    started = time.perf_counter()
    model.fit(x, y)
    return time.perf_counter() - started


if __name__ == "__main__":
    given, method = json.load(sys.stdin), {"operon": operon, "rilsrols": rilsrols}[sys.argv[1]]
    formula, seconds = method(np.array(given["x"]), np.array(given["y"]), given)
    print("\n" + json.dumps({"formula": formula, "seconds": seconds}))
