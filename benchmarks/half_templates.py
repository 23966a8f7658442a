"""How many missed laws come back once a template gives half of the formula.

python benchmarks/half_templates.py RESULTS.jsonl DATA

RESULTS is the output of `benchmark`. The hole takes the place of the part of the true formula
whose size is nearest to half, and may use every column.
"""

import sys
from pathlib import Path

import sympy

from symdiff_jax.benchmarking.methods import symdiff
from symdiff_jax.benchmarking.running import attempt, read_records, warm_up
from symdiff_jax.benchmarking.suites import cases
from symdiff_jax.problems.options import Options
from symdiff_jax.results.exports import count_nodes

HOLE = sympy.Symbol("?")


def templates(expression):
    """Every way to hide one part, with the nodes that it hides."""
    yield count_nodes(expression), HOLE
    parts = expression.args
    for k, part in enumerate(parts):
        for hidden, template in templates(part):
            yield hidden, expression.func(*parts[:k], template, *parts[k + 1 :])
        if k > 1:  # Several terms or factors at once.
            yield count_nodes(expression.func(*parts[:k])), expression.func(HOLE, *parts[k:])


def main(results, data):
    plain = [r for r in read_records(Path(results)) if (r["method"], r["noise"]) == ("symdiff", 0)]
    longest = [record for record in plain if record["time_limit"] == 10]
    missed = {(r["suite"], r["problem"]) for r in longest if r.get("law") is False}
    warm_up(symdiff, Options())
    recovered = 0
    for suite in sorted({suite for suite, _ in missed}):
        for case in (c for c in cases(suite, Path(data), 0.0, 0) if (suite, c.name) in missed):
            half = count_nodes(case.truth) / 2
            template = min(templates(case.truth), key=lambda pair: abs(pair[0] - half))[1]
            record = attempt(symdiff, case, Options(template=str(template), time_limit=10))
            recovered += record["law"]
            print(suite, case.name, template, record["law"], record.get("error", ""), flush=True)
    print(f"recovered {recovered} of {len(missed)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
