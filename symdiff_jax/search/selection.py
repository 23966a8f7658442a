"""From the search's leaders and the named laws to the choice, its rivals and the front."""

import contextlib
import copy
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from symdiff_jax.fitting.batch import Batch
from symdiff_jax.formulas.gauges import regauged
from symdiff_jax.formulas.terms import Sum
from symdiff_jax.problems.measurements import Measurements
from symdiff_jax.results.estimation import Estimate, sparing_groups
from symdiff_jax.results.formula import Formula
from symdiff_jax.results.presenting import Presenter
from symdiff_jax.results.profiles import profile_intervals
from symdiff_jax.results.result import Rival
from symdiff_jax.search.budget import Budget
from symdiff_jax.search.entries import Entry
from symdiff_jax.search.pieces import Piece
from symdiff_jax.search.scoring import Scorer, pinned_score
from symdiff_jax.statistics.gross_errors import find_misses
from symdiff_jax.statistics.likelihood import Likelihood
from symdiff_jax.statistics.poles import has_arc, has_hidden_pole, has_pole_near
from symdiff_jax.support.compiled import clock
from symdiff_jax.support.errors import InputError

_BEYOND_DOUBT = 1e-10  # A formula that leaves this little unexplained has the poles that it has.


class Finalist(NamedTuple):
    """`nats` is its score, under the whole model of the experiment."""

    entry: Entry
    estimate: Estimate
    nats: float
    law: str


class Selection:
    """Entries, refitted on a `sample` of rows under the noise model of the best.

    Time is kept until the `deadline` by comparing fewer of them.
    """

    def __init__(
        self,
        measured: Measurements,
        sample: np.ndarray,
        entries: Sequence[Entry],
        budget: Budget,
        deadline: float,
    ) -> None:
        self.measured, self.budget, self.deadline = measured, budget, deadline
        self.problem = problem = measured.problem.take(sample)
        self.settings, self.finalist = problem.settings, functools.cache(self._finalist)
        entries = sorted(entries, key=lambda entry: entry.nats)
        if not (best := next((entry for entry in entries if not _hides_pole(entry)), None)):
            raise self._failure()
        outliers, noise, codes = (
            best.likelihood.outliers,
            best.likelihood.noise,
            measured.grouping[1],
        )
        if measured.design.group:
            x, y, *_ = problem.data
            outliers = (
                () if noise.counts else sparing_groups(find_misses(x, y, y).gross, codes[sample])
            )
        elif len(sample) > len(best.likelihood.whole.y):
            outliers = best.gross_errors(problem.data)
        self.presenter, self.entries = Presenter(measured, sample, noise, outliers), entries
        self.is_scattered, searched = best.is_scattered, [e for e in entries if e.spelled]
        if searched and not measured.design.group:
            # The smallest is the last resort, if all others fail on the whole table.
            likelihood = problem.likelihood(noise, outliers)
            sure = [next((e for e in searched if not _hides_pole(e)), searched[0])]
            sure.append(min(searched, key=lambda entry: entry.size))
            others = [entry for entry in searched if entry not in sure]
            refits = self._refitted(sure, likelihood, math.inf)
            refits += self._refitted(others, likelihood, (clock() + deadline) / 2)
            # Named laws keep their scores, which stand on the search's own rows.
            shift = min((e.nats for e in refits), default=0.0) - sure[0].nats
            shift *= len(sample) > len(best.likelihood.whole.y)
            named = [copy.replace(e, nats=e.nats + shift) for e in entries if not e.spelled]
            # Fits under other noise models have now met, and copies would crowd out the rivals.
            distinct = {(round(e.nats, 1), _form(e)): e for e in reversed(refits)}
            self.entries = sorted([*named, *distinct.values()], key=lambda entry: entry.nats)

    def choose(self) -> tuple[Finalist, list[Rival], list[Rival]]:
        """The form with the most posterior probability, its rivals, and the user's candidates."""
        for ranked in self._batches():
            while ranked:
                best = ranked[0]
                if (whole := self.presenter.on_all_rows(best.estimate)) and (
                    formula := self._presented(best := best._replace(estimate=whole))
                ):
                    self._check_groups(whole)
                    formula = copy.replace(formula, profiles=profile_intervals(whole, formula))
                    return best, *self._rivals(formula, ranked)
                del ranked[0]
        raise self._failure()

    def front(self, best: Finalist, chosen: Formula) -> tuple[Formula, ...]:
        """By size: the choice, and smaller and larger formulas that no smaller one beats."""
        steps, others = list[Entry](), list[Formula]()
        for entry in sorted(self.entries, key=lambda entry: (entry.size, entry.loss)):
            if entry.spelled and (
                not steps or entry.unexplained < self.settings.front_step * steps[-1].unexplained
            ):
                steps.append(entry)
        size = best.entry.size if best.entry.spelled else math.inf
        for entry in steps[:: -(-len(steps) // self.settings.front_size) or 1]:
            closer = (
                entry.unexplained < self.settings.front_step * best.entry.unexplained
                and not best.entry.is_exact
            )
            is_wanted = closer or entry.size < size
            if entry is best.entry or clock() > self.deadline or not is_wanted:
                continue
            if (found := self.finalist(entry)) and (formula := self._presented(found)):
                smaller = formula.size < chosen.size and formula.r2 < chosen.r2
                others += [formula] * (smaller or (closer and formula.size > chosen.size))
        if not others:  # A size needs SymPy, which takes longer to load than a curve takes to fit.
            return (chosen,)
        front: list[Formula] = []
        for formula in sorted([chosen, *others], key=lambda formula: (formula.size, -formula.r2)):
            if formula is chosen or not front or formula.r2 > front[-1].r2:
                front.append(formula)
        return tuple(front)

    def _batches(self) -> Iterator[list[Finalist]]:
        """Distinct forms by score, in batches of those that the whole model could reorder."""
        settings, ranked = self.settings, list[Finalist]()
        compared = [e for e in self.entries if e.problem.template in self.measured.compared]
        ranked += filter(None, map(self.finalist, compared))
        # A smooth misfit favours plainer formulas, however far behind they are without it.
        waiting, smallest = [e for e in self.entries if e not in compared], math.inf
        first: Finalist | None = None
        for entry in list(waiting):
            is_plainer = first and first.estimate.misfit.gain and entry.size < smallest + 6
            is_near = not first or entry.nats < first.entry.nats + settings.finalist_nats
            is_late = first and clock() > self.deadline
            if (is_plainer or (is_near and len(ranked) < settings.finalists)) and not is_late:
                waiting.remove(entry)
                if found := self.finalist(entry):
                    ranked.append(found)
                    first, smallest = first or found, min(smallest, entry.size)
        yield self._distinct(ranked)
        yield from ([found] for entry in waiting if (found := self.finalist(entry)))

    def _distinct(self, finalists: list[Finalist]) -> list[Finalist]:
        """Equivalent spellings count once, in a named law's own form where that is no larger."""
        finalists = sorted(finalists, key=lambda finalist: finalist.nats)
        if self.measured.design.group:
            finalists[: self.settings.regauged] = map(
                self._best_spelling, finalists[: self.settings.regauged]
            )
            finalists.sort(key=lambda finalist: finalist.nats)
        data = self.presenter.groups.likelihood.data
        x, span = data.x[:, :48], np.ptp(data.x, axis=1)[:, None]
        probes, kept = np.hstack([x, x + span / 4]), list[tuple[Finalist, np.ndarray]]()
        for finalist in finalists:
            members, likelihood = finalist.estimate.members, finalist.estimate.groups.likelihood
            values = np.concatenate([m.values(probes) for m in (members[0], members[-1])])
            if not kept:
                variance = likelihood.variance(
                    likelihood.data.weigh(finalist.estimate.values())[0], 0
                )
                slack = self.settings.alike * variance**0.5 / np.median(likelihood.data.weights)
            tolerance = np.nan_to_num(slack * data.noise.spread(values)) + 1e-9 * np.abs(values)
            for k, (other, seen) in enumerate(kept):
                is_alike = (np.abs(values - seen) <= tolerance) | ~np.isfinite(values + seen)
                if is_alike.all() or _is_refit(finalist.entry, other.entry):
                    if _reads_better(finalist, other):
                        kept[k] = finalist._replace(nats=other.nats), seen
                    break
            else:
                kept.append((finalist, values))
        return [finalist for finalist, _ in kept]

    def _rivals(self, chosen: Formula, ranked: list[Finalist]) -> tuple[list[Rival], list[Rival]]:
        settings, least = self.settings, ranked[0].nats if ranked[0].nats < math.inf else 0.0

        def odds(finalist: Finalist) -> float:
            return math.exp(min(least - finalist.nats, 0) / settings.posterior_temperature)

        # Each constant, in each variable, may be making up for a term that the noise hides.
        rows, room = len(self.presenter.rows), len(chosen.names) * len(chosen.columns)
        hidden = settings.untried_odds * room * math.sqrt(max(1 - chosen.r2, 0) / rows)
        untried = min(hidden, settings.most_untried) * bool(ranked[0].entry.sums)
        rivals, total = [Rival(chosen, 1.0, 0.0)], (1 + sum(map(odds, ranked[1:]))) * (1 + untried)
        for finalist in ranked[1 : settings.most_rivals]:
            is_likely = odds(finalist) / total >= settings.least_probability
            if is_likely and (formula := self._presented(finalist)):
                rivals.append(Rival(formula, odds(finalist), finalist.nats - least))
        entries = (e for e in self.entries if e.problem.template in self.measured.compared)
        compared = [
            Rival(formula, odds(found), max(found.nats - least, 0.0))
            for entry in entries
            if (found := self.finalist(entry)) and (formula := self._presented(found))
        ]
        compared.sort(key=lambda rival: rival.nats)
        rivals, compared = (
            [rival._replace(probability=rival.probability / total) for rival in each]
            for each in (rivals, compared)
        )
        return rivals, compared

    def _finalist(self, entry: Entry) -> Finalist | None:
        if _hides_pole(entry):
            return None
        with contextlib.suppress(ArithmeticError):
            return self._estimated(entry, self.measured.in_users_units(entry.spelled))
        return None

    def _estimated(self, entry: Entry, parts: list[Sum]) -> Finalist | None:
        law, template = entry.problem.template.law, self.measured.template
        if law:
            template = self.measured.variables.in_columns(entry.problem.template)
        form, is_searched = self.presenter.form(template, parts, entry.own), bool(entry.sums)
        if not (
            found := self.presenter.estimate(form, is_searched, self.is_scattered, entry.is_pinned)
        ):
            return None
        return Finalist(entry, found, found.nats + entry.prior + self._unlikely(entry, found), law)

    def _unlikely(self, entry: Entry, found: Estimate) -> float:
        """The part of the prior that depends on where fitted constants put a formula's features."""
        settings, x = self.settings, entry.likelihood.data.x
        nats = settings.pole_nats * has_pole_nearby(entry) * (not found.gains or found.free > 1)
        nats += settings.arc_nats * any(has_arc(part, x) for part in entry.sums) * (not found.gains)
        if entry.spelled and entry.problem.laws and not entry.spelled[0][-1].is_constant:
            nats += settings.unnamed_nats / len(self.measured.columns) ** 2
        return nats

    def _best_spelling(self, finalist: Finalist) -> Finalist:
        """The one in which the groups share the most."""
        entry = finalist.entry
        if len(entry.spelled) != 1 or finalist.estimate.own.sum() < 2:
            return finalist
        (part,), best = self.measured.in_users_units(entry.spelled), finalist
        for _ in range(2):
            others = itertools.islice(regauged(part), 12)
            trials = [
                (f, p)
                for p in others
                if clock() < self.deadline and (f := self._estimated(entry, [p]))
            ]
            found, spelling = min(trials, key=lambda trial: trial[0].nats, default=(best, part))
            if found.estimate.free >= best.estimate.free or found.nats > best.nats:
                break
            best, part = found, spelling
        return best

    def _check_groups(self, found: Estimate) -> None:
        sizes, own = found.groups.sizes, int(found.own.sum())
        if own > sizes.min():
            raise InputError(
                f"the group {self.measured.grouping[0][sizes.argmin()]!r} has {sizes.min()} of the "
                f"{own} rows that its own constants need: leave it out, or share more constants"
            )

    def _refitted(
        self, entries: list[Entry], likelihood: Likelihood, deadline: float
    ) -> list[Entry]:
        pinned = [
            pinned_score(self.problem, e.spelled[0], likelihood, e.lineage)
            for e in entries
            if e.is_pinned
        ]
        if not (candidates := [e.under(likelihood, True) for e in entries if not e.is_pinned]):
            return pinned
        scorer = Scorer(self.problem)
        batch = Batch([scorer.job(c)._replace(tolerance=1e-7) for c in candidates], scorer.menu)
        self.budget.crew.start(batch, deadline)()
        refits = scorer.entries(candidates, batch)
        return [*pinned, *(copy.replace(e, lineage=e.lineage[:-1]) for e in refits)]

    def _presented(self, finalist: Finalist) -> Formula | None:
        formula = self.presenter.formula(finalist.estimate, finalist.law, bool(finalist.entry.sums))
        most = self.problem.limits.max_size
        return formula if formula and (most == math.inf or formula.size <= most) else None

    def _failure(self) -> InputError:
        within = " within operators and max_size" * self.problem.limits.bind
        if self.measured.shape:
            return InputError(f"no formula{within} was found that keeps to the shape and the range")
        return InputError(f"no formula that is finite on every row was found{within}")


def _form(entry: Entry) -> tuple[object, ...]:
    return tuple(Piece.of(part).identity(entry.problem.num_variables) for part in entry.spelled)


def _is_refit(entry: Entry, other: Entry) -> bool:
    """Whether they are one form, with exact coefficients in only one of them."""
    return entry.is_pinned != other.is_pinned and _form(entry) == _form(other)


def _reads_better(spelling: Finalist, other: Finalist) -> bool:
    """A law's own, but for a bare power: the search's allows for doubt in the exponent."""
    named, unnamed = (spelling, other) if other.estimate.free > 1 else (other, spelling)
    return bool(named.law and not unnamed.law) and spelling.estimate.free <= other.estimate.free


def has_pole_nearby(entry: Entry) -> bool:
    """The user's own templates are not looked into."""
    return any(has_pole_near(part, entry.likelihood.data.x) for part in entry.sums)


def _hides_pole(entry: Entry) -> bool:
    is_sure = entry.likelihood.rows > 4 * len(entry.predictor.places)
    if entry.unexplained < _BEYOND_DOUBT and is_sure:
        return False
    x, y, *_ = entry.likelihood.data.take(slice(entry.problem.settings.search_rows))
    searched = [part for part in entry.sums if not (len(part) == 1 and part[0].is_constant)]
    return any(has_hidden_pole(part, entry.predictor.values, x, y) for part in searched)
