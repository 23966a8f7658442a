"""Switches each move off in turn, on the problems whose laws it helped to find.

python benchmarks/moves.py DATA RUNS.jsonl... [--shard=0/2]

The runs are outputs of `symdiff benchmark`, which records each answer's lineage. Curves with waves,
peaks, breaks and gross errors are added. Every problem is searched again on another seed, with and
without the move, since any change of the random stream loses some of them. A cell gives the
laws found, and the candidates fitted until then or until the budget ended.
"""

import argparse
import collections
import functools
import json
from pathlib import Path

import numpy as np
import sympy

from symdiff_jax.benchmarking.methods import symdiff
from symdiff_jax.benchmarking.running import attempt, cases_of
from symdiff_jax.benchmarking.suites import Case, values_of
from symdiff_jax.evaluation.tables import markdown
from symdiff_jax.problems.options import Options
from symdiff_jax.settings import Settings

PROBLEMS = 5  # For each move.
FEWEST, MOST = 500, 1500  # Candidates: twice what the first search took, within these.
CURVES = {
    "waves": ["x1*log(x2) + sin(41.3*x2 + 1) + 0.5*sin(7.7*x1 + 2)", "x1*x2/x3 + 3*cos(57.1*x4)"],
    "peaks": [
        "3*exp(-9*(x1 - 3)**2) + exp(-20*(x1 - 7)**2) + 2*exp(-5*(x1 - 5)**2)",
        "x1*x2 + 30*exp(-9*(x3 - 3)**2)",
    ],
    "breaks": ["x1*x2 + 4*Max(x3, 6.1)", "2.1*Max(x1, 3.2) - 3.3*Max(x1, 7.4)"],
    "phases": ["sin(5.3*x1 - 7.9*x2)", "x1 + cos(x1*x2 + x2**2)"],
    "limits": ["1.7*sinh(x1/20)"],
    "renoise": ["3.1*x1/(2.2 + x1)"],
}


def curve(move, text):
    """With noise, but for a near-limit, and for `renoise` with gross errors."""
    truth, rng = sympy.sympify(text), np.random.default_rng(0)
    features = sorted(map(str, truth.free_symbols))
    x, tested = rng.uniform(1, 10, (2, 200, len(features)))
    clean, wanted = (values_of(truth, features, rows) for rows in (x, tested))
    y = rng.normal(clean, 0.03 * (move != "limits"))
    y[9::70] -= 999 * (move == "renoise")
    return Case(text, features, x, y, tested, wanted, truth, clean)


def main(data, runs, shard):
    @functools.cache
    def suite(*setting):
        return {case.name: case for case in cases_of(setting[0], data, *setting[1:])}

    @functools.cache
    def search(name, candidates, move=""):
        """Whether it finds the law, and after how many candidates."""
        options = Options(max_candidates=candidates, seed=1, settings=Settings().without(move))
        record = attempt(symdiff, problems[name], options)
        return (1, record["found_at_candidates"]) if record["law"] else (0, candidates)

    records = [json.loads(line) for path in runs for line in path.read_text().splitlines()]
    solved = [r for r in records if r.get("law") and 0 < r.get("found_at_candidates", 0) < MOST]
    solved.sort(key=lambda record: -min(record["found_at_candidates"], MOST // 2))
    uses = collections.Counter(move for record in solved for move in set(record["lineage"]))
    problems, rows = {}, [["move", f"lineages, of {len(solved)}", "tried", "with", "without"]]
    first, stride = map(int, shard.split("/"))
    for move in (*Settings.shares, *Settings.reactions)[first::stride]:
        trials = [(text, MOST) for text in CURVES.get(move, ())]
        problems |= {text: curve(move, text) for text, _ in trials}
        for record in [r for r in solved if move in r["lineage"]][: PROBLEMS - len(trials)]:
            setting, name = (record["suite"], record["noise"], record["seed"]), record["problem"]
            problems[setting, name] = suite(*setting)[name]
            candidates = min(max(2 * record["found_at_candidates"], FEWEST), MOST)
            trials.append(((setting, name), candidates))
        sums = (
            np.sum([search(*each, *off) for each in trials] or [(0, 0)], 0) for off in ((), (move,))
        )
        cells = (f"{found} in {spent:,}" for found, spent in sums)
        rows.append([move, str(uses[move]), str(len(trials)), *cells])
    print(markdown(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--shard", default="0/1")
    main(**vars(parser.parse_args()))
