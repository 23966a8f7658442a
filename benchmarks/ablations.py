"""Diffusion against autoregression, and what each part adds, with paired t-tests.

python benchmarks/ablations.py [PROBLEMS [SCIPY_PROBLEMS]]
"""

import sys

from symdiff_jax.evaluation.exam import Exam
from symdiff_jax.evaluation.metrics import METRICS
from symdiff_jax.evaluation.solving import Solver
from symdiff_jax.evaluation.tables import HEADINGS, difference, markdown
from symdiff_jax.generative.sampling import Sampler
from symdiff_jax.generative.storage import load_model

KINDS = ("masked", "uniform", "autoregressive")


def main(count: int = 7000, scipy_count: int = 7000) -> None:
    samplers = {kind: Sampler(load_model(f"bivariate-{kind}")) for kind in KINDS} | {"prior": None}
    masked, uniform, left_to_right = (samplers[kind].model for kind in KINDS)
    # Each setting is tested against the one that its name begins with, or else against masked.
    solvers = {kind: Solver(sampler) for kind, sampler in samplers.items()}
    solvers |= {f"{k}, scipy": Solver(sampler, fitter="scipy") for k, sampler in samplers.items()}
    solvers |= {
        "masked, no grammar": Solver(Sampler(masked, grammar=False)),
        "uniform, no grammar": Solver(Sampler(uniform, grammar=False)),
        "autoregressive, no grammar": Solver(Sampler(left_to_right, grammar=False)),
        "masked, 2 steps": Solver(Sampler(masked, steps=2)),
        "masked, 28 steps": Solver(Sampler(masked, steps=28)),
        "masked, 8 candidates": Solver(samplers["masked"], candidates=8),
        "autoregressive, 8 candidates": Solver(samplers["autoregressive"], candidates=8),
        "masked, 2 refinements": Solver(samplers["masked"], refine_rounds=2),
    }
    rows, scores = [["setting", "problems", *HEADINGS, "against", "R2 gain", "Acc 0.001 gain"]], {}
    for name, solver in solvers.items():
        exam = Exam.for_model(masked, count=scipy_count if solver.fitter == "scipy" else count)
        own = scores[name] = exam.mark(solver).fitted
        kind, _, change = name.partition(", ")
        rival = kind if change else "masked"
        if change == "scipy" and kind != "masked":
            rival = "masked, scipy"
        gaps = (own - scores[rival][: len(own)])[:, [0, METRICS.index("acc_0.001")]]
        tests = [rival, *map(difference, gaps.T)] if rival != name else ["", "", ""]
        rows.append([name, str(len(own)), *(f"{mean:.3f}" for mean in own.mean(axis=0)), *tests])
        print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    print(markdown(rows))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
