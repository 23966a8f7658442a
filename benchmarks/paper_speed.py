"""Time for a problem: the paper's path against `bivariate-masked` with `lm`, compilation aside.

python benchmarks/paper_speed.py [PAPER_BATCH]

The paper-size network is untrained, which does not change its cost. It writes with the grammar,
and SciPy fits the true skeletons, since an untrained network's would be longer and slower to fit.
"""

import sys
import time

import jax
import numpy as np

from symdiff_jax.config import PRESETS
from symdiff_jax.evaluation.solving import Solver, fit_candidates
from symdiff_jax.formulas.infilling import allowed_tokens
from symdiff_jax.generative.model import Model
from symdiff_jax.generative.sampling import Sampler
from symdiff_jax.generative.storage import load_model
from symdiff_jax.synthetic.datasets import Dataset


def main(batch=8, count=2048):
    dataset = Dataset.from_config(PRESETS["paper"])
    problems = dataset.validation(batch)
    model = Model.create(PRESETS["paper"], dataset.vocabulary, problems)
    allowed = np.stack([allowed_tokens(dataset.vocabulary)] * batch)
    inputs = Sampler(model).encode(problems), np.arange(batch), np.ones(batch), allowed
    sample = jax.jit(lambda model: model.sample(*inputs, steps=1000)).lower(model).compile()
    truths = [[skeleton] for skeleton in problems.skeletons]
    fit_candidates(problems, truths, "scipy")
    started = time.perf_counter()
    jax.block_until_ready((Sampler(model).encode(problems), sample(model)))
    fit_candidates(problems, truths, "scipy")
    slow = (time.perf_counter() - started) / batch

    solver = Solver(Sampler(load_model("bivariate-masked")))
    list(solver.solve(dataset.source, 256))
    started = time.perf_counter()
    list(solver.solve(dataset.source, count))
    fast = (time.perf_counter() - started) / count
    print(f"paper: {slow:.1f} s; bivariate-masked: {1e3 * fast:.2f} ms; ratio 1/{slow / fast:,.0f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
