"""Test problems with fresh points for each, and the marks that a solver earns on them."""

import dataclasses
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tqdm

from symdiff_jax.config import PRESETS
from symdiff_jax.data.datasets import Dataset
from symdiff_jax.data.problems import Problems
from symdiff_jax.data.symbolicgpt import read_records
from symdiff_jax.evaluation.metrics import METRICS, score
from symdiff_jax.evaluation.solving import Solution, Solver
from symdiff_jax.expressions.evaluator import evaluate
from symdiff_jax.expressions.infix import to_infix
from symdiff_jax.expressions.postfix import VARIABLES, Skeleton
from symdiff_jax.generative.model import Model

_DEFAULT_PROBLEMS = 1000


class Marks(NamedTuple):
    """`fitted` and `fresh` are (problems, METRICS). A problem with no true formula has NaN in `fresh`."""

    solutions: list[Solution]
    fitted: np.ndarray
    fresh: np.ndarray
    seconds: float


@dataclasses.dataclass(frozen=True)
class Exam:
    """Problems, and what is needed to judge answers to them.

    Attributes:
        truths: The skeleton that each problem's constants belong to, or an empty one.
        seen: Whether training could draw each problem's skeleton, where that is known.
        skipped: For each record of a file, why it is unusable, or None.
    """

    problems: Problems
    truths: Sequence[Skeleton]
    seen: np.ndarray | None = None
    skipped: Sequence[str | None] = ()
    seed: int = 0

    @classmethod
    def for_model(
        cls, model: Model | None, data: str = "", count: int | None = None, seed: int = 0
    ) -> "Exam":
        """A file's records or, with no file, the test split of the data that the model learnt from."""
        config = model.config if model else PRESETS["small"]
        dataset = None if data and config.data else Dataset.from_config(config)
        if data:
            records = read_records(data, count)
            records.report()
            problems, truths, skipped = records.problems, records.equations, records.skipped
        else:
            assert dataset
            problems, skipped = dataset.test(count or _DEFAULT_PROBLEMS), []
            truths = [()] * len(problems) if config.data else list(problems.skeletons)
        known = dataset and dataset.training_skeletons()
        seen = np.array([skeleton in known for skeleton in problems.skeletons]) if known else None
        return cls(problems, truths, seen, skipped, seed)

    def mark(self, solver: Solver) -> Marks:
        started, problems = time.perf_counter(), self.problems
        solutions = list(
            tqdm.tqdm(solver.solve(problems), total=len(problems), leave=False, disable=None)
        )
        return self.marks(solutions, time.perf_counter() - started)

    def marks(self, solutions: list[Solution], seconds: float) -> Marks:
        fitted, fresh = np.full((2, len(solutions), len(METRICS)), np.nan)
        for k, (skeleton, fit) in enumerate(solutions):
            for scores, points in (
                (fitted, self.problems.points(k)),
                (fresh, self._fresh_points(k)),
            ):
                if points:
                    scores[k] = score(
                        points[1], fit and evaluate(skeleton, fit.constants, points[0])
                    )
        return Marks(solutions, fitted, fresh, seconds)

    def records(self, marks: Marks) -> Iterator[dict[str, Any]]:
        """One for each record of the input, in order."""
        usable = iter(range(len(self.problems)))
        for index, reason in enumerate(self.skipped or [None] * len(self.problems)):
            if reason:
                yield {"index": index, "formula": None, "skipped": reason}
                continue
            k = next(usable)
            (skeleton, fit), names = marks.solutions[k], VARIABLES[: len(self.problems.x[k])]
            formula = (
                to_infix(skeleton, fit.constants.tolist(), names)
                if fit and np.isfinite(fit.loss)
                else None
            )
            fitted, fresh = (
                dict(zip(METRICS, scores[k].tolist(), strict=True)) for scores in marks[1:3]
            )
            postfix = {
                "postfix": " ".join(skeleton),
                "true_postfix": " ".join(self.problems.skeletons[k]),
            }
            yield {
                "index": index,
                "formula": formula,
                **postfix,
                **fitted,
                "fresh": None if np.isnan(fresh["r2"]) else fresh,
            }

    def _fresh_points(self, k: int) -> tuple[np.ndarray, np.ndarray] | None:
        """As many again, from the box that holds the problem's own."""
        if not self.truths[k]:
            return None
        x, rng = self.problems.x[k], np.random.default_rng([self.seed, k])
        x = rng.uniform(x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True), x.shape)
        y = evaluate(self.truths[k], self.problems.constants[k], x)
        return (x[:, np.isfinite(y)], y[np.isfinite(y)]) if np.isfinite(y).any() else None
