import json

import numpy as np
import pytest
import sympy
from scipy import stats

from symdiff_jax.evaluation.exam import Exam
from symdiff_jax.evaluation.metrics import estimate, score
from symdiff_jax.evaluation.solving import Solver
from symdiff_jax.generative.sampling import Sampler
from symdiff_jax.generative.storage import load_model
from symdiff_jax.synthetic.problems import Problems

Y = np.array([1.0, 2.0, 4.0])


@pytest.mark.parametrize(
    ("y", "predicted", "expected"),
    [
        (Y, Y, (1, 1, 1, 1, 1)),
        (Y, Y + [0.05, 0, 0], (1 - 0.0025 / (14 / 3), 1, 0, 0, 1)),
        (Y, -Y, (0, 0, 0, 0, 1)),
        (Y, Y * np.nan, (0, 0, 0, 0, 1)),
        (Y, None, (0, 0, 0, 0, 0)),
        (np.ones(3), np.ones(3), (1, 1, 1, 1, 1)),
        (np.ones(3), np.full(3, 1.05), (0, 1, 0, 0, 1)),
    ],
)
def test_metrics(y, predicted, expected):
    assert score(y, predicted) == pytest.approx(expected)


def test_paired_tests_match_scipy(rng):
    a, b = rng.normal(size=(2, 30))
    (mean, margin, p_value), expected = estimate(a - b), stats.ttest_rel(a, b)
    assert (mean - margin, mean + margin) == pytest.approx(tuple(expected.confidence_interval()))
    assert p_value == pytest.approx(expected.pvalue)


@pytest.mark.slow
def test_the_shipped_model_is_accurate_and_more_work_only_helps():
    sampler = Sampler(load_model("bivariate-masked"))
    exam = Exam.for_model(sampler.model, count=64)
    solvers = Solver(sampler), Solver(sampler, candidates=4), Solver(sampler, refine_rounds=1)
    plain, *others = (exam.mark(solver).fitted for solver in solvers)
    assert plain[:, 3].mean() > 0.65 and plain[:, 4].all()
    for scores in others:
        assert (scores[:, 0] >= plain[:, 0] - 1e-9).all() and scores[:, 0].sum() > plain[:, 0].sum()


@pytest.mark.parametrize("candidates", [2, 45])
def test_infills_come_out_of_the_budget_and_an_exact_fit_ends_it(candidates, monkeypatch):
    drawn, sample = [], Sampler.sample

    def counted(self, context, seeds, *args):
        drawn.append(seeds.size)
        return sample(self, context, seeds, *args)

    monkeypatch.setattr(Sampler, "sample", counted)
    x = np.random.default_rng(0).uniform(-3, 3, (2, 200))
    solver = Solver(Sampler(load_model("bivariate-masked")), candidates)
    for y, expected in ((2 * x[0] + 1, 1), (x[0] % 0.01, candidates)):
        drawn.clear()
        list(solver.solve(Problems.single(x, y), 1))
        assert sum(drawn) == expected


def test_generate_then_evaluate_writes_a_line_for_each_record(command, tmp_path):
    skeletons, data, output = (tmp_path / name for name in ("skeletons", "data", "output"))
    skeletons.write_text("C x1 * C +\nC C x2 * sin * C +\n")
    assert (
        command("generate", f"--skeletons={skeletons}", f"--output={data}", "--num_problems=64")[0]
        == 0
    )
    lines = data.read_text().splitlines()
    data.write_text("\n".join([lines[0], "broken", *lines[1:]]))
    status, table, _ = command(
        "evaluate", f"--data={data}", f"--output={output}", "--compare=prior"
    )
    assert status == 0 and "fresh" in table and "(p = " in table
    first, broken, *rest = map(json.loads, output.read_text().splitlines())
    assert broken["formula"] is None and len(rest) == 63
    truth = json.loads(lines[0])
    value = sympy.sympify(first["formula"]).subs("x1", truth["X"][0][0])
    assert float(value) == pytest.approx(truth["Y"][0])
