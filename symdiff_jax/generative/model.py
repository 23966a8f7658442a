"""A network, its weights and its generative process: what is trained, saved and sampled."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.data.problems import Problems
from symdiff_jax.expressions.postfix import Vocabulary
from symdiff_jax.generative.autoregressive import Autoregression
from symdiff_jax.generative.grammar import Grammar
from symdiff_jax.generative.masked import MaskedDiffusion
from symdiff_jax.generative.process import Process, Sampling, Trajectory
from symdiff_jax.generative.uniform import UniformDiffusion
from symdiff_jax.networks.encoders import ENCODERS
from symdiff_jax.networks.network import Network

Variables = dict[str, Any]
NOISES = {"uniform": UniformDiffusion, "masked": MaskedDiffusion}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Model:
    """A pytree whose leaves are the weights, so its methods compile once for each config."""

    config: Config = dataclasses.field(metadata={"static": True})
    vocabulary: Vocabulary = dataclasses.field(metadata={"static": True})
    variables: Variables

    @classmethod
    def create(cls, config: Config, vocabulary: Vocabulary, problems: Problems) -> "Model":
        """Fresh weights. `problems` fix the statistics by which inputs are scaled."""
        blank = cls(config, vocabulary, {})
        network, key = Network(config, vocabulary), jax.random.key(config.seed)
        initialise = jax.jit(functools.partial(network.init, method=blank._losses, train=False))
        return cls(config, vocabulary, initialise(key, key, blank.batch(problems)))

    @property
    def process(self) -> Process:
        kind = Autoregression if self.config.model == "autoregressive" else NOISES[self.config.noise]
        return kind(self.config, len(self.vocabulary))

    def features(self, problems: Problems) -> Any:
        """What the encoder reads, computed on the host."""
        return ENCODERS[self.config.encoder].features(problems)

    def batch(self, problems: Problems) -> dict[str, Any]:
        """What `loss` reads."""
        tokens = np.array([self.vocabulary.encode(skeleton) for skeleton in problems.skeletons])
        return {"features": self.features(problems), "tokens": tokens.astype(np.int32)}

    def loss(self, key: Array, batch: dict[str, Any], train: bool) -> tuple[Array, Variables]:
        """The loss of each problem, and the updated BatchNorm statistics."""
        noise_key, dropout_key = jax.random.split(key)
        return Network(self.config, self.vocabulary).apply(
            self.variables,
            noise_key,
            batch,
            train=train,
            method=self._losses,
            rngs={"dropout": dropout_key},
            mutable=["batch_stats"],
        )

    def _losses(self, network: Network, key: Array, batch: dict[str, Any], train: bool) -> Array:
        context = network.encode(batch["features"], train)
        decoder = functools.partial(network.decode, context=context, train=train)
        return self.process.loss(decoder, key, batch["tokens"])

    @jax.jit
    def encode(self, features: Any) -> Any:
        """The context that `sample` needs, for each problem."""
        return self._apply("encode", features)

    @functools.partial(jax.jit, static_argnames=("steps", "grammar", "trajectory"))
    def sample(
        self,
        context: Any,
        seeds: Array,
        temperatures: Array,
        allowed: Array,
        *,
        steps: int,
        grammar: bool = True,
        trajectory: bool = False,
    ) -> Any:
        """Token ids as (problems, candidates, length), or their whole `Trajectory`.

        Args:
            context: From `encode`.
            seeds: (problems, candidates) integers. A sample does not depend on its batch.
            temperatures: (problems, candidates).
            allowed: (problems, candidates, length, tokens): see `Sampling`.
            steps: Network calls, for diffusion.
            grammar: Whether to write valid postfix only.
            trajectory: Whether to return every step.
        """

        def sample_one(context: Any, seed: Array, temperature: Array, allowed: Array) -> Trajectory:
            rules = Grammar(self.vocabulary) if grammar else None
            decoder = functools.partial(self._apply, "decode", context=context)
            sampling = Sampling(allowed, temperature, steps, rules)
            return self.process.sample(decoder, jax.random.key(seed), sampling)

        over_candidates = jax.vmap(sample_one, in_axes=(None, 0, 0, 0))
        paths = jax.vmap(over_candidates)(context, seeds, temperatures, jnp.asarray(allowed))
        return paths if trajectory else paths.tokens[:, :, -1]

    def _apply(self, method: str, *args: Any, **kwargs: Any) -> Any:
        """Inference is in float32, which is fast on every CPU."""
        network = Network(dataclasses.replace(self.config, precision="float32"), self.vocabulary)
        return network.apply(self.variables, *args, method=method, **kwargs)
