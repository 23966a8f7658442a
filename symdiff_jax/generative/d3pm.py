"""The mathematics of D3PM with uniform noise, `Q = (1 - beta) I + beta / K`.

Products of such matrices have the same form, so `keep`, the product of the (1 - beta) between two
times, bridges any two times. Distributions lie along the last axis, and `keep` broadcasts against
the tokens. In the names below, s < t.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_TINY = 1e-30


def cosine_betas(timesteps: int) -> np.ndarray:
    """The paper's text: beta rises from 1e-4 to 0.02 along half a cosine."""
    return 1e-4 + (0.02 - 1e-4) * (1 - np.cos(np.linspace(0, np.pi, timesteps))) / 2


def cosine_alpha_bar_betas(timesteps: int) -> np.ndarray:
    """The authors' code: alpha-bar falls as a squared cosine."""
    alpha_bar = np.cos((np.linspace(0, 1, timesteps + 1) + 0.008) / 1.008 * np.pi / 2) ** 2
    return np.clip(1 - alpha_bar[1:] / alpha_bar[:-1], 1e-4, 0.9999)


SCHEDULES = {"beta": cosine_betas, "alpha_bar": cosine_alpha_bar_betas}


def alpha_bars(betas: np.ndarray) -> np.ndarray:
    """`keep` from time 0 to each of the times 0 to T."""
    return np.concatenate([[1.0], np.cumprod(1 - betas)])


@jax.jit
def transition(distribution: Array, keep: Array) -> Array:
    """`distribution @ Q`. Q is symmetric, so on a one-hot token this is also its column."""
    keep = jnp.asarray(keep)[..., None]
    return keep * distribution + (1 - keep) / distribution.shape[-1]


@jax.jit
def draw(key: Array, distribution: Array) -> Array:
    return jax.random.categorical(key, jnp.log(distribution))


@jax.jit
def add_noise(key: Array, x_0: Array, keep_t: Array) -> Array:
    """Equation 2: tokens from q(x_t | x_0), for one-hot x_0."""
    return draw(key, transition(x_0, keep_t))


@jax.jit
def posterior(x_t: Array, x_0: Array, keep_s: Array, keep_t: Array) -> Array:
    """Equation 4, q(x_s | x_t, x_0), for one-hot x_0. For a predicted x_0 it is Equation 3."""
    joint = transition(x_t, keep_t / keep_s) * transition(x_0, keep_s)
    return joint / joint.sum(axis=-1, keepdims=True)


@jax.jit
def reverse_step(key: Array, x_t: Array, x_0: Array, keep_s: Array, keep_t: Array) -> Array:
    """Tokens at time s. With x_0 drawn from a prediction, this averages the posteriors over it."""
    return draw(key, posterior(x_t, x_0, keep_s, keep_t))


@jax.jit
def equation_3_logits(logits: Array, x_t: Array, keep_t: Array) -> Array:
    """Reweights a prediction by q(x_t | x_0), so that averaging posteriors gives Equation 3."""
    return logits + jnp.log(transition(x_t, keep_t))


@jax.jit
def variational_loss(logits: Array, x_t: Array, x_0: Array, keep_s: Array, keep_t: Array) -> Array:
    """Equation 5 for each token. At s = 0 it is the negative log-likelihood of x_0."""
    true = posterior(x_t, x_0, keep_s, keep_t)
    predicted = posterior(x_t, jax.nn.softmax(logits) + _TINY, keep_s, keep_t)
    return (true * (jnp.log(true + _TINY) - jnp.log(predicted + _TINY))).sum(axis=-1)
