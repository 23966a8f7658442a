import functools

import jax
import numpy as np
import pytest

from symdiff_jax.generative import d3pm

BETAS = np.array([0.1, 0.2, 0.3])
KEEPS = d3pm.alpha_bars(BETAS)
ONE_HOT = np.eye(3)
PREDICTED = np.array([0.2, 0.5, 0.3])
close = functools.partial(np.testing.assert_allclose, atol=1e-6)


def product(betas, size):
    matrices = [(1 - beta) * np.eye(size) + beta / size for beta in betas]
    return functools.reduce(np.matmul, matrices, np.eye(size))


def test_values_from_exact_enumeration():
    close(d3pm.transition(ONE_HOT[0], KEEPS[3]), [0.66933333, 0.16533333, 0.16533333])
    posteriors = np.asarray(d3pm.posterior(ONE_HOT[0], ONE_HOT, KEEPS[2], KEEPS[3]))
    close(posteriors[1], [0.45161290, 0.49193548, 0.05645161])
    close(PREDICTED @ posteriors, [0.55571263, 0.26569207, 0.17859530])
    equation_3 = [0.71342685, 0.17034068, 0.11623246]
    close(d3pm.posterior(ONE_HOT[0], PREDICTED, KEEPS[2], KEEPS[3]), equation_3)
    reweighted = jax.nn.softmax(d3pm.equation_3_logits(np.log(PREDICTED), ONE_HOT[0], KEEPS[3]))
    close(reweighted @ posteriors, equation_3)


@pytest.mark.parametrize(("name", "final"), [("beta", 4.00e-5), ("alpha_bar", 2.43e-10)])
def test_schedules_end_where_they_should(name, final):
    assert d3pm.alpha_bars(d3pm.SCHEDULES[name](1000))[-1] == pytest.approx(final, rel=5e-3)


@pytest.mark.parametrize(("s", "t"), [(0, 1), (2, 3), (1, 6), (0, 6)])
def test_closed_forms_match_products_of_matrices(s, t, rng):
    betas, one_hot = rng.uniform(0.01, 0.5, 6), np.eye(5)
    keeps = d3pm.alpha_bars(betas)
    joint = product(betas[:s], 5) * product(betas[s:t], 5)[:, 2]
    close(d3pm.transition(one_hot, keeps[t]), product(betas[:t], 5))
    close(
        d3pm.posterior(one_hot[2], one_hot, keeps[s], keeps[t]), joint / joint.sum(axis=1)[:, None]
    )


def test_noise_is_drawn_from_the_transition():
    noisy = d3pm.add_noise(jax.random.key(0), np.tile(ONE_HOT[0], (20_000, 1)), KEEPS[3])
    np.testing.assert_allclose(np.bincount(noisy) / 20_000, product(BETAS, 3)[0], atol=0.01)


def test_the_loss_is_a_divergence_and_at_the_first_step_a_likelihood():
    loss = functools.partial(d3pm.variational_loss, np.log(PREDICTED), ONE_HOT[0], ONE_HOT[1])
    true = np.array([0.45161290, 0.49193548, 0.05645161])
    close(loss(KEEPS[2], KEEPS[3]), true @ np.log(true / [0.71342685, 0.17034068, 0.11623246]))
    joint = product(BETAS[:1], 3)[0] * PREDICTED
    close(loss(KEEPS[0], KEEPS[1]), -np.log(joint[1] / joint.sum()))
