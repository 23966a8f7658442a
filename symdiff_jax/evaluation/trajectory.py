"""A sample at every step of its making, to explore in a notebook."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy import special

from symdiff_jax.fitting.batch import fit_lm
from symdiff_jax.formulas.evaluator import evaluate
from symdiff_jax.formulas.infilling import allowed_tokens
from symdiff_jax.formulas.infix import to_infix
from symdiff_jax.formulas.postfix import (
    HOLE,
    MODEL_VARIABLES,
    VARIABLES,
    Skeleton,
    Vocabulary,
    is_valid,
)
from symdiff_jax.formulas.roles import COEFFICIENT, roles
from symdiff_jax.formulas.scaling import typical_sizes
from symdiff_jax.generative.grammar import Grammar
from symdiff_jax.generative.model import Model
from symdiff_jax.generative.process import Diffusion
from symdiff_jax.generative.sampling import Sampler
from symdiff_jax.generative.storage import load_model
from symdiff_jax.statistics.quality import r_squared
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import PathLike
from symdiff_jax.synthetic.problems import Draft, Problems


class Guess(NamedTuple):
    """A skeleton, fitted to the points."""

    skeleton: Skeleton
    constants: np.ndarray
    formula: str
    r2: float

    def predict(self, x: np.ndarray) -> np.ndarray:
        return evaluate(self.skeleton, self.constants, x)


@dataclasses.dataclass(frozen=True)
class Sequences:
    """Token ids as (steps + 1, length). A mask's id is the vocabulary's size."""

    vocabulary: Vocabulary
    ids: np.ndarray

    @functools.cached_property
    def tokens(self) -> np.ndarray:
        """The same as text, with `?` for a mask."""
        return np.array([*self.vocabulary.tokens, HOLE])[self.ids]

    @property
    def valid(self) -> np.ndarray:
        """Whether each row is valid postfix once its padding is dropped."""
        return np.array(
            [is_valid(row[ids > 0]) for row, ids in zip(self.tokens, self.ids, strict=True)]
        )

    @property
    def settled(self) -> np.ndarray:
        """For each position, the step from which its token never changes."""
        rows = np.arange(1, len(self.ids) + 1)[:, None]
        return (rows * (self.ids != self.ids[-1])).max(axis=0)


@dataclasses.dataclass(frozen=True)
class Trajectory(Sequences):
    """From pure noise in row 0 to the sample. Step k reads row k - 1 and writes row k.

    Attributes:
        probabilities: (steps, length, tokens), each step's prediction of the clean tokens. It is
            NaN where an autoregressive model has yet to look.
        x: The inputs as (variables, rows).
        y: The target.
    """

    probabilities: np.ndarray
    x: np.ndarray
    y: np.ndarray

    @property
    def entropy(self) -> np.ndarray:
        """(steps, length), in nats."""
        return special.entr(self.probabilities).sum(axis=-1)

    @property
    def confidence(self) -> np.ndarray:
        """(steps, length): the probability of each token that a step wrote. NaN for a mask."""
        padded = np.pad(self.probabilities, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
        return np.take_along_axis(padded, self.ids[1:, :, None], axis=-1)[..., 0]

    @functools.cached_property
    def guesses(self) -> list[Guess]:
        """The likeliest valid skeleton under each step's prediction. The last is the sample."""
        unseen = np.where(np.arange(len(self.vocabulary)) == 0, 1, 0.1)  # It leans to ending there.
        scores = np.log(np.where(np.isnan(self.probabilities), unseen, self.probabilities) + 1e-30)
        written = self.ids[1:, :, None] == np.arange(len(self.vocabulary))
        # Uniform noise may still change a token, but a revealed one stays.
        binding = slice(None) if (self.ids[0] == len(self.vocabulary)).any() else -1
        scores[binding] += 1e3 * written[binding]
        scores[..., ~allowed_tokens(self.vocabulary, banned=VARIABLES[len(self.x) :])[0]] = -1e9
        fitted = functools.cache(self._fit)
        rows = jax.vmap(Grammar(self.vocabulary).best)(jnp.asarray(scores)).tolist()
        return [fitted(self.vocabulary.decode(ids)) for ids in rows]

    def table(self) -> pd.DataFrame:
        """A row for each step."""
        columns = {
            "tokens": [
                " ".join(row[ids > 0])
                for row, ids in zip(self.tokens[1:], self.ids[1:], strict=True)
            ],
            "valid": self.valid[1:],
            "entropy": np.nansum(self.entropy, axis=1),
            "best guess": [guess.formula for guess in self.guesses],
            "r2": [guess.r2 for guess in self.guesses],
        }
        return pd.DataFrame(columns, pd.RangeIndex(1, len(self.ids), name="step"))

    def _fit(self, skeleton: Skeleton) -> Guess:
        constants = fit_lm(skeleton, self.x, self.y).constants
        halves, names = np.rint(2 * constants) / 2 + 0.0, VARIABLES[: len(self.x)]
        is_exponent = roles(skeleton, len(self.x)) != COEFFICIENT
        constants = np.where(is_exponent & (abs(constants - halves) < 1e-7), halves, constants)
        text = to_infix(skeleton, constants.tolist(), names, lambda _, value: f"{value:.3g}")
        return Guess(
            skeleton, constants, text, r_squared(self.y, evaluate(skeleton, constants, self.x))
        )


def denoise(
    checkpoint: Model | PathLike,
    X: np.ndarray,
    y: np.ndarray,
    steps: int | None = None,
    hold: str | Sequence[str] = (),
    temperature: float = 1.0,
    grammar: bool = True,
    seed: int = 0,
    draft: str | Sequence[str] = (),
) -> Trajectory:
    """Samples one formula for some points, and keeps every step.

    Args:
        checkpoint: A model, or what `load_model` opens.
        X: The inputs as (rows, variables). The bivariate models expect them within [-3, 3].
        y: The target.
        steps: Network calls, for diffusion. By default, the checkpoint's own.
        hold: Postfix tokens to keep, with `?` for each one to write, such as `"C ? sin * C +"`.
        temperature: 0 takes the likeliest tokens.
        grammar: Whether the sample must be valid postfix.
        seed: Fixes the sample.
        draft: For `general`, postfix tokens to revise. It reads their best fit and its residuals.
    """
    model = checkpoint if isinstance(checkpoint, Model) else load_model(checkpoint)
    x, y = Problems.single(np.reshape(X, (len(y), -1)).T, y).points(0)
    general = model.config.distribution == "general"
    pattern = _tokens(model, hold, HOLE)
    if len(x) > (most := MODEL_VARIABLES if general else 2):
        raise InputError(f"this model reads at most {most} inputs, as the columns of X")
    seen = (x / typical_sizes(x)[:, None], y / typical_sizes(y)) if general else (x, y)
    problems = Problems.single(*seen)
    if skeleton := _tokens(model, draft):
        if not (model.config.reads_drafts and is_valid(skeleton, len(x))):
            raise InputError("a draft must be valid postfix, for a model such as general")
        fitted = Draft(skeleton, fit_lm(skeleton, *seen).constants)
        problems = dataclasses.replace(problems, drafts=[fitted])
    trace = model.sample(
        Sampler(model).encode(problems),
        np.array([seed], np.uint32),
        np.array([temperature], np.float32),
        allowed_tokens(model.vocabulary, pattern, VARIABLES[len(x) :])[None],
        steps=steps or model.config.sampling_steps,
        grammar=grammar,
        trajectory=True,
    )
    (ids,), (probabilities,) = jax.device_get(trace)
    return Trajectory(model.vocabulary, ids, probabilities, x, y)


def add_noise(
    checkpoint: Model | PathLike, skeleton: str | Sequence[str], steps: int = 8, seed: int = 0
) -> Sequences:
    """A diffusion model's forward process, from postfix tokens to pure noise."""
    model = checkpoint if isinstance(checkpoint, Model) else load_model(checkpoint)
    if not isinstance(process := model.process, Diffusion):
        raise InputError("only a diffusion model has a forward process")
    clean = jnp.array(model.vocabulary.encode(_tokens(model, skeleton)))
    return Sequences(
        model.vocabulary, np.asarray(process.corrupt(jax.random.key(seed), clean, steps))
    )


def _tokens(model: Model, text: str | Sequence[str], *extra: str) -> Skeleton:
    tokens = tuple(text.split() if isinstance(text, str) else text)
    vocabulary = model.vocabulary
    if len(tokens) > vocabulary.length or not set(tokens) <= {*vocabulary.tokens, *extra}:
        words = " ".join(vocabulary.tokens[1:])
        raise InputError(f"this model writes at most {vocabulary.length} tokens, out of: {words}")
    return tokens
