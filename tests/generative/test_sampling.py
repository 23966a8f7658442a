import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from symdiff_jax.config import Config
from symdiff_jax.formulas.infilling import allowed_tokens
from symdiff_jax.formulas.postfix import PAD, Vocabulary, is_valid
from symdiff_jax.generative import d3pm
from symdiff_jax.generative.grammar import Grammar
from symdiff_jax.generative.masked import MaskedDiffusion
from symdiff_jax.generative.model import Model
from symdiff_jax.generative.process import Sampling
from symdiff_jax.generative.sampling import Sampler, likeliest
from symdiff_jax.generative.storage import load_model
from symdiff_jax.generative.uniform import UniformDiffusion
from symdiff_jax.networks.transformer import Decoded
from symdiff_jax.synthetic.bivariate import VOCABULARY, BivariateSource
from symdiff_jax.synthetic.problems import Problems

JOINT = np.array([[0.30, 0.02, 0.03], [0.02, 0.10, 0.28], [0.15, 0.05, 0.05]])
KINDS = [
    {"noise": "masked"},
    {"noise": "suffix"},
    {"noise": "uniform"},
    {"model": "autoregressive"},
]


def frequencies(process, decoder, steps):
    sampling = Sampling(jnp.ones((2, 3), bool), jnp.ones(()), steps, None)
    keys = jax.random.split(jax.random.key(0), 10_000)
    pairs = jax.jit(jax.vmap(lambda key: process.sample(decoder, key, sampling).tokens[-1]))(keys)
    return np.bincount(np.asarray(pairs) @ [3, 1], minlength=9).reshape(3, 3) / len(keys)


def ideal(likelihoods, own=1):
    """Bayes' rule for each position. Equation 3 multiplies by its own likelihood itself."""
    first, second = likelihoods
    marginals = jnp.stack([JOINT @ second, first @ JOINT]) * likelihoods**own
    return Decoded(jnp.log(marginals), None, ())


@pytest.mark.parametrize("loss", ["hybrid", "cross_entropy"])
def test_an_ideal_denoiser_of_uniform_noise_reproduces_the_data(loss):
    process = UniformDiffusion(Config(loss=loss, timesteps=100, noise_schedule="alpha_bar"), 3)

    def decoder(tokens, time):
        keep = jnp.asarray(process.alpha_bars)[jnp.rint(100 * time).astype(int)]
        return ideal(d3pm.transition(jax.nn.one_hot(tokens, 3), keep), own=loss != "hybrid")

    np.testing.assert_allclose(frequencies(process, decoder, 100), JOINT, atol=0.015)


def test_an_ideal_denoiser_of_masks_reproduces_the_data():
    def decoder(tokens):
        return ideal(jax.nn.one_hot(tokens, 3) + (tokens == 3)[:, None])

    found = frequencies(MaskedDiffusion(Config(), 3), decoder, 2)
    np.testing.assert_allclose(found, JOINT, atol=0.015)


def test_the_grammar_finds_the_best_valid_sequence(rng):
    vocabulary = Vocabulary((PAD, "C", "x1", "sin", "+"), 6)
    words = (w for n in range(7) for w in itertools.product(vocabulary.tokens[1:], repeat=n))
    valid = np.array([vocabulary.encode(word) for word in words if is_valid(word)])
    scores = rng.normal(size=(50, 6, 5))
    expected = valid[scores[:, np.arange(6), valid].sum(axis=-1).argmax(axis=1)]
    np.testing.assert_array_equal(jax.jit(jax.vmap(Grammar(vocabulary).best))(scores), expected)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_even_an_untrained_model_keeps_to_the_grammar_and_to_held_tokens(tiny, kind):
    problems = BivariateSource.from_pool(0).take(np.arange(2))
    model = Model.create(dataclasses.replace(tiny, **kind), VOCABULARY, problems)
    sampler = Sampler(model, temperature=1.0)
    pattern = ("C", "?", "?", "?", "sin", "*")
    allowed = np.stack([allowed_tokens(VOCABULARY, held, ["x2"]) for held in ((), pattern)])
    context, seeds = sampler.encode(problems), np.arange(64).reshape(2, 32)
    free, held = sampler.sample(context, seeds, allowed[:, None])
    assert all(is_valid(skeleton, 1) for skeleton in free + held) and len(set(held)) > 3
    assert {(s[0], *s[4:]) for s in held} == {("C", "sin", "*")}
    assert sampler.sample(context, seeds[:, :3], allowed[:, None], 64)[0] == free[:3]


def test_one_beam_writes_what_suffix_diffusion_does_one_token_a_step(rng):
    model, x = load_model("bivariate-masked"), rng.uniform(-3, 3, (2, 200))
    context = Sampler(model).encode(Problems.single(x, 0.7 * x[0] * np.sin(1.3 * x[1]) + 1))
    allowed = allowed_tokens(model.vocabulary)
    ((stepped,),) = Sampler(model, steps=28).sample(context, np.zeros((1, 1), int), allowed)
    assert [*likeliest(model, context, allowed, 1)] == [stepped] and "sin" in stepped


def test_a_wide_beam_gives_every_skeleton_the_probability_with_which_it_is_sampled(tiny):
    problems = BivariateSource.from_pool(0).take(np.arange(1))
    model = Model.create(dataclasses.replace(tiny, model="autoregressive"), VOCABULARY, problems)
    words, sampler = ("C", "x1", "sin", "+"), Sampler(model, temperature=1.0)
    allowed = allowed_tokens(VOCABULARY, "???", sorted(set(VOCABULARY.tokens[1:]) - set(words)))
    chances = likeliest(model, context := sampler.encode(problems), allowed, 8)
    assert set(chances) == set(filter(is_valid, itertools.product(words, repeat=3)))
    assert [*chances.values()] == sorted(chances.values(), reverse=True)
    (drawn,) = sampler.sample(context, np.arange(1024)[None], allowed)
    assert chances == pytest.approx({s: drawn.count(s) / 1024 for s in chances}, abs=0.05)
