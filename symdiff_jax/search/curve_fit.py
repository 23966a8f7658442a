"""A template with no hole: a fit that needs no starting values."""

import math
from typing import Any

import numpy as np

from symdiff_jax.fitting.batch import Batch, Fit, Job
from symdiff_jax.fitting.refinement import refine
from symdiff_jax.fitting.starts import frequency_starts, swing, wild_starts, within_a_turn
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.problems.problem import Problem
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.entries import Entry
from symdiff_jax.search.scoring import score
from symdiff_jax.statistics.gross_errors import find_misses
from symdiff_jax.statistics.likelihood import Likelihood
from symdiff_jax.support.compiled import clock
from symdiff_jax.support.errors import InputError

_PHASE_NATS = 1.5  # The most fine-tuning of a phase that is within a turn.
_EQUAL = 1e-7  # Losses within this share of each other belong to one curve.
_AGREED = 1e-4  # The same, for fits that have not been polished.


def curve_fit(problem: Problem, budget: Budget, seed: int) -> Entry:
    """The likeliest fit found. Among equally good ones, the nearest to the given starts."""
    count, (x, y, *_) = len(problem.template.names), problem.data
    if count > len(y):
        raise InputError(f"the template has {count} constants, more than the {len(y)} rows")
    fitter, noise = _Fitter(problem, budget, seed), problem.noises[0]
    fits = fitter.from_scratch(problem.likelihood(noise))
    if not fits:
        raise InputError(
            "the template is undefined on some rows for every value tried: give starting values"
        )
    # A gross error may have pulled the fit so far that only the target itself shows it.
    shown = _best(fits).gross_errors(problem.data), find_misses(x, y, y).gross
    for outliers in dict.fromkeys(filter(None, () if noise.counts else shown)):
        if refits := fitter.from_scratch(problem.likelihood(noise, outliers)):
            confirmed = _best(refits).gross_errors(problem.data)
            fits += fitter.polish(
                [entry.own for entry in refits], problem.likelihood(noise, confirmed)
            )
    best = _best(fits)
    if best.is_exact:
        return best
    others = [
        problem.likelihood(other, rows)
        for other in problem.noises[1:]
        for rows in {(), best.likelihood.outliers}
    ]
    rivals = [*fitter.polish([best.own], likelihood) for likelihood in others]
    bar = best.nats - problem.settings.uneven_noise_nats * (not noise.family)
    return _best([entry for entry in rivals if entry.nats < bar] or [best])


def _best(fits: list[Entry]) -> Entry:
    best = min(fits, key=lambda entry: (entry.nats, entry.loss))
    given, likelihood = np.array(best.problem.template.parameters), best.likelihood

    def remoteness(entry: Entry) -> tuple[Any, ...]:
        """From the given starts, from the slowest waves, and from having no negative constant."""
        own = np.array(entry.own)
        gaps = np.abs(own - given) / (np.abs(own) + np.abs(given) + 1e-300)
        turns = round(swing(entry.predictor, likelihood.data.x), 1)
        is_far = entry.nats > best.nats + _PHASE_NATS
        return round(float(np.nansum(gaps**2)), 3), turns, is_far, (own < 0).sum(), *(own < 0)

    slack = _EQUAL * best.loss + 1e-26 * likelihood.total
    twins = [e for e in fits if e.likelihood is likelihood and abs(e.loss - best.loss) <= slack]
    return min([best, *twins], key=remoteness)


class _Fitter:
    def __init__(self, problem: Problem, budget: Budget, seed: int) -> None:
        self.problem, self.budget, self.rng = problem, budget, np.random.default_rng(seed)
        self.layout, self.template = problem.layout(()), problem.template
        self.settings = problem.settings
        self.x, self.y = problem.data.x * problem.x_sizes[:, None], problem.data.y * problem.y_size

    def from_scratch(self, likelihood: Likelihood) -> list[Entry]:
        given, fits, rng = np.array(self.template.parameters), [], self.rng
        if not (len(given) and np.isnan(given).all()):
            starts = wild_starts(
                self.template,
                self.x,
                self.y,
                self.settings.curve_starts if np.isnan(given).any() else 1,
                rng,
            )
            nearby = [starts * rng.lognormal(0, 0.2, starts.shape) for _ in range(8)]
            fits = self._race([starts], likelihood) + self._race(nearby, likelihood)
        for _ in range(self.settings.curve_rounds * bool(len(given))):
            best = _best(fits) if fits else None
            if best and (best.is_exact or clock() > self.budget.deadline):
                break
            groups = [self._wild() for _ in range(self.settings.curve_races)]
            for starts in groups[::2] if best else ():  # These keep most of the best constants.
                assert best
                np.copyto(starts, best.own, where=rng.random(starts.shape) > rng.uniform(0.15, 0.5))
            winners = self._fit(groups, likelihood, 1e-7)
            fits += self._polished(winners, likelihood)
            fits += self._race(tuned := self._tuned(best, likelihood), likelihood)
            # Where every race ends at one optimum that leaves only noise, there is no other.
            least = min((entry.loss for entry in fits), default=0.0)
            agreed = sum(winner.loss <= (1 + _AGREED) * least for winner in winners)
            if agreed == len(groups) and not tuned and _best(fits).leaves_noise:
                break
        return fits

    def polish(self, starts: list[tuple[float, ...]], likelihood: Likelihood) -> list[Entry]:
        """The fits from these starts, also with their phases reduced."""
        fits = self._fit([np.array([own]) for own in starts], likelihood, 1e-15)
        predictors = [self.problem.predictor((), fit.constants.tolist()) for fit in fits]
        predictors = [refine(predictor, likelihood.data)[0] for predictor in predictors]
        predictors += [*self._reduced(predictor, likelihood) for predictor in predictors]
        entries = (
            score(self.problem, (), tuple(map(float, p.parameters)), likelihood) for p in predictors
        )
        return [entry for entry in entries if entry.loss < math.inf]

    def _reduced(self, predictor: Predictor, likelihood: Likelihood) -> list[Predictor]:
        """Each reduction starts from the last, so that all the phases are reduced in the end."""
        found = []
        for _ in predictor.places:
            if not (options := within_a_turn(predictor, likelihood.data.x)):
                break
            low, high = self.layout.bounds[:, self.layout.own]
            predictor = predictor.at(np.clip(options[0].parameters, low, high))
            found.append(predictor := refine(predictor, likelihood.data)[0])
        return found

    def _wild(self) -> np.ndarray:
        return wild_starts(
            self.template, self.x, self.y, self.settings.curve_starts, self.rng, as_given=False
        )

    def _tuned(self, best: Entry | None, likelihood: Likelihood) -> list[np.ndarray]:
        """Groups of starts whose waves have the frequencies of the target or of the residuals."""
        (x, y, *_), groups = likelihood.data, []
        base = best.predictor if best else self.problem.predictor((), self._wild()[0])
        for signal in (y, likelihood.data.residuals(base.values(x))):
            for known in frequency_starts(base, x, signal):
                starts = self._wild()
                starts[::2] = np.where(
                    self.rng.random(starts[::2].shape) < 0.7, base.parameters, starts[::2]
                )
                groups.append(np.where(np.isnan(known), starts, known))
        return groups

    def _race(self, groups: list[np.ndarray], likelihood: Likelihood) -> list[Entry]:
        return self._polished(self._fit(groups, likelihood, 1e-7), likelihood)

    def _polished(self, winners: list[Fit], likelihood: Likelihood) -> list[Entry]:
        best = winners[: self.settings.polished]
        return self.polish([tuple(fit.constants.tolist()) for fit in best], likelihood)

    def _fit(self, groups: list[np.ndarray], likelihood: Likelihood, tolerance: float) -> list[Fit]:
        """The template's constants from each group that has a winner, the best first."""
        if not groups:
            return []
        layout = self.layout
        starts = (layout.starts(group, ()).clip(*layout.bounds) for group in groups)
        limits = layout.owners, layout.bounds, likelihood, tolerance
        batch = Batch([Job(layout.skeleton, rows, *limits) for rows in starts])
        self.budget.crew.start(batch)()
        fits = sorted(map(batch.fit, range(len(groups))), key=lambda fit: fit.loss)
        return [Fit(constants[layout.own], loss) for constants, loss in fits if loss < math.inf]
