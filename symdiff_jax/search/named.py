"""Fits every named law to a problem, so that they compete with the search's own formulas."""

import copy
import math
from collections.abc import Iterator, Sequence

import numpy as np

from symdiff_jax.fitting.batch import Batch, Job
from symdiff_jax.fitting.starts import frequency_starts, wild_numbers, within_a_turn, within_bounds
from symdiff_jax.formulas.postfix import VARIABLES
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.formulas.template import Template
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.entries import Entry
from symdiff_jax.search.scoring import score
from symdiff_jax.statistics.laws import is_further_power, with_whole_powers
from symdiff_jax.statistics.likelihood import Likelihood

_GRACE = 0.1  # Seconds past the deadline, for a search that had no time for the laws before.
_STOCK, _WIDE = 1024, 8
_POWERS = np.array([1.0, 1.0, 0.0, -1.0])
_GAPS = 64  # Those nearest to a step are tried for its place.

type _Trial = tuple[Problem, np.ndarray, Likelihood]


def fit_laws(problem: Problem, likelihoods: Sequence[Likelihood], budget: Budget) -> list[Entry]:
    """The best fit of each law that is defined on the rows, the likeliest first."""
    rng, (x, y, *_) = np.random.default_rng(0), problem.data
    x, y = x * problem.x_sizes[:, None], y * problem.y_size
    laws = [problem.with_template(law) for law in problem.laws if len(law.names) < len(y)]

    waves = [law for law in laws if "sin" in law.template.skeleton and len(x) <= 2]
    width = max((len(law.template.names) for law in laws), default=0)
    stocks = [wild_numbers(column[None], y, (_STOCK, width), rng) for column in x]

    def wild(law: Problem, times: int = 1) -> np.ndarray:
        template, size = law.template, len(law.template.names)
        powers = [k for k, p in enumerate(template.parameters) if is_further_power(p)]
        count = times * problem.settings.starts_a_constant * max(size - len(powers) - 1, 1)
        column = _first_input(template)
        starts = stocks[column][rng.integers(_STOCK, size=count), :size]
        _place_centres(template, starts[::2], x[column], y, rng)
        starts = within_bounds(template, starts, rng)
        starts[:, powers] = _POWERS[rng.integers(len(_POWERS), size=(count, len(powers)))]
        return starts

    # Over a narrow range of y, every noise model leads to the same starts.
    ends = dict.fromkeys([likelihoods[0], likelihoods[-int(abs(y).max() > _WIDE * abs(y).min())]])
    trials = [(law, wild(law), end) for law in laws for end in ends]
    trials += [(law, starts, likelihoods[0]) for law in waves for starts in _tuned(law, wild(law))]
    found = _fitted(trials, budget, is_rough=True)
    trials = []
    for law, own, under in found[: problem.settings.second_look]:
        trials += [(law, own, likelihood) for likelihood in likelihoods]
        trials.append((law, wild(law, 2), under))
        if any(map(is_further_power, law.template.numbers)):
            whole = problem.with_template(with_whole_powers(law.template, own[0].tolist()))
            starts = np.array([whole.template.parameters], float)
            trials += [(whole, starts, likelihood) for likelihood in likelihoods]
    found = _fitted(trials, budget, is_rough=False) or found[: problem.settings.second_look]
    return _best_of_each([_scored(*trial) for trial in found])


def _first_input(template: Template) -> int:
    return next(VARIABLES.index(token) for token in template.skeleton if token in VARIABLES)


def _place_centres(
    template: Template, starts: np.ndarray, x: np.ndarray, y: np.ndarray, rng: np.random.Generator
) -> None:
    """A constant c in `x - c` starts where y stands out, and the next as a width."""
    tokens, names = template.skeleton, iter(template.numbers)
    named = [getattr(next(names), "name", "") if token == "C" else "" for token in tokens]
    odds = np.abs(y - np.median(y)) + 1e-9 * np.ptp(y) + 1e-300
    for k in range(1, len(tokens) - 1):
        if named[k] and tokens[k - 1] in VARIABLES and tokens[k + 1] == "-":
            centres = rng.choice(x, len(starts), p=odds / odds.sum())
            starts[:, template.names.index(named[k])] = centres
            if width := next(filter(None, named[k + 1 :]), ""):
                starts[:, template.names.index(width)] = np.ptp(x) * 10 ** rng.uniform(
                    -1.7, -0.4, len(starts)
                )


def _tuned(law: Problem, starts: np.ndarray) -> Iterator[np.ndarray]:
    """For a law with a wave, starts at the strongest frequencies about a smooth trend."""
    x, y, *_ = law.data
    trend = np.vander((x[0] - x[0].mean()) / (x[0].std() + 1e-300), 3)
    ripple = y - trend @ np.linalg.lstsq(trend, y)[0]
    for known in frequency_starts(law.predictor((), starts[0]), x, ripple)[:2]:
        yield np.where(np.isnan(known), starts, known)[: 2 * law.settings.starts_a_constant]


def _fitted(trials: Sequence[_Trial], budget: Budget, is_rough: bool) -> list[_Trial]:
    """The best trial of each law, with its result for its starts, and the likeliest first."""
    if not trials:
        return []
    jobs, best = [], dict[Problem, tuple[float, _Trial]]()
    first, _, likelihood = trials[0]
    rows = np.arange(min(len(first.data.y), first.settings.rough_rows))
    rows = np.setdiff1d(rows, likelihood.outliers)
    for law, own, likelihood in trials:
        at = law.layout(())
        job = Job(
            at.skeleton, at.starts(own, ()).clip(*at.bounds), at.owners, at.bounds, likelihood
        )
        jobs.append(
            job._replace(tolerance=1e-2, rows=rows) if is_rough else job._replace(tolerance=1e-6)
        )
    budget.crew.start(batch := Batch(jobs), budget.deadline + _GRACE)()
    for k, (law, _, likelihood) in enumerate(trials):
        (constants, loss), at = batch.fit(k), law.layout(())
        own, (low, high) = constants[at.own], at.bounds[:, at.own]
        # At a bound it is a simpler law, which has a row of its own.
        if loss < math.inf and ((low < own) & (own < high)).all():
            loss *= likelihood.rows / len(rows) if is_rough else 1
            nats = likelihood.nats(loss, len(own)) + law.template.nats
            if nats < best.get(law, (math.inf,))[0]:
                best[law] = nats, (law, own[None], likelihood)
    return [trial for _, trial in sorted(best.values(), key=lambda pair: pair[0])]


def _scored(law: Problem, own: np.ndarray, likelihood: Likelihood) -> Entry:
    predictor = law.predictor((), own[0].tolist())
    if "step" in predictor.skeleton:
        predictor = _step_placed(predictor, law)
    while reduced := within_a_turn(predictor, law.data.x):
        predictor = reduced[0]
    entry = score(law, (), tuple(map(float, predictor.parameters)), likelihood)
    return copy.replace(entry, lineage=("laws",))


def _step_placed(predictor: Predictor, law: Problem) -> Predictor:
    """No gradient moves a step, so each gap between rows is tried."""
    (x, y, *_), values = law.data, np.array(predictor.parameters)
    is_place = ~predictor.linearised(x)[1].any(axis=1)
    column = _first_input(law.template)
    levels = np.unique(x[column] * law.x_sizes[column])
    gaps = (levels[1:] + levels[:-1]) / 2
    nearest = gaps[np.argsort(np.abs(gaps - values[is_place.argmax()]))[:_GAPS]]
    trials = (predictor.at(np.where(is_place, gap, values)) for gap in nearest)
    return min(trials, key=lambda p: np.abs(p.values(x) - y).sum(), default=predictor)


def _best_of_each(entries: Sequence[Entry]) -> list[Entry]:
    best = dict[object, Entry]()
    for entry in sorted(entries, key=lambda entry: entry.nats):
        best.setdefault((entry.problem.template.law, entry.predictor.skeleton), entry)
    return [entry for entry in best.values() if entry.nats < math.inf]
