"""A network, its weights and its generative process: what is trained, saved and sampled."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.formulas.postfix import Vocabulary
from symdiff_jax.generative.autoregressive import Autoregression
from symdiff_jax.generative.beam import beam_search
from symdiff_jax.generative.grammar import Grammar
from symdiff_jax.generative.masked import MaskedDiffusion
from symdiff_jax.generative.process import Process, Sampling, Trace, cross_entropy
from symdiff_jax.generative.suffix import SuffixDiffusion
from symdiff_jax.generative.uniform import UniformDiffusion
from symdiff_jax.networks.encoders import ENCODERS
from symdiff_jax.networks.layers import in_precision
from symdiff_jax.networks.network import Context, Network
from symdiff_jax.networks.transformer import Decoded
from symdiff_jax.synthetic.constant_classes import constant_classes, written_classes
from symdiff_jax.synthetic.problems import Problems

Variables = dict[str, Any]
NOISES: dict[str, Any] = {
    "uniform": UniformDiffusion,
    "masked": MaskedDiffusion,
    "suffix": SuffixDiffusion,
}
_COEFFICIENT_WEIGHT = 0.4


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Model:
    """A pytree whose leaves are the weights, so its methods compile once for each config."""

    config: Config = dataclasses.field(metadata={"static": True})
    vocabulary: Vocabulary = dataclasses.field(metadata={"static": True})
    variables: Variables

    @classmethod
    def create(cls, config: Config, vocabulary: Vocabulary, problems: Problems) -> Model:
        """Fresh weights. `problems` fix the statistics by which inputs are scaled."""
        blank = cls(config, vocabulary, {})
        return cls(config, vocabulary, blank._first_variables(blank.batch(problems)))

    @jax.jit
    def _first_variables(self, batch: dict[str, Any]) -> Any:
        network = Network(self.config, self.vocabulary)
        key = jax.random.key(self.config.seed)
        return network.init(key, key, batch, method=self._losses, train=False)

    @property
    def process(self) -> Process:
        kind = (
            Autoregression if self.config.model == "autoregressive" else NOISES[self.config.noise]
        )
        return kind(self.config, len(self.vocabulary))

    @property
    def predicts_constants(self) -> bool:
        config = self.config
        return (config.encoder, config.model, config.noise) == ("variables", "diffusion", "masked")

    @property
    def writes_in_turn(self) -> bool:
        """Whether it has learned each token given those to its left."""
        return self.config.model == "autoregressive" or self.config.noise == "suffix"

    def features(self, problems: Problems) -> Any:
        """What the encoder reads, computed on the host."""
        return ENCODERS[self.config.encoder].features(problems)

    def batch(self, problems: Problems) -> dict[str, Any]:
        """What `loss` reads."""
        tokens = np.array([self.vocabulary.encode(skeleton) for skeleton in problems.skeletons])
        batch = {"features": self.features(problems), "tokens": tokens.astype(np.int32)}
        if self.config.reads_drafts:
            return batch | written_classes(problems)
        return batch | constant_classes(problems) if self.predicts_constants else batch

    def loss(self, key: Array, batch: dict[str, Any], train: bool) -> Any:
        """The loss of each problem, and the updated BatchNorm statistics."""
        noise_key, dropout_key = jax.random.split(key)
        with in_precision(self.config.precision):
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
        context, passes = network.encode(batch["features"], train), []

        def decoder(tokens: Array, **options: Any) -> Decoded:
            passes.append((tokens, network.decode(tokens, context, train=train, **options)))
            return passes[-1][1]

        losses = self.process.loss(decoder, key, batch["tokens"])
        if self.config.reads_drafts:
            plan = network.plan(batch["tokens"], batch["places"], context)
            nats = cross_entropy(plan.logits(batch["classes"]), batch["classes"]).sum(axis=1)
            return losses + nats[:, :-1].sum(axis=-1) + _COEFFICIENT_WEIGHT * nats[:, -1]
        if not self.predicts_constants:
            return losses
        # The same pass predicts the constants of the leaves that the noise left in view.
        (noisy, decoded), places = passes[0], batch["places"]
        coefficients, exponents = network.constants(decoded.states, places, context)
        of_leaves = _COEFFICIENT_WEIGHT * cross_entropy(coefficients, batch["coefficients"])
        of_leaves += cross_entropy(exponents, batch["exponents"]).sum(axis=-1)
        in_view = jnp.take_along_axis(noisy == batch["tokens"], places, axis=1)
        return losses + (of_leaves * in_view).sum(axis=-1)

    @jax.jit
    def encode(self, features: Any) -> Context:
        """The context that `sample` needs, for each problem."""
        return self._apply("encode", features)

    @jax.jit
    def constants(self, context: Context, tokens: Array, places: Array) -> tuple[Array, Array]:
        """Logits of the classes in `constant_classes`, for one problem's finished sequences."""
        states = self._apply("decode", tokens, context).states
        return self._apply("constants", states, places, context)

    @jax.jit
    def write_constants(
        self,
        context: Context,
        tokens: Array,
        places: Array,
        wanted: Array,
        seed: int,
        warmths: Array,
    ) -> Array:
        """If it reads drafts: `written_classes` at each warmth, for one problem's sequences."""
        context = jax.tree.map(lambda array: array[0], context)
        counts = wanted.any(axis=(0, 2)).sum(), wanted[..., :-1].any(axis=(0, 1)).sum()

        def write(tokens: Array, places: Array, wanted: Array, keys: Array) -> Array:
            plan = self._apply("plan", tokens, places, context)
            return jax.vmap(lambda key, warmth: plan.draw(key, warmth, wanted, *counts))(
                keys, warmths
            )

        keys = jax.random.split(jax.random.key(seed), (len(tokens), len(warmths)))
        return jax.vmap(write, out_axes=1)(tokens, places, wanted, keys)

    @functools.partial(jax.jit, static_argnames=("steps", "grammar", "trajectory"))
    def sample(
        self,
        context: Context,
        seeds: Array,
        temperatures: Array,
        allowed: Array,
        *,
        steps: int,
        grammar: bool = True,
        trajectory: bool = False,
    ) -> Any:
        """Token ids as (samples, length), or their whole `Trace`.

        Args:
            context: A row of `encode`'s result for each sample, or one for all.
            seeds: An integer for each. A sample does not depend on its batch.
            temperatures: One for each.
            allowed: (samples, length, tokens): see `Sampling`.
            steps: Network calls, for diffusion.
            grammar: Whether to write valid postfix only.
            trajectory: Whether to return every step.
        """

        def sample_one(context: Context, seed: Array, temperature: Array, allowed: Array) -> Trace:
            rules = Grammar(self.vocabulary) if grammar else None
            decoder = functools.partial(self._apply, "decode", context=context)
            sampling = Sampling(allowed, temperature, steps, rules)
            return self.process.sample(decoder, jax.random.key(seed), sampling)

        if is_shared := len(context.blocks) == 1:
            context = jax.tree.map(lambda array: array[0], context)
        axes = None if is_shared else 0, 0, 0, 0
        paths = jax.vmap(sample_one, axes)(context, seeds, temperatures, allowed)
        return paths if trajectory else paths.tokens[:, -1]

    @functools.partial(jax.jit, static_argnames="width")
    def likeliest(self, context: Context, allowed: Array, width: int) -> tuple[Array, Array]:
        """For one problem, if it `writes_in_turn`: see `beam_search`."""
        context = jax.tree.map(lambda array: array[0], context)
        decoder = functools.partial(self._apply, "decode", context=context)
        return beam_search(decoder, self.config, Grammar(self.vocabulary), allowed, width)

    def _apply(self, method: str, *args: Any, **kwargs: Any) -> Any:
        """Inference is in float32, which is fast on every CPU."""
        network = Network(dataclasses.replace(self.config, precision="float32"), self.vocabulary)
        with in_precision("float32"):
            return network.apply(self.variables, *args, method=method, **kwargs)
