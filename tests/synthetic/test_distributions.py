import dataclasses

import numpy as np
import pytest

from symdiff_jax.config import PRESETS
from symdiff_jax.formulas.evaluator import evaluate
from symdiff_jax.formulas.postfix import is_valid
from symdiff_jax.networks.variable_features import variable_features
from symdiff_jax.synthetic import bivariate, general
from symdiff_jax.synthetic.datasets import Dataset
from symdiff_jax.synthetic.problems import Problems
from symdiff_jax.synthetic.skeleton_draws import draw_skeleton

SOURCES = [bivariate.BivariateSource.from_pool(0), general.GeneralSource(0)]


@pytest.mark.parametrize("source", SOURCES)
def test_a_problem_depends_on_its_index_alone(source):
    alone, among = source.take(np.array([7])), source.take(np.arange(9))
    np.testing.assert_array_equal(alone.y[0], among.y[7])
    assert not np.array_equal(among.y[7], among.y[8])


def test_bivariate_problems_follow_their_formulas_and_the_papers_statistics():
    problems = SOURCES[0].take(np.arange(4096))
    assert np.abs(problems.x).max() <= 3 and np.abs(problems.y).max() <= 100
    for k in range(50):
        expected = evaluate(problems.skeletons[k], problems.constants[k], problems.x[k])
        np.testing.assert_allclose(problems.y[k], expected, rtol=1e-12)
    assert np.mean([len(s) for s in problems.skeletons]) == pytest.approx(11.7, abs=0.5)
    assert np.mean([s.count("C") for s in problems.skeletons]) == pytest.approx(4.0, abs=0.2)


def test_the_shipped_pool_holds_what_the_generator_draws():
    draws = [s for s in map(draw_skeleton, range(25)) if s and bivariate.VOCABULARY.covers(s)]
    assert len(draws) > 10 and set(draws) <= set(SOURCES[0].skeletons)


def test_general_problems_cover_the_vocabulary_and_every_width():
    problems = SOURCES[1].take(np.arange(4000))
    assert all(is_valid(s) and general.VOCABULARY.covers(s) for s in problems.skeletons)
    assert {token for s in problems.skeletons for token in s} == set(general.VOCABULARY.tokens[1:])
    assert {len(x) for x in problems.x} == set(range(1, 11))
    assert all(np.isfinite(y).all() and 5 <= len(y) <= 1000 for y in problems.y)


def test_a_fixed_set_splits_90_5_5_and_each_epoch_meets_every_problem_once():
    dataset = Dataset.from_config(dataclasses.replace(PRESETS["paper"], num_problems=200))
    sets = dataset.training(0, 180), dataset.training(180, 180), dataset.validation(99)
    first, second, validation = ([x[0, 0] for x in problems.x] for problems in sets)
    test = [x[0, 0] for x in dataset.source.take(np.arange(dataset.num_held_out)).x]
    assert first != second and sorted(first) == sorted(second)
    assert (len(validation), len(test), len({*first, *validation, *test})) == (10, 10, 200)


def test_features_of_variables_follow_their_columns(rng):
    x = rng.uniform(0.5, 2, (3, 200))
    y = x[0] * np.exp(-x[1] / x[2])
    plain, swapped = (variable_features(Problems.single(x[o], y)) for o in ([0, 1, 2], [2, 1, 0]))
    assert np.median(np.abs(plain["variables"][0, :3] - swapped["variables"][0, 2::-1])) < 1e-4
