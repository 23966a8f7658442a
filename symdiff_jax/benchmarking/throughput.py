"""Problems generated, trained on, sampled and fitted a second, beside the machine's ceiling."""

import math
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import jaxprs_in_params

from symdiff_jax.config import Config
from symdiff_jax.evaluation.solving import fit_candidates
from symdiff_jax.formulas.infilling import allowed_tokens
from symdiff_jax.generative.model import Model
from symdiff_jax.generative.sampling import Sampler
from symdiff_jax.networks.layers import in_precision, product_dtype
from symdiff_jax.synthetic.datasets import Dataset
from symdiff_jax.training.step import TrainState, train_steps

_SAMPLING_STEPS = 32


def matmul_ceiling(precision: str, seconds: float) -> float:
    """Floating-point operations a second in a large matrix product."""
    size = 2048 if jax.default_backend() == "cpu" else 8192
    matrix = jax.random.normal(jax.random.key(0), (size, size), product_dtype(precision))
    multiply = jax.jit(lambda a: jnp.matmul(a, a, preferred_element_type=jnp.float32))
    with in_precision(precision):
        return 2 * size**3 * _rate(lambda: multiply(matrix), seconds)


def product_flops(jaxpr: Any) -> int:
    """The arithmetic of a program's matrix products, counted alike on every device."""
    flops = 0
    for equation in jaxpr.eqns:
        if equation.primitive.name == "dot_general":
            (summed, _), _ = equation.params["dimension_numbers"]
            depth = math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
            flops += 2 * depth * equation.outvars[0].aval.size
        inner = sum(map(product_flops, jaxprs_in_params(equation.params)))
        flops += inner * equation.params.get("length", 1) if inner else 0
    return flops


def measure(config: Config, seconds: float) -> dict[str, Any]:
    """Each rate is timed for about `seconds`, after a first call that compiles."""
    dataset, size = Dataset.from_config(config), config.batch_size
    problems = dataset.training(0, size)
    model = Model.create(config, dataset.vocabulary, problems)
    sampler = Sampler(jax.tree.map(jnp.copy, model), min(config.sampling_steps, _SAMPLING_STEPS))
    state = TrainState.create(model)
    batch = jax.device_put(model.batch(problems))
    stacked = jax.tree.map(lambda array: array[None], batch)
    # The model's own arithmetic: the optimiser's does not count.
    gradient = jax.jit(jax.grad(lambda m: m.loss(jax.random.key(0), batch, train=True)[0].mean()))
    flops = product_flops(gradient.trace(sampler.model).jaxpr)

    def train() -> Any:
        nonlocal state
        state, loss = train_steps(state, stacked, np.zeros(1, np.float32), 0, 1)
        return loss

    def sample() -> Any:
        seeds = np.arange(size)[:, None]
        allowed = allowed_tokens(dataset.vocabulary)
        return sampler.sample(sampler.encode(problems), seeds, allowed)

    steps = _rate(train, seconds)
    ceiling = matmul_ceiling(config.precision, seconds)
    truths = [[skeleton] for skeleton in problems.skeletons]
    return {
        "device": jax.devices()[0].device_kind,
        "batch": size,
        "generated": round(
            size * _rate(lambda: sampler.model.batch(dataset.training(0, size)), seconds)
        ),
        "trained": round(size * steps),
        "share_of_ceiling": round(flops * steps / ceiling, 2),
        "ceiling_gflops": round(ceiling / 1e9),
        "sampled": round(size * _rate(sample, seconds), 1),
        "sampling_steps": sampler.steps,
        "fitted": round(size * _rate(lambda: fit_candidates(problems, truths), seconds)),
    }


def _rate(work: Callable[[], Any], seconds: float) -> float:
    """Calls a second."""
    jax.block_until_ready(work())
    started, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() < started + seconds:
        jax.block_until_ready(work())
        calls += 1
    return calls / (time.perf_counter() - started)
