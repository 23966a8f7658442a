import numpy as np
import pytest
from PIL import Image

from symdiff_jax.evaluation.trajectory import add_noise, denoise
from symdiff_jax.plotting.trajectories import Film, plot_guesses, plot_progress, plot_tokens
from symdiff_jax.support.errors import InputError

X = np.random.default_rng(0).uniform(-3, 3, (200, 2))
Y = 1.5 * np.sin(1.2 * X[:, 0]) + 0.5
WAVE = "C C x1 * sin * C +"
SLOW = [
    pytest.param(f"bivariate-{k}", marks=pytest.mark.slow) for k in ("uniform", "autoregressive")
]


@pytest.mark.parametrize("name", ["bivariate-masked", *SLOW])
def test_a_trajectory_ends_in_its_sample(name):
    path = denoise(name, X, Y, temperature=0)
    assert path.valid[-1] and not path.valid[:-1].all()
    assert path.guesses[-1].skeleton == path.vocabulary.decode(path.ids[-1]) == tuple(WAVE.split())
    assert path.table().r2.iloc[-1] == pytest.approx(1)
    assert np.nanmin(path.entropy) >= 0 and np.nanmax(path.entropy) <= np.log(len(path.vocabulary))
    for column, step in zip(path.ids.T, path.settled, strict=True):
        assert (column[step:] == column[-1]).all() and (step == 0 or column[step - 1] != column[-1])


def test_held_tokens_stay_and_every_picture_draws(tmp_path):
    path = denoise("bivariate-masked", X, Y, hold="C C ? * ? * C +", temperature=0)
    assert " ".join(path.tokens[-1, :8]) == WAVE and list(np.flatnonzero(path.settled)) == [2, 4]
    assert [len(plot(path).axes) for plot in (plot_tokens, plot_progress, plot_guesses)] == [
        2,
        2,
        4,
    ]
    Film(path).save(tmp_path / "film.gif")
    with Image.open(tmp_path / "film.gif") as film:
        assert film.n_frames == 14


@pytest.mark.parametrize("name", ["bivariate-masked", "bivariate-uniform"])
def test_forward_noise_goes_from_the_formula_to_nothing(name):
    noisy = add_noise(name, WAVE)
    assert " ".join(noisy.tokens[0, :8]) == WAVE and np.mean(noisy.ids[-1] == noisy.ids[0]) < 0.3


def test_what_a_model_cannot_read_is_refused():
    with pytest.raises(InputError, match="out of"):
        denoise("bivariate-masked", X, Y, hold="x1 tanh")
    with pytest.raises(InputError, match="at most 2 inputs"):
        denoise("bivariate-masked", np.ones((200, 3)), Y)
