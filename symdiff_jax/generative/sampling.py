"""Skeletons from a model, for any number of problems, in batches of bounded size."""

import collections
import dataclasses

import jax
import numpy as np

from symdiff_jax.formulas.postfix import Skeleton
from symdiff_jax.generative.model import Model
from symdiff_jax.networks.network import Context
from symdiff_jax.synthetic.problems import Problems

_SEQUENCES_PER_CALL = {"cpu": 64}  # More would fall out of the cache.
_SEQUENCES_ON_ACCELERATOR = 4096


@dataclasses.dataclass(frozen=True)
class Sampler:
    """A model, and how to sample it.

    Attributes:
        steps: Network calls for a diffusion sample. By default, those of the model's config.
        temperature: By default 0, which takes the likeliest tokens.
        grammar: Whether every sample must be valid postfix.
    """

    model: Model
    steps: int | None = None
    temperature: float | None = None
    grammar: bool = True

    def encode(self, problems: Problems) -> Context:
        return jax.device_get(self.model.encode(self.model.features(problems)))

    def thorough(self) -> Sampler:
        """For problems that a first sample missed: warm, and with a step for every token.

        Their formulas are long, and tokens that are written in one step often disagree.
        """
        steps = max(self.model.config.sampling_steps, self.model.vocabulary.length)
        temperature = 1.0 if self.temperature is None else self.temperature
        return dataclasses.replace(self, steps=self.steps or steps, temperature=temperature)

    def sample(
        self, context: Context, seeds: np.ndarray, allowed: np.ndarray, least: int = 1
    ) -> list[list[Skeleton]]:
        """Skeletons by problem and candidate. A sample depends on its seed, not on its batch.

        Args:
            context: From `encode`.
            seeds: (problems, candidates) integers.
            allowed: Rows from `allowed_tokens`, which broadcast against the seeds.
            least: Pads to this many sequences, so that calls of varying size compile only once.
        """
        problems, candidates = seeds.shape
        owners = np.repeat(np.arange(problems), candidates)
        allowed = np.broadcast_to(allowed, seeds.shape + allowed.shape[-2:])
        size = _SEQUENCES_PER_CALL.get(jax.default_backend(), _SEQUENCES_ON_ACCELERATOR)
        size = min(size, 1 << (max(seeds.size, least) - 1).bit_length())
        batches = []
        for start in range(0, seeds.size, size):
            flat = np.arange(start, start + size) % seeds.size  # A short batch would compile anew.
            at = owners[flat], flat % candidates
            batches.append(
                self.model.sample(
                    select(context._replace(problem=None), at[0][: 1 if problems == 1 else size]),
                    seeds[at].astype(np.uint32),
                    np.full(size, self.temperature or 0, np.float32),
                    allowed[at],
                    steps=self.steps or self.model.config.sampling_steps,
                    grammar=self.grammar,
                )
            )
        rows = np.concatenate(batches)[: seeds.size].reshape(problems, candidates, -1).tolist()
        return [[self.model.vocabulary.decode(ids) for ids in row] for row in rows]


def likeliest(
    model: Model, context: Context, allowed: np.ndarray, count: int, seed: int = 0
) -> dict[Skeleton, float]:
    """Up to `count` skeletons for one problem, with their probabilities, the likeliest first.

    A model that cannot write from the left is sampled, and its probabilities are frequencies.
    """
    if not model.writes_in_turn:
        seeds = seed + np.arange(count)[None]
        (drawn,) = Sampler(model, temperature=1.0).sample(context, seeds, allowed)
        return {skeleton: n / count for skeleton, n in collections.Counter(drawn).most_common()}
    rows, scores = jax.device_get(model.likeliest(context._replace(problem=None), allowed, count))
    pairs = zip(rows.tolist(), np.exp(scores).tolist(), strict=True)
    return {model.vocabulary.decode(ids): chance for ids, chance in pairs if chance}


def select(context: Context, rows: np.ndarray | list[int]) -> Context:
    return jax.tree.map(lambda array: array[rows], context)
