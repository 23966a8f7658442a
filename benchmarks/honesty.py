"""How often error bars hold the truth beside exact numbers, and pure noise gives a constant.

python benchmarks/honesty.py [POWER_LAWS [NOISE_TABLES]]
"""

import sys

import numpy as np
import sympy
from scipy import stats

from symdiff_jax.search.finding import find_law


def power_law(seed):
    """On 12 rows of a*x**b with 5% noise: whether the answer has that form, and a is held."""
    rng = np.random.default_rng(seed)
    a, b, x = rng.uniform(1, 10), rng.uniform(0.3, 2.5), rng.uniform(1, 10, 12)
    formula = find_law(x[:, None], a * x**b * rng.normal(1, 0.05, 12), ["x"]).formula()
    coefficient, power = formula.sympy().as_coeff_Mul()
    if power.as_base_exp()[0] != sympy.Symbol("x"):
        return False, False
    margin = stats.t.ppf(0.975, 12 - len(formula.constants))
    found = [c for c in formula.constants if c.value == float(coefficient)]
    return True, any(abs(c.value - a) <= margin * c.std_error for c in found)


def is_constant(rows, seed):
    rng = np.random.default_rng([rows, seed])
    x, y = rng.uniform(1, 10, (rows, 1 + seed % 3)), rng.normal(rng.choice([0, 5]), 1, rows)
    return not find_law(x, y, "abc"[: x.shape[1]]).formula().columns


def main(laws=100, tables=60):
    if laws:
        forms, held = np.sum([power_law(seed) for seed in range(laws)], axis=0)
        print(f"a*x**b: {forms} of {laws} have the form, and {held} of those hold a", flush=True)
    for rows in (10, 30, 300) if tables else ():
        count = sum(is_constant(rows, seed) for seed in range(tables))
        print(f"pure noise in {rows} rows: {count} of {tables} are constants", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
