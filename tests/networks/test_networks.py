import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from symdiff_jax.networks.encoders import TNet
from symdiff_jax.networks.layers import dense
from symdiff_jax.networks.transformer import Transformer, empty_caches

TOKENS = jnp.array([3, 1, 4, 1, 0, 2])


def transformer(config, model):
    config = dataclasses.replace(config, model=model, layers=2)
    module = Transformer(config, 5, len(TOKENS))
    context = jnp.ones((2, config.width))
    variables = jax.jit(module.init)(jax.random.key(0), TOKENS, context)
    return (
        config,
        variables,
        jax.jit(lambda v, tokens, **kw: module.apply(v, tokens, context, **kw)),
    )


@pytest.mark.parametrize("model", ["autoregressive", "diffusion"])
def test_only_autoregression_is_causal(tiny, model):
    _, variables, apply = transformer(tiny, model)
    slopes = jax.jit(jax.jacobian(lambda v: apply(v, TOKENS).logits[:, 0]))(variables)
    reads = np.abs(slopes["params"]["position_embedding"]).sum(axis=-1) > 0
    np.testing.assert_array_equal(reads, np.tri(6) if model == "autoregressive" else 1)


def test_cached_and_uncached_decoding_agree(tiny):
    config, variables, apply = transformer(tiny, "autoregressive")
    caches = empty_caches(config, len(TOKENS))
    for position, expected in enumerate(apply(variables, TOKENS).logits):
        (logits,), _, caches = apply(
            variables, TOKENS[position, None], caches=caches, start=position
        )
        np.testing.assert_allclose(logits, expected, atol=1e-5)


def test_the_tnet_ignores_the_order_of_points(tiny, rng):
    points, module = rng.normal(size=(2, 30, 3)), TNet(tiny)
    variables = jax.jit(module.init, static_argnums=2)(jax.random.key(0), points, False)
    encode = jax.jit(lambda points: module.apply(variables, points, False)[0])
    np.testing.assert_allclose(encode(points), encode(points[:, ::-1]), atol=1e-6)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.1)])
def test_dense_gradients_are_float32_and_match_autodiff(precision, tolerance, rng):
    x, kernel = (jnp.array(rng.normal(size=shape), jnp.float32) for shape in ((2, 3, 4), (4, 5)))

    def ours(x, kernel):
        params = {"kernel": kernel, "bias": jnp.zeros(5)}
        return jnp.sin(dense(5, precision).apply({"params": params}, x)).sum()

    expected = jax.jit(jax.grad(lambda x, kernel: jnp.sin(x @ kernel).sum(), (0, 1)))(x, kernel)
    for found, true in zip(jax.jit(jax.grad(ours, (0, 1)))(x, kernel), expected, strict=True):
        assert found.dtype == jnp.float32
        np.testing.assert_allclose(found, true, atol=tolerance)
