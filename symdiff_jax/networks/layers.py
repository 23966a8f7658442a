"""Layers that the encoders and the transformer share."""

import functools
from contextlib import AbstractContextManager

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array


def product_dtype(precision: str) -> str:
    """What a config's `precision` means on this machine. CPUs are slower in bfloat16."""
    automatic = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return automatic if precision == "auto" else precision


def in_precision(precision: str) -> AbstractContextManager[None]:
    """For products that are traced within it. A GPU would take float32 to mean TF32."""
    is_full = product_dtype(precision) == "float32"
    return jax.default_matmul_precision("highest" if is_full else "default")


def dense(width: int, precision: str, name: str | None = None) -> nn.Dense:
    """A dense layer that multiplies in this precision, with float32 weights and results."""

    def multiply(a: Array, b: Array, *_: object, **__: object) -> Array:
        return _matmul(a, b, product_dtype(precision))

    return nn.Dense(width, dot_general=multiply, name=name)


def _product(a: Array, b: Array, dtype: str) -> Array:
    with in_precision(dtype):
        return jnp.matmul(a.astype(dtype), b.astype(dtype), preferred_element_type=jnp.float32)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _matmul(a: Array, b: Array, dtype: str) -> Array:
    return _product(a.reshape(-1, len(b)), b, dtype).reshape(*a.shape[:-1], -1)


def _matmul_backward(dtype: str, operands: tuple[Array, Array], g: Array) -> tuple[Array, Array]:
    """Plain autodiff would leave these two products in float32."""
    a, b = operands
    rows, g = a.reshape(-1, len(b)), g.reshape(-1, b.shape[1])
    # A CPU multiplies twice as fast by a transpose that has been written out.
    columns = jax.lax.platform_dependent(
        rows.T, cpu=jax.lax.optimization_barrier, default=jnp.asarray
    )
    return _product(g, b.T, dtype).reshape(a.shape), _product(columns, g, dtype)


_matmul.defvjp(lambda a, b, dtype: (_matmul(a, b, dtype), (a, b)), _matmul_backward)


class Standardise(nn.Module):
    """Scales the last axis by the statistics of the batch that initialised it, stored for good."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        rows = x.reshape(-1, x.shape[-1])
        mean = self.variable("scaling", "mean", lambda: rows.mean(axis=0))
        deviation = self.variable("scaling", "deviation", lambda: rows.std(axis=0) + 0.05)
        return (x - mean.value) / deviation.value


class FeedForward(nn.Module):
    """A pre-norm MLP, to be added to its input."""

    hidden: int
    precision: str

    @nn.compact
    def __call__(self, x: Array) -> Array:
        inner = nn.relu(dense(self.hidden, self.precision)(nn.LayerNorm()(x)))
        return dense(x.shape[-1], self.precision)(inner)
