"""The paper's process: D3PM, in which noise swaps tokens at random."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.generative import d3pm
from symdiff_jax.generative.process import (
    Decoder,
    Sampling,
    Trace,
    cross_entropy,
    run_steps,
    spread_times,
)


@dataclasses.dataclass(frozen=True)
class UniformDiffusion:
    """Each loss keeps its own reverse step: mixing them is biased even for an ideal network."""

    config: Config
    num_tokens: int

    @functools.cached_property
    def alpha_bars(self) -> np.ndarray:
        betas = d3pm.SCHEDULES[self.config.noise_schedule](self.config.timesteps)
        return d3pm.alpha_bars(betas).astype(np.float32)

    def loss(self, decoder: Decoder, key: Array, tokens: Array) -> Array:
        time_key, noise_key = jax.random.split(key)
        timesteps, keeps = self.config.timesteps, jnp.asarray(self.alpha_bars)
        t = jnp.ceil(spread_times(time_key, len(tokens)) * timesteps).astype(int)
        keep_s = keeps[t - 1, None]
        keep_t = keeps[t, None]
        x_0 = self._one_hot(tokens)
        noisy = d3pm.add_noise(noise_key, x_0, keep_t)
        logits = decoder(noisy, time=t / timesteps).logits
        losses = cross_entropy(logits, tokens)
        if self.config.loss == "hybrid":
            bound = d3pm.variational_loss(logits, self._one_hot(noisy), x_0, keep_s, keep_t)
            losses = bound + self.config.cross_entropy_weight * losses
        return losses.mean(axis=-1)

    def corrupt(self, key: Array, tokens: Array, steps: int) -> Array:
        rows, keeps = [tokens], self.alpha_bars[self._times(steps)[::-1]]
        for k, keep in enumerate(keeps[1:] / keeps[:-1]):
            rows.append(d3pm.add_noise(jax.random.fold_in(key, k), self._one_hot(rows[-1]), keep))
        return jnp.stack(rows)

    def sample(self, decoder: Decoder, key: Array, sampling: Sampling) -> Trace:
        timesteps, times = self.config.timesteps, self._times(sampling.steps)

        def step(tokens: Array, inputs: tuple[Array, ...]) -> tuple[Array, Array]:
            key, time, keep_s, keep_t = inputs
            clean_key, reverse_key = jax.random.split(key)
            logits, x_t = decoder(tokens, time=time).logits, self._one_hot(tokens)
            if self.config.loss == "hybrid":
                logits = d3pm.equation_3_logits(logits, x_t, keep_t)
            x_0 = self._one_hot(
                sampling.choose(sampling.scores(clean_key, logits), sampling.allowed)
            )
            return d3pm.reverse_step(reverse_key, x_t, x_0, keep_s, keep_t), logits

        keys, keeps = jax.random.split(key, len(times)), self.alpha_bars[times]
        first = jax.random.randint(keys[0], sampling.held.shape, 0, self.num_tokens)
        return run_steps(step, first, (keys[1:], times[:-1] / timesteps, keeps[1:], keeps[:-1]))

    def _times(self, steps: int) -> np.ndarray:
        """Evenly spaced, from T down to 0."""
        timesteps = self.config.timesteps
        return np.linspace(timesteps, 0, min(steps, timesteps) + 1).round().astype(int)

    def _one_hot(self, tokens: Array) -> Array:
        return jax.nn.one_hot(tokens, self.num_tokens)
