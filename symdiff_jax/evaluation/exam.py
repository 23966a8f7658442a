"""Test problems with fresh points for each, and the marks that a solver earns on them."""

import dataclasses
import time
from collections.abc import Iterator, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
import tqdm

from symdiff_jax.config import PRESETS
from symdiff_jax.evaluation.metrics import METRICS, score
from symdiff_jax.evaluation.solving import Solution, Solver
from symdiff_jax.formulas.evaluator import evaluate
from symdiff_jax.formulas.infix import to_infix
from symdiff_jax.formulas.postfix import MODEL_VARIABLES, VARIABLES, Skeleton
from symdiff_jax.generative.model import Model
from symdiff_jax.synthetic.datasets import Dataset
from symdiff_jax.synthetic.problems import Problems, Source
from symdiff_jax.synthetic.symbolicgpt import read_records

_DEFAULT_PROBLEMS = 1000


class Answer(NamedTuple):
    """A sample, its fitted formula as SymPy reads it (None if it failed), and the true skeleton."""

    skeleton: Skeleton
    formula: str | None
    truth: Skeleton


class Marks(NamedTuple):
    """`fitted` and `fresh` are (problems, METRICS). With no true formula, `fresh` is NaN."""

    answers: list[Answer]
    fitted: np.ndarray
    fresh: np.ndarray
    seconds: float


@dataclasses.dataclass(frozen=True)
class Exam:
    """The first `count` problems of a source, which are made a batch at a time.

    Attributes:
        equations: The skeleton that each problem's constants belong to, or an empty one. None
            where that is always the problem's own skeleton.
        known: The skeletons that training could draw, if they can be listed.
        skipped: For each record of a file, why it is unusable, or None.
    """

    source: Source
    count: int
    equations: Sequence[Skeleton] | None = None
    known: Set[Skeleton] | None = None
    skipped: Sequence[str | None] = ()
    seed: int = 0

    @classmethod
    def for_model(
        cls, model: Model | None, data: str = "", count: int | None = None, seed: int = 0
    ) -> Exam:
        """A file's records or, with no file, the test split of the model's own data."""
        config = model.config if model else PRESETS["small"]
        if not data:
            dataset = Dataset.from_config(config)
            count = min(count or _DEFAULT_PROBLEMS, dataset.num_held_out)
            equations = [()] * count if config.data else None
            return cls(dataset.source, count, equations, dataset.training_skeletons(), (), seed)
        records = read_records(
            data, count, 2 if config.distribution == "bivariate" else MODEL_VARIABLES
        )
        records.report()
        known = None if config.data else Dataset.from_config(config).training_skeletons()
        problems = records.problems
        return cls(problems, len(problems), records.equations, known, records.skipped, seed)

    def mark(self, solver: Solver) -> Marks:
        started, answers = time.perf_counter(), list[Answer]()
        scores = np.full((2, self.count, len(METRICS)), np.nan)
        with tqdm.tqdm(total=self.count, leave=False, disable=None) as bar:
            for problems, solutions in solver.solve(self.source, self.count):
                for k, solution in enumerate(solutions):
                    own = problems.points(k)
                    fresh = self._fresh_points(problems, k, len(answers))
                    for row, (x, y) in enumerate(filter(None, (own, fresh))):
                        scores[row, len(answers)] = score(y, solution.predict(x))
                    answers.append(_answer(solution, len(own[0]), problems.skeletons[k]))
                bar.update(len(solutions))
        return Marks(answers, scores[0], scores[1], time.perf_counter() - started)

    def seen(self, marks: Marks) -> np.ndarray | None:
        """Whether training could draw each problem's skeleton."""
        return np.array([a.truth in self.known for a in marks.answers]) if self.known else None

    def records(self, marks: Marks) -> Iterator[dict[str, Any]]:
        """One for each record of the input, in order."""
        usable = zip(marks.answers, marks.fitted, marks.fresh, strict=True)
        for index, reason in enumerate(self.skipped or [None] * self.count):
            if reason:
                yield {"index": index, "formula": None, "skipped": reason}
                continue
            answer, *scores = next(usable)
            fitted, fresh = (dict(zip(METRICS, row.tolist(), strict=True)) for row in scores)
            yield {
                "index": index,
                "formula": answer.formula,
                "postfix": " ".join(answer.skeleton),
                "true_postfix": " ".join(answer.truth),
                **fitted,
                "fresh": None if np.isnan(fresh["r2"]) else fresh,
            }

    def _fresh_points(
        self, problems: Problems, k: int, index: int
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """As many again, from the box that holds the problem's own."""
        equation = problems.skeletons[k] if self.equations is None else self.equations[index]
        if not equation:
            return None
        x, rng = problems.x[k], np.random.default_rng([self.seed, index])
        x = rng.uniform(x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True), x.shape)
        y = evaluate(equation, problems.constants[k], x)
        return (x[:, np.isfinite(y)], y[np.isfinite(y)]) if np.isfinite(y).any() else None


def _answer(solution: Solution, num_variables: int, truth: Skeleton) -> Answer:
    skeleton, fit = solution
    if not (fit and np.isfinite(fit.loss)):
        return Answer(skeleton, None, truth)
    formula = to_infix(skeleton, fit.constants.tolist(), VARIABLES[:num_variables])
    return Answer(skeleton, formula, truth)
