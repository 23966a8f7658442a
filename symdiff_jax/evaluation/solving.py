"""The paper's procedure: sample skeletons for each problem, fit their constants and keep the best."""

import dataclasses
import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import joblib
import numpy as np

from symdiff_jax.compiled import NUM_CORES, thread_map
from symdiff_jax.data.bivariate import BivariateSource
from symdiff_jax.data.problems import Problems, problem_seeds
from symdiff_jax.expressions.infilling import draw_hole
from symdiff_jax.expressions.postfix import VARIABLES, Skeleton, is_valid
from symdiff_jax.fitting.multistart import Fit, fit_lm
from symdiff_jax.generative.sampling import Sampler, allowed_tokens

_PROBLEMS_PER_BATCH = 256
_SAMPLES_PER_BATCH = 16_384
_INFILLS_PER_ROUND = 8
_EXACT = 1e-20  # Of the target's sum of squares.


class Solution(NamedTuple):
    """The best candidate. Its fit is None if no candidate was valid."""

    skeleton: Skeleton
    fit: Fit | None

    @property
    def loss(self) -> float:
        return self.fit.loss if self.fit else np.inf


@dataclasses.dataclass(frozen=True)
class Solver:
    """How to solve problems.

    Attributes:
        sampler: What proposes skeletons. None draws them from the prior, with no network.
        candidates: Samples for each problem.
        refine_rounds: Rounds in which parts of the best skeleton are re-noised and written anew.
        fitter: `lm` or `scipy`.
    """

    sampler: Sampler | None
    candidates: int = 1
    refine_rounds: int = 0
    fitter: str = "lm"
    seed: int = 0

    def solve(self, problems: Problems) -> Iterator[Solution]:
        size = min(_PROBLEMS_PER_BATCH, max(_SAMPLES_PER_BATCH // self.candidates, 1))
        for start in range(0, len(problems), size):
            indices = np.arange(start, min(start + size, len(problems)))
            yield from self._solve_batch(problems.take(indices), indices)

    def _solve_batch(self, problems: Problems, indices: np.ndarray) -> list[Solution]:
        sampler, seeds = self.sampler, self._seeds(indices, 0, self.candidates)
        if sampler is None:
            prior = BivariateSource.from_pool(self.seed)
            return self._fit(problems, [prior.take(row).skeletons for row in seeds])
        vocabulary, context = sampler.model.vocabulary, sampler.encode(problems)
        absent = [VARIABLES[len(x) :] if sampler.grammar else () for x in problems.x]
        allowed = np.stack([allowed_tokens(vocabulary, banned=banned) for banned in absent])
        samples = sampler.sample(
            context, seeds, allowed[:, None], sampler.temperatures(self.candidates)
        )
        best, tried = self._fit(problems, samples), [set(row) for row in samples]

        for round_number in range(1, self.refine_rounds + 1):
            rows = [
                k for k, found in enumerate(best) if found.fit and not _exact(found, problems.y[k])
            ]
            if not rows:
                break
            seeds, holes = self._seeds(indices[rows], round_number, _INFILLS_PER_ROUND), []
            for k, row in zip(rows, seeds.tolist(), strict=True):
                skeleton = best[k].skeleton
                for hole in (draw_hole(skeleton, vocabulary.length, random.Random(s)) for s in row):
                    holes.append(allowed_tokens(vocabulary, hole.pattern(skeleton), absent[k]))
            allowed = np.reshape(holes, (*seeds.shape, *holes[0].shape))
            unsolved = context._replace(blocks=context.blocks[rows])
            filled = sampler.sample(unsolved, seeds, allowed, np.ones(1))
            fresh = [
                [s for s in row if s not in tried[k]] for k, row in zip(rows, filled, strict=True)
            ]
            for k, row, found in zip(rows, fresh, self._fit(problems.take(np.array(rows)), fresh)):
                tried[k].update(row)
                best[k] = found if found.loss < best[k].loss else best[k]
        return best

    def _seeds(self, indices: np.ndarray, round_number: int, count: int) -> np.ndarray:
        streams = indices[:, None] << 32 | round_number << 24 | np.arange(count)
        return problem_seeds(self.seed, streams) >> np.uint64(32)

    def _fit(self, problems: Problems, candidates: Sequence[Sequence[Skeleton]]) -> list[Solution]:
        return fit_candidates(problems, candidates, self.fitter, self.seed)


def fit_candidates(
    problems: Problems,
    candidates: Sequence[Sequence[Skeleton]],
    fitter: str = "lm",
    seed: int = 0,
    workers: int = NUM_CORES,
) -> list[Solution]:
    """The best of each problem's candidates. The number of workers does not change the result."""
    tasks = [(row, *problems.points(k), seed) for k, row in enumerate(candidates)]
    if fitter == "lm":
        return thread_map(lambda task: _best_of(fit_lm, *task), tasks, workers)
    from symdiff_jax.fitting.evolution import fit_scipy  # SciPy's optimisers are slow to import.

    # SciPy holds the GIL, so it needs processes.
    return joblib.Parallel(workers)(joblib.delayed(_best_of)(fit_scipy, *task) for task in tasks)


def _best_of(
    fit: Callable[..., Fit], skeletons: Sequence[Skeleton], x: np.ndarray, y: np.ndarray, seed: int
) -> Solution:
    best = Solution(skeletons[0] if skeletons else (), None)
    for skeleton in dict.fromkeys(skeletons):
        if is_valid(skeleton, len(x)) and not _exact(best, y):
            found = Solution(skeleton, fit(skeleton, x, y, seed))
            best = found if not best.fit or found.loss < best.loss else best
    return best


def _exact(solution: Solution, y: np.ndarray) -> bool:
    return bool(solution.loss <= _EXACT * (y @ y))
