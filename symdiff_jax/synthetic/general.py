"""The general distribution: scientific formulas over 1 to 10 columns of any range, with noise."""

import contextlib
import dataclasses
import math
import random
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.canonical import pivoted
from symdiff_jax.formulas.operators import OPERATOR_BY_TOKEN
from symdiff_jax.formulas.postfix import MODEL_VARIABLES, PAD, Vocabulary
from symdiff_jax.formulas.scaling import in_units, typical_sizes
from symdiff_jax.formulas.terms import Sum, scale, to_postfix, values_of
from symdiff_jax.statistics.prior import Prior, shared_prior
from symdiff_jax.support.randomness import Odds
from symdiff_jax.synthetic.calibration import Calibration
from symdiff_jax.synthetic.homogeneous import draw_homogeneous
from symdiff_jax.synthetic.problems import Problems, problem_seeds
from symdiff_jax.synthetic.trees import draw_tree

_WORDS = "M C 1 2 3 4 + * / ** sqrt abs exp ln sin cos tan tanh arcsin arccos arctan"
# What a model writes that reads the table alone, and one that also reads a draft.
SHORT_VOCABULARY = Vocabulary((PAD, *_WORDS.split()), length=20)
VOCABULARY = Vocabulary(
    (*SHORT_VOCABULARY.tokens, "sinh", "cosh", "erf", "min", "max", "step"), length=32
)
_COLUMN_ODDS = (17, 18, 19, 15, 11, 8, 6, 3, 2, 1)  # Of 1 to 10 columns.
_RANGES = Odds({"uniform": 37, "log-uniform": 25, "from zero": 15, "signed": 19, "integer": 4})
_TREE_RANGES = Odds({"uniform": 24, "log-uniform": 4, "from zero": 17, "signed": 55})
_MOST_ROWS = 500
_SHORTEST_FOR_FEW_ROWS, _SHORTEST = (1, 1, 3, 4, 6), (1, 3, 5, 6, 8, 9, 10, 12, 14, 16)
_KINDS = Odds({"prior": 35, "homogeneous": 28, "tree": 37})
_LEAST_DOMAIN = 0.3  # The share of the rows that a formula must be defined on.
_SPARE_ROWS = 3  # A tree gets so many times the points, since it is often defined on few.


class GeneralProblem(NamedTuple):
    """A problem in natural units."""

    x: np.ndarray
    y: np.ndarray
    formula: Sum


@dataclasses.dataclass(frozen=True)
class GeneralSource:
    """Problems in natural units, as models see them, or with `any_units` in random ones."""

    seed: int
    any_units: bool = False
    vocabulary: Vocabulary = VOCABULARY

    def take(self, indices: np.ndarray) -> Problems:
        records = []
        for seed in problem_seeds(self.seed, indices).tolist():
            rng, generator = random.Random(seed), np.random.default_rng(seed)
            x, y, formula = draw_problem(rng, generator, self.vocabulary)
            if self.any_units:
                sizes = 10 ** generator.normal(0, 2, len(x) + 1)
                with contextlib.suppress(OverflowError):  # Then it stays in natural units.
                    formula = in_units(formula, sizes[1:], sizes[0])
                    x, y = x * sizes[1:, None], y * sizes[0]
            skeleton, numbers = to_postfix(formula)
            records.append((x, y, skeleton, np.array(numbers)))
        return Problems(*zip(*records, strict=True))


def draw_problem(
    rng: random.Random, generator: np.random.Generator, vocabulary: Vocabulary = VOCABULARY
) -> GeneralProblem:
    """Long formulas are favoured, since a search finds the short ones with no network."""
    count = rng.choices(range(1, MODEL_VARIABLES + 1), _COLUMN_ODDS)[0]
    is_small = rng.random() < 0.06 + 0.4 / count
    kind = "prior" if is_small and rng.random() < 0.6 else _KINDS.draw(rng)
    ranges, spare = (_TREE_RANGES, _SPARE_ROWS) if kind == "tree" else (_RANGES, 1)
    rows = round(
        _log_uniform(rng, 6 + 2 * count, 60) if is_small else min(rng.uniform(60, 800), _MOST_ROWS)
    )
    shortest = rng.choice(_SHORTEST_FOR_FEW_ROWS if is_small else _SHORTEST)
    while True:
        x = _draw_columns(rng, generator, count, spare * rows, ranges)
        useful = rng.sample(range(count), count if rng.random() < 0.8 else rng.randint(1, count))
        forms = Forms(vocabulary, rng.choice((1.1, 1.4, 1.8)), shortest, kind)
        with contextlib.suppress(ArithmeticError):
            if drawn := forms.draw(rng, x, useful, attempts=40, least_domain=_LEAST_DOMAIN / spare):
                x, y, formula = _on_its_domain(x, *drawn, rows)
                if vocabulary.covers(to_postfix(formula)[0]):
                    break
    if rng.random() < (0.85 if is_small else 0.2 if kind == "tree" else 0.45):
        level = _log_uniform(rng, 2e-3 if is_small or rng.random() < 0.8 else 1e-6, 0.12)
        deviation = y if rng.random() < 0.35 else rng.choice((y.std(), np.sqrt(y @ y / len(y))))
        y = y + level * deviation * generator.standard_normal(len(y))
    size = float(typical_sizes(y))
    return GeneralProblem(x, y / size, scale(formula, 1 / size))


class Forms(NamedTuple):
    """Formulas of one kind, held to a vocabulary and to at least so many tokens.

    The kinds are the prior at a temperature, the same in dimensionless groups, and random trees.
    """

    vocabulary: Vocabulary = SHORT_VOCABULARY
    temperature: float = 1.5
    shortest: int = 1
    kind: str = "prior"

    def draw(
        self,
        rng: random.Random,
        x: np.ndarray,
        relevant: list[int],
        attempts: int = 6,
        least_domain: float = 1.0,
    ) -> tuple[Sum, np.ndarray] | None:
        """A formula that is defined on this share of the points, and its values. Or else None."""
        banned = tuple(token for token in OPERATOR_BY_TOKEN if token not in self.vocabulary.ids)
        prior, calibration = shared_prior(banned, self.temperature), Calibration(rng, x)
        is_tree = self.kind == "tree"
        for _ in range(attempts):
            try:
                with np.errstate(all="ignore"):
                    form = self._form(prior, rng, x, relevant)
                    if not self.shortest <= len(to_postfix(form)[0]) <= self.vocabulary.length:
                        continue
                    formula, y = (form, values_of(form, x)) if is_tree else calibration.sum(form)
                defined = y[y == y]
                if len(defined) < max(least_domain * len(y), min(len(y), 8)):
                    continue
                low, high = defined.min(), defined.max()
                if not 1e-60 < (size := max(high, -low)) < 1e60 or high - low < 1e-6 * size:
                    continue
                formula = pivoted(formula, calibration.positive)
            except ArithmeticError:
                continue
            skeleton, constants = to_postfix(formula)
            if self.vocabulary.covers(skeleton) and math.isfinite(sum(constants)):
                return formula, y
        return None

    def _form(self, prior: Prior, rng: random.Random, x: np.ndarray, relevant: list[int]) -> Sum:
        """A tree has its numbers already."""
        if self.kind == "tree":
            return draw_tree(rng, x, relevant)
        if self.kind == "homogeneous" and len(relevant) > 1:
            return draw_homogeneous(prior, rng, len(x), relevant)
        return prior.sample(rng, len(x), relevant)


def _on_its_domain(x: np.ndarray, formula: Sum, y: np.ndarray, rows: int) -> GeneralProblem:
    """Nothing is measured where a law is undefined, as under the root of a negative number."""
    if len(defined := np.flatnonzero(y == y)[:rows]) == len(y):
        return GeneralProblem(x, y, formula)
    x = x[:, defined]
    sizes = np.abs(typical_sizes(x))
    formula = pivoted(in_units(formula, 1 / sizes), (x.min(axis=1) > 0).tolist())
    return GeneralProblem(np.ascontiguousarray(x / sizes[:, None]), y[defined], formula)


def _draw_columns(
    rng: random.Random, generator: np.random.Generator, count: int, rows: int, ranges: Odds[str]
) -> np.ndarray:
    """Columns in natural units. Those of one table often share their kind and their width."""
    x = generator.random((count, rows))
    if rng.random() < (0.5 if count == 1 else 0.08):  # A grid, perhaps with repeats.
        for column in x:
            levels = rows if count == 1 and rng.random() < 0.8 else rng.randint(4, 14)
            column[:] = generator.permutation(rows) % levels / (levels - 1)
    usual = ranges.draw(rng), rng.random()
    variety = rng.choice((0.0, 0.1, 0.4, 1.0))
    signed_share = rng.choice((0.0, 0.0, 0.3, 0.7))
    for column in x:
        kind, width = (ranges.draw(rng), rng.random()) if rng.random() < variety else usual
        if kind == "uniform":
            column += 1 / (0.02 * 100**width if rng.random() < 0.08 else 0.8 * 25**width)
        elif kind == "log-uniform":
            column[:] = np.exp(column * 2 * 5**width)
            if rng.random() < signed_share:
                column *= generator.choice((-1, 1), rows)
        elif kind == "signed":
            column -= 0.5 if width < 0.7 else rng.uniform(0.1, 0.9)
        elif kind == "integer":
            column[:] = np.floor(column * 4 * 25**width) + rng.choice((0, 1, 1))
    return x / typical_sizes(x)[:, None]


def _log_uniform(rng: random.Random, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()
