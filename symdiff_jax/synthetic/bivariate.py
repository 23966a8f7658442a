"""The paper's distribution: formulas in two variables, with 200 points each on [-3, 3]^2."""

import dataclasses
import functools
import lzma
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from symdiff_jax.formulas.evaluator import forward, link
from symdiff_jax.formulas.postfix import PAD, Skeleton, Vocabulary, is_valid, to_opcodes
from symdiff_jax.support.compiled import kernel
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import PathLike
from symdiff_jax.support.randomness import seeded, uniform
from symdiff_jax.synthetic.problems import Problems, problem_seeds

_WORDS = "C + - * / ** sin cos exp log 2 3 x1 x2"
VOCABULARY = Vocabulary((PAD, *_WORDS.split()), length=28)
POOL_PATH = Path(__file__).with_name("bivariate_skeletons.txt.xz")
NUM_POINTS = 200
X_RANGE = 3.0
_CONSTANT_RANGE = 2.1
_LARGEST_Y = 100.0
_MAX_ATTEMPTS = 100_000
_LONGEST = 200


@dataclasses.dataclass(frozen=True)
class BivariateSource:
    """Problems drawn from weighted skeletons. A draw with some |y| over 100 is thrown away.

    With no weights, problem i takes skeleton i (cyclically) and redraws only constants and points.
    """

    skeletons: Sequence[Skeleton]
    weights: np.ndarray | None
    seed: int

    @classmethod
    def from_pool(cls, seed: int, skeleton_draws: int | None = None) -> BivariateSource:
        """The whole distribution or, as in the paper, a fixed number of skeleton draws from it."""
        skeletons, counts = _read_pool()
        if skeleton_draws:
            counts = np.random.default_rng(seed).multinomial(skeleton_draws, counts / counts.sum())
        return cls(skeletons, counts, seed)

    @functools.cached_property
    def _programs(self) -> np.ndarray:
        return to_opcodes(self.skeletons)

    @functools.cached_property
    def _cumulative_weights(self) -> np.ndarray:
        return np.cumsum([] if self.weights is None else self.weights, dtype=np.float64)

    def take(self, indices: np.ndarray) -> Problems:
        count = len(indices)
        x, y = np.empty((count, 2, NUM_POINTS)), np.empty((count, NUM_POINTS))
        constants = np.zeros((count, self._programs.shape[1]))
        choices = np.asarray(indices, np.int64) % len(self.skeletons)
        seeds = problem_seeds(self.seed, indices)
        failed = _draw(self._programs, self._cumulative_weights, seeds, choices, constants, x, y)
        skeletons = [self.skeletons[choice] for choice in choices]
        if failed >= 0:
            raise InputError(f"no constants keep {' '.join(skeletons[failed])!r} within |y| <= 100")
        return Problems(list(x), list(y), skeletons, list(constants))


def read_skeletons(path: PathLike) -> list[Skeleton]:
    """A file of postfix skeletons in x1 and x2, one a line."""
    lines = Path(path).read_text("utf-8-sig", errors="replace").splitlines()
    for number, tokens in enumerate(map(str.split, lines), start=1):
        if tokens and not (len(tokens) <= _LONGEST and "M" not in tokens and is_valid(tokens, 2)):
            raise InputError(
                f"line {number} of {path} is not postfix in x1 and x2, of up to {_LONGEST} tokens"
            )
    if not any(map(str.split, lines)):
        raise InputError(f"{path} holds no skeleton")
    return [tuple(line.split()) for line in lines if line.split()]


@functools.cache
def _read_pool() -> tuple[list[Skeleton], np.ndarray]:
    rows = [line.split() for line in lzma.decompress(POOL_PATH.read_bytes()).decode().splitlines()]
    return [tuple(row[1:]) for row in rows], np.array([int(row[0]) for row in rows])


@kernel
def _draw(
    programs: np.ndarray,
    cumulative_weights: np.ndarray,
    seeds: np.ndarray,
    choices: np.ndarray,
    constants: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
) -> int:
    """Fills the last four arrays. Returns the first problem that could not be drawn, or -1."""
    values = np.empty((2 * programs.shape[1], NUM_POINTS))
    for problem in range(len(seeds)):
        state, kept = seeded(seeds[problem]), 0
        for _ in range(_MAX_ATTEMPTS):
            if len(cumulative_weights):
                ticket = uniform(state, 0.0, cumulative_weights[-1])
                choices[problem] = np.searchsorted(cumulative_weights, ticket, side="right")
            program = link(programs[choices[problem]], 2)
            for k in range(program.first_constant[-1]):
                constants[problem, k] = uniform(state, -_CONSTANT_RANGE, _CONSTANT_RANGE)
            for variable in range(2):
                for i in range(NUM_POINTS):
                    x[problem, variable, i] = uniform(state, -X_RANGE, X_RANGE)
            result = values[forward(program, constants[problem], x[problem], values)]
            kept = 0
            for i in range(NUM_POINTS):
                y[problem, i] = result[i]
                kept += abs(result[i]) <= _LARGEST_Y
            if kept == NUM_POINTS:
                break
        if kept < NUM_POINTS:
            return problem
    return -1
