"""The paper's procedure: sample skeletons, fit their constants and keep the best."""

import dataclasses
import functools
import random
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import joblib
import numpy as np

from symdiff_jax.fitting.batch import Fit, fit_lm
from symdiff_jax.formulas.evaluator import evaluate
from symdiff_jax.formulas.infilling import allowed_tokens, draw_hole
from symdiff_jax.formulas.postfix import VARIABLES, Skeleton, is_valid
from symdiff_jax.generative.process import Diffusion
from symdiff_jax.generative.sampling import Sampler, select
from symdiff_jax.networks.network import Context
from symdiff_jax.support.compiled import NUM_CORES, thread_map
from symdiff_jax.synthetic.bivariate import BivariateSource
from symdiff_jax.synthetic.problems import Problems, Source, problem_seeds
lazy from symdiff_jax.fitting.evolution import fit_scipy

_PROBLEMS_PER_BATCH = 256
_SAMPLES_PER_BATCH = 16_384
_ALWAYS_WHOLE = 32  # Past this many samples of whole formulas, an infill gains more than another.
_EXACT = 1e-20  # Of the target's sum of squares.


class Solution(NamedTuple):
    """The best candidate. Its fit is None if no candidate was valid."""

    skeleton: Skeleton
    fit: Fit | None

    @property
    def loss(self) -> float:
        return self.fit.loss if self.fit else np.inf

    def predict(self, x: np.ndarray) -> np.ndarray | None:
        return evaluate(self.skeleton, self.fit.constants, x) if self.fit else None


class _Batch(NamedTuple):
    """`samples` holds every skeleton tried so far for each problem."""

    indices: np.ndarray
    problems: Problems
    context: Context | None
    samples: list[list[Skeleton]]


class _Round(NamedTuple):
    """More candidates for each problem that is not yet fitted exactly."""

    size: int
    infills: bool


_INFILLS = _Round(8, infills=True)


@dataclasses.dataclass(frozen=True)
class Solver:
    """How to solve problems.

    Attributes:
        sampler: What proposes skeletons. None draws them from the prior, with no network.
        candidates: The most samples for each problem.
        refine_rounds: Further rounds, in which parts of the best skeleton are written anew. None
            adds no samples, but lets a diffusion spend up to half of a large budget that way.
        fitter: `lm` or `scipy`.
    """

    sampler: Sampler | None
    candidates: int = 1
    refine_rounds: int | None = None
    fitter: str = "lm"
    seed: int = 0

    def solve(self, source: Source, count: int) -> Iterator[tuple[Problems, list[Solution]]]:
        """The first problems, in batches. The device begins one while the host fits the last."""
        size = min(_PROBLEMS_PER_BATCH, max(_SAMPLES_PER_BATCH // self.candidates, 1))
        with ThreadPoolExecutor(1) as device:
            upcoming = device.submit(self._propose, source, np.arange(min(size, count)))
            for start in range(size, count + size, size):
                batch = upcoming.result()
                indices = np.arange(start, min(start + size, count))
                if len(indices):
                    upcoming = device.submit(self._propose, source, indices)
                best = fit_candidates(batch.problems, batch.samples, self.fitter, self.seed)
                for number, later in enumerate(self._later_rounds(), start=1):
                    self._improve(batch, best, number, later)
                yield batch.problems, best

    def _later_rounds(self) -> list[_Round]:
        if self.sampler is None:
            return []
        whole, refinements = self.candidates, self.refine_rounds or 0
        if self.refine_rounds is None and isinstance(self.sampler.model.process, Diffusion):
            refinements = max(min(whole // 2, whole - _ALWAYS_WHOLE), 0) // _INFILLS.size
            whole -= refinements * _INFILLS.size
        return [_Round(whole - 1, infills=False)] * (whole > 1) + [_INFILLS] * refinements

    def _propose(self, source: Source, indices: np.ndarray) -> _Batch:
        sampler, problems = self.sampler, source.take(indices)
        if sampler is None:
            seeds = self._seeds(indices, 0, self.candidates)
            return _Batch(
                indices, problems, None, [[*self._prior.take(s).skeletons] for s in seeds]
            )
        context, seeds = sampler.encode(problems), self._seeds(indices, 0, 1)
        allowed = np.stack([self._allowed(x) for x in problems.x])[:, None]
        return _Batch(indices, problems, context, sampler.sample(context, seeds, allowed))

    def _improve(self, batch: _Batch, best: list[Solution], number: int, later: _Round) -> None:
        """Samples again for each inexact solution, and keeps in `best` what fits better."""
        indices, problems, context, samples = batch
        rows = [k for k, found in enumerate(best) if not _exact(found, problems.y[k])]
        if not (rows and self.sampler and context):
            return
        seeds = self._seeds(indices[rows], number, later.size)
        held = [best[k].skeleton if later.infills and best[k].fit else () for k in rows]
        allowed = [
            [self._allowed(problems.x[k], skeleton, seed) for seed in row]
            for k, skeleton, row in zip(rows, held, seeds.tolist(), strict=True)
        ]
        sampler = self.sampler.thorough()
        context = select(context, rows)
        drawn = sampler.sample(context, seeds, np.array(allowed), len(indices) * later.size)
        new = [[s for s in row if s not in samples[k]] for k, row in zip(rows, drawn, strict=True)]
        solutions = fit_candidates(problems.take(np.array(rows)), new, self.fitter, self.seed)
        for k, row, found in zip(rows, new, solutions, strict=True):
            samples[k] += row
            best[k] = _better(best[k], found)

    def _allowed(self, x: np.ndarray, held: Skeleton = (), seed: int = 0) -> np.ndarray:
        """The tokens for a whole sample, or for one that fills a random hole in `held`."""
        assert self.sampler
        vocabulary = self.sampler.model.vocabulary
        pattern = held and draw_hole(held, vocabulary.length, random.Random(seed)).pattern(held)
        return allowed_tokens(
            vocabulary, pattern, VARIABLES[len(x) :] if self.sampler.grammar else ()
        )

    @functools.cached_property
    def _prior(self) -> BivariateSource:
        return BivariateSource.from_pool(self.seed)

    def _seeds(self, indices: np.ndarray, round_number: int, count: int) -> np.ndarray:
        streams = indices[:, None] << 32 | round_number << 24 | np.arange(count)
        return problem_seeds(self.seed, streams) >> np.uint64(32)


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
    # SciPy holds the GIL, so it needs processes.
    return joblib.Parallel(workers)(joblib.delayed(_best_of)(fit_scipy, *task) for task in tasks)


def _best_of(
    fit: Callable[..., Fit], skeletons: Sequence[Skeleton], x: np.ndarray, y: np.ndarray, seed: int
) -> Solution:
    best = Solution(skeletons[0] if skeletons else (), None)
    for skeleton in dict.fromkeys(skeletons):
        if is_valid(skeleton, len(x)) and not _exact(best, y):
            best = _better(best, Solution(skeleton, fit(skeleton, x, y, seed)))
    return best


def _better(old: Solution, new: Solution) -> Solution:
    return new if new.fit and (not old.fit or new.loss < old.loss) else old


def _exact(solution: Solution, y: np.ndarray) -> bool:
    return bool(solution.loss <= _EXACT * (y @ y))
