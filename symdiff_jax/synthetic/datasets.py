"""The problems that a config trains on, split into training, validation and test."""

import dataclasses
import functools
import itertools

import numpy as np

from symdiff_jax.config import Config
from symdiff_jax.formulas.postfix import Skeleton, Vocabulary
from symdiff_jax.support.errors import InputError
from symdiff_jax.synthetic import bivariate, general
from symdiff_jax.synthetic.near_misses import with_near_misses
from symdiff_jax.synthetic.problems import Problems, Source, problem_seeds
from symdiff_jax.synthetic.symbolicgpt import read_records

_PROBLEMS_PER_SKELETON_DRAW = 50
_HELD_OUT_SHARE = 0.05
_STREAM_HELD_OUT = 2**30  # A stream's training problems come after twice this many.


@dataclasses.dataclass(frozen=True)
class Dataset:
    """A source whose first indices are the test set, and its next the validation set.

    Attributes:
        size: The number of problems, or 0 for an endless stream.
        has_drafts: Whether training and validation problems come with near misses to revise.
    """

    source: Source
    vocabulary: Vocabulary
    size: int
    seed: int
    has_drafts: bool = False

    @classmethod
    def from_config(cls, config: Config) -> Dataset:
        size, seed = config.num_problems, config.seed
        source: Source
        vocabulary = bivariate.VOCABULARY
        if config.data:
            records = read_records(config.data, max_variables=2)
            covered = [vocabulary.covers(skeleton) for skeleton in records.problems.skeletons]
            records.report(outside_vocabulary=covered.count(False))
            usable = np.random.default_rng(seed).permutation(np.flatnonzero(covered))
            source, size = records.problems.take(usable), len(usable)
        elif config.distribution == "general":
            vocabulary = general.VOCABULARY if config.reads_drafts else general.SHORT_VOCABULARY
            source = general.GeneralSource(seed, vocabulary=vocabulary)
        else:
            draws = -(-size // _PROBLEMS_PER_SKELETON_DRAW)
            source = bivariate.BivariateSource.from_pool(seed, skeleton_draws=draws)
        if size < 3 and (size or config.data):
            raise InputError(f"training needs at least 3 problems, not {size}")
        return cls(source, vocabulary, size, seed, config.reads_drafts)

    @property
    def num_held_out(self) -> int:
        """The size of the test set, and of the validation set."""
        return max(1, round(self.size * _HELD_OUT_SHARE)) if self.size else _STREAM_HELD_OUT

    @property
    def num_training(self) -> int:
        return self.size - 2 * self.num_held_out

    def validation(self, count: int) -> Problems:
        return self._take(self.num_held_out + np.arange(min(count, self.num_held_out)))

    def training_skeletons(self) -> set[Skeleton] | None:
        """Those that training can meet, unless a grammar draws them without end."""
        if isinstance(self.source, bivariate.BivariateSource) and self.source.weights is not None:
            return set(itertools.compress(self.source.skeletons, self.source.weights))
        if isinstance(self.source, Problems):
            return set(self.source.skeletons[2 * self.num_held_out :])
        return None

    def training(self, start: int, count: int) -> Problems:
        """Problems in the order of training, in which a fixed set is reshuffled for each epoch."""
        places = np.arange(start, start + count)
        if self.size:
            epochs, places = np.divmod(places, self.num_training)
            for epoch in np.unique(epochs):
                order = _shuffle(self.seed, int(epoch), self.num_training)
                places[epochs == epoch] = order[places[epochs == epoch]]
        return self._take(2 * self.num_held_out + places)

    def _take(self, indices: np.ndarray) -> Problems:
        problems = self.source.take(indices)
        seeds = problem_seeds(self.seed, indices) >> np.uint64(1)  # Not the problems' own.
        return with_near_misses(problems, seeds) if self.has_drafts else problems


@functools.lru_cache(maxsize=2)
def _shuffle(seed: int, epoch: int, size: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(size)
