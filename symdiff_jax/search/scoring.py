"""The score that the search minimises, and the way from candidates to scored entries."""

import copy
import math
from collections.abc import Sequence

import numpy as np

from symdiff_jax.fitting.batch import Batch, Job
from symdiff_jax.fitting.snapping import TO_MENU, Menu
from symdiff_jax.formulas.canonical import sparsest
from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.predictor import FIXED, Predictor
from symdiff_jax.formulas.scaling import in_units
from symdiff_jax.formulas.terms import Sum, from_postfix, to_postfix
from symdiff_jax.problems.problem import Problem
from symdiff_jax.problems.units import Dimensions
from symdiff_jax.problems.variables import is_too_steep
from symdiff_jax.results.restrictions import with_simple_numbers
from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.settings import Settings
from symdiff_jax.statistics.likelihood import Likelihood
from symdiff_jax.statistics.prior import EXPONENTS, FREE, Prior

_PRIOR = Prior()


def score(
    problem: Problem,
    spelled: tuple[Sum, ...],
    own: tuple[float, ...],
    likelihood: Likelihood,
    length: int = 0,
    lineage: tuple[str, ...] = (),
    bar: float = math.inf,
) -> Entry:
    """A fitted formula's entry, whose nats are -log p(data | form) - log p(form).

    With groups, one that scores above `bar` on the problem's own rows gets only a quick look.
    """
    predictor = problem.predictor(spelled, own)
    (loss, tuning), free = likelihood.fine_tuning(predictor), len(predictor.places)
    prior = problem.template.nats + sum(map(_PRIOR.nats, spelled))
    size = prior + problem.settings.parameter_nats * free
    if problem.dimensions and spelled:
        prior -= _unit_credit(problem.dimensions, spelled[0], prior, problem.settings)
    # Even where no row is left over for the noise, the plainest formula must be on offer.
    is_plainest = all(len(part) == 1 and part[0].is_constant for part in spelled)
    nats = likelihood.nats(loss, min(free, likelihood.rows - 1) if is_plainest else free) + tuning
    if any(is_too_steep(part, problem.x_sizes, problem.y_size) for part in spelled):
        nats = loss = math.inf
    if problem.grouped and loss < math.inf:
        nats = problem.groups(likelihood.noise).best_fit(predictor, nats + prior < bar).nats
    if problem.shape and spelled and not is_plainest:  # A refit can mend a slight violation.
        values = predictor.values(problem.shape.points)
        spread = likelihood.variance(loss, free) ** 0.5 * np.median(likelihood.noise.spread(values))
        nats += min((problem.shape.violation(values) / spread) ** 2, 1e6)
    scores = loss, size, prior, nats + prior if nats < math.inf else math.inf
    return Entry(problem, spelled, own, predictor, likelihood, *scores, length, lineage)


def pinned_score(
    problem: Problem, formula: Sum, likelihood: Likelihood, lineage: tuple[str, ...]
) -> Entry:
    """The entry of a formula as it stands, with exact numbers where the user's units show them."""
    entry = score(problem, (formula,), (), likelihood, len(to_postfix(formula)[0]), lineage)
    if problem.dimensions and not problem.dimensions.is_balanced(formula):
        return entry  # A constant that has a unit is not a simple number.
    written = sparsest(in_units(formula, problem.x_sizes, problem.y_size), problem.positive)
    skeleton, numbers = to_postfix(written)
    simple, price = with_simple_numbers(
        Predictor(skeleton, tuple(numbers)), problem.num_variables, bool(problem.dimensions)
    )
    free, spared = len(simple.places), len(entry.predictor.places) - len(simple.places)
    nats = likelihood.nats(entry.loss, free) + entry.prior + price
    if not (spared > 0 and nats < entry.nats < math.inf):
        return entry
    size = entry.size - problem.settings.parameter_nats * spared + price
    return copy.replace(entry, size=size, nats=nats, is_pinned=True)


def _unit_credit(units: Dimensions, formula: Sum, prior: float, settings: Settings) -> float:
    """At most a share of what the terms that earn it cost, so that no other term comes cheap."""
    earning = tuple(term for term in formula if units.coincidences((term,)))
    if 0 < len(earning) < len(formula):
        prior = min(prior, _PRIOR.nats(earning))
    return min(settings.unit_nats * units.coincidences(earning), settings.unit_share * prior)


class Scorer:
    """Fits, simplifies and scores one problem's candidates."""

    def __init__(self, problem: Problem) -> None:
        self.problem, costs, limits = problem, _PRIOR.costs(EXPONENTS), problem.limits
        savings = {e: costs[FREE] - cost for e, cost in costs.items() if e != FREE}
        savings[0.0] = costs[FREE] + math.log(problem.num_variables) / 2
        menu = {
            # With no `**` on offer an exponent has to snap, whatever that costs.
            exponent: saving + 1e6 * ("**" in limits.banned)
            for exponent, saving in savings.items()
            if saving > -problem.settings.rarest_exponent and limits.allow_exponent(exponent)
        }
        self.menu = Menu(np.array(list(menu)), np.array(list(menu.values())))
        self._least = math.inf  # The best score on the problem's own rows.
        self._seen: set[tuple[object, ...]] = set()

    def job(self, candidate: Candidate, bar: float = math.inf, best: float = math.inf) -> Job:
        """`bar` is the most that its data may cost, and `best` the score to beat."""
        pieces, own, likelihood, holds_exponents, *_ = candidate
        layout = self.problem.layout(tuple([piece.skeleton for piece in pieces]))
        starts, owners = layout.starts(own, [piece.starts for piece in pieces]), layout.owners
        if holds_exponents or len(owners) > self.problem.settings.most_numbers:
            owners = owners.copy()
            for hole, piece in zip(layout.holes, pieces, strict=True):
                owners[hole][piece.exact & (layout.rules[hole] == TO_MENU)] = FIXED
        reach = best + self.problem.settings.contender_nats - candidate.length
        limits = likelihood.loss_at(bar), layout.rules, likelihood.loss_at(reach)
        return Job(layout.skeleton, starts, owners, layout.bounds, likelihood, 1e-4, *limits)

    def entries(self, candidates: Sequence[Candidate], batch: Batch) -> list[Entry]:
        """From a finished batch, but for those that repeat an earlier one or break the limits."""
        problem, found = self.problem, []
        for k, (constants, loss), owners in batch.snapped():
            pieces, _, likelihood, _, parent, move = candidate = candidates[k]
            shape = np.count_nonzero(owners != FIXED), np.count_nonzero(constants), candidate.length
            key = likelihood, f"{loss:.4e}", *shape
            if key in self._seen or not math.isfinite(constants.sum()):
                continue
            self._seen.add(key)
            layout = problem.layout(tuple([piece.skeleton for piece in pieces]))
            pairs = zip(constants.tolist(), owners.tolist(), strict=True)
            numbers = [value if owner == FIXED else Parameter(value) for value, owner in pairs]
            try:
                spelled = tuple(
                    sparsest(
                        from_postfix(piece.skeleton, numbers[hole], problem.num_variables),
                        problem.positive,
                    )
                    for piece, hole in zip(pieces, layout.holes, strict=True)
                )
            except ArithmeticError:
                continue
            if not problem.limits.bind or all(map(problem.limits.allow, spelled)):
                own, bar = (
                    tuple(constants[layout.own].tolist()),
                    self._least + problem.settings.group_margin,
                )
                lineage = *(parent.lineage if parent else ()), move
                entry = score(problem, spelled, own, likelihood, candidate.length, lineage, bar)
                self._least = min(self._least, entry.size + likelihood.nats(loss, 0))
                found.append(entry)
        return [entry for entry in found if entry.nats < math.inf]
