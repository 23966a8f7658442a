import json

import numpy as np
import pytest
import sympy

from symdiff_jax.benchmarking.suites import Case, cases
from symdiff_jax.benchmarking.verdicts import judge

X = np.random.default_rng(0).uniform(1, 3, (2, 200, 2))
Y = 2 * X[..., 0] ** 1.5 / X[..., 1]
CASE = Case("case", ["a", "b"], X[0], Y[0], X[1], Y[1], sympy.sympify("2*a**1.5/b"), Y[0])


@pytest.mark.parametrize(
    ("formula", "fit", "law"),
    [
        ("2*a*sqrt(a)/b", True, True),
        ("2.1*a**1.45/b", False, True),
        ("9*a**1.5/b", False, False),
        ("2*a**1.5/b + 1e-9*(sin(a*b) + cos(a/b) + exp(a - b) + log(a))", True, False),
        ("(1.1*a**2 + a)/b", False, False),
        ("sqrt(-a)", False, False),
    ],
)
def test_verdicts(formula, fit, law):
    verdict = judge(sympy.sympify(formula), CASE)
    assert (verdict["fit"], verdict["law"]) == (fit, law)


@pytest.mark.slow
def test_a_benchmark_resumes_and_plots(command, tmp_path):
    output = tmp_path / "runs.jsonl"
    for shard in ("28/1000", "28/1000", "29/1000"):
        assert command("benchmark", f"--shard={shard}", f"--output={output}")[0] == 0
    records = list(map(json.loads, output.read_text().splitlines()))
    assert [record["problem"] for record in records] == ["kleiber", "body surface"]
    assert all(
        record["r2"] in (None, pytest.approx(1)) for record in records
    )  # None if it overran.
    assert output.with_suffix(".png").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suite", "count"),
    [("feynman", 120), ("fastsrb", 120), ("blackbox", 12), ("first_principles", 13)],
)
def test_public_suites_load_whole(public_data, suite, count):
    loaded = list(cases(suite, public_data, 0.0, 0))
    assert len(loaded) == count and all(np.isfinite(case.y).all() for case in loaded)
