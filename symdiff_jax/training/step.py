"""The optimiser, and the compiled training and validation steps."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from symdiff_jax.config import Config
from symdiff_jax.generative.model import Model

_DECAY_SHARE = 0.7  # The rate holds its peak, then falls linearly over this share of the run.


class TrainState(NamedTuple):
    model: Model
    optimizer_state: Any

    @classmethod
    def create(cls, model: Model) -> TrainState:
        return cls(model, _first_optimizer_state(model))


def learning_rate(config: Config, step: int, halvings: int, time_left: float = 1.0) -> float:
    """`time_left` is the share of the run's time that remains, if the rate should follow that."""
    share = min(1.0, (step + 1) / (config.warmup_steps + 1), time_left / _DECAY_SHARE)
    if config.decay_steps:
        share = min(share, (1 - step / config.decay_steps) / _DECAY_SHARE)
    return config.learning_rate * share / 2**halvings


@functools.partial(jax.jit, donate_argnums=0)
def train_steps(
    state: TrainState, batches: Any, rates: Array, start: int, stop: int
) -> tuple[TrainState, Array]:
    """Takes the steps from `start` up to `stop` on stacked batches, and sums their losses."""

    def step(k: Any, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        batch = jax.tree.map(lambda stacked: stacked[k], batches)
        state, loss = _update(carry[0], batch, start + k, rates[k])
        return state, carry[1] + loss

    first = state, jnp.zeros(())
    return step(0, first) if len(rates) == 1 else jax.lax.fori_loop(0, stop - start, step, first)


def _update(state: TrainState, batch: Any, step: Array, rate: Array) -> tuple[TrainState, Array]:
    """The noise depends on the seed and the step alone, so a run resumes exactly."""
    model, params = state.model, state.model.variables["params"]
    key = jax.random.fold_in(jax.random.key(model.config.seed), step)

    def with_variables(**changes: Any) -> Model:
        return dataclasses.replace(model, variables=model.variables | changes)

    def mean_loss(params: Any) -> tuple[Array, Any]:
        losses, statistics = with_variables(params=params).loss(key, batch, train=True)
        return losses.mean(), statistics

    (loss, statistics), gradients = jax.value_and_grad(mean_loss, has_aux=True)(params)
    updates, optimizer_state = _optimizer(model.config).update(
        gradients, state.optimizer_state, params
    )
    params = jax.tree.map(lambda param, update: param + rate * update, params, updates)
    return TrainState(with_variables(params=params, **statistics), optimizer_state), loss


@jax.jit
def validation_step(model: Model, batch: Any, index: int) -> Array:
    """The summed loss of a batch, under the same noise every time."""
    return jnp.sum(model.loss(jax.random.key(index), batch, train=False)[0])


@jax.jit
def _first_optimizer_state(model: Model) -> Any:
    return _optimizer(model.config).init(model.variables["params"])


def _optimizer(config: Config) -> optax.GradientTransformation:
    """Updates for a learning rate of 1."""
    if config.optimizer == "adamw":
        inner = optax.adamw(1.0, weight_decay=config.weight_decay)
    else:
        inner = optax.contrib.muon(
            1.0,
            weight_decay=config.weight_decay,
            consistent_rms=0.2,
            adam_b2=0.99,
            muon_weight_dimension_numbers=_hidden_matrices,
        )
    return optax.chain(optax.clip_by_global_norm(config.clip_norm), inner)


def _hidden_matrices(params: Any) -> Any:
    """Muon suits hidden layers. Embeddings, outputs and vectors fall to Adam."""

    def label(path: Any, param: Array) -> Any:
        name = jax.tree_util.keystr(path)
        hidden = param.ndim == 2 and "embedding" not in name and "output" not in name
        return optax.contrib.MuonDimensionNumbers() if hidden else None

    return jax.tree.map_with_path(label, params)
