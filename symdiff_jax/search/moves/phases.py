"""Adds a wave whose phase depends on several variables, as a travelling wave's does.

A fit cannot find such a phase unless it starts almost there. So millions are tried against the
residuals' signs q. Each is a sum a ± b from two lists, and one matrix product gives every
|sum(q * exp(i*(a ± b)))|.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from symdiff_jax.formulas.scaling import log_slopes
from symdiff_jax.formulas.sites import sites
from symdiff_jax.formulas.terms import Sum, Term, add, call, constant, monomial, scale, values_of
from symdiff_jax.search.dictionary import Dictionary, Product, dictionary_of
from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.search.pursuit import Insertion, can_use_dictionary
from symdiff_jax.search.state import Rounds, State
from symdiff_jax.statistics.periodogram import strongest_waves

type _Phase = tuple[tuple[float, Product], ...]  # A sum of multiples of products.


def phases(state: State) -> Rounds:
    problem, settings, scanned = state.problem, state.settings, list[np.ndarray]()
    is_wanted = 1 < problem.num_variables <= settings.phase_variables
    if not is_wanted or "sin" in problem.limits.banned or not can_use_dictionary(state):
        return
    due, size = state.budget.spent + settings.phases_after, settings.dictionary_sizes[0]
    scan = functools.cache(lambda: _Scan(dictionary_of(problem, size, 0)))
    x = np.ascontiguousarray(problem.data.x[:, : settings.dictionary_rows])

    def strongest(residuals: np.ndarray) -> list[tuple[Sum, Term]]:
        return [
            (phase, carrier)
            for carrier in _carriers(x, residuals)
            for phase in scan().strongest(np.sign(residuals * values_of((carrier,), x)))
        ]

    while True:
        best, children = state.leader, list[Candidate]()
        is_due = state.budget.spent >= due or (not scanned and best.leaves_noise)
        if is_due and not (best.is_exact or state.budget.is_nearly_over):
            residuals = np.nan_to_num(problem.data.y[: x.shape[1]] - best.predictor.values(x))
            signs = np.sign(residuals)
            if all(abs(np.mean(signs * other)) < settings.same_signs for other in scanned):
                scanned.append(signs)
                due = 2 * state.budget.spent
                wait = state.budget.crew.aside(functools.partial(strongest, residuals))
                fast = [(phase, constant(1.0, len(x))) for phase in _fast_phases(best)]
                if not best.leaves_noise:  # Else the search might end before the scan does.
                    yield from state.pause(state.budget.spent + settings.phases_wait)
                found = wait() + fast
                for parent in dict.fromkeys([best, state.leader, *state.archive.front()[-6:]]):
                    for phase, carrier in found:
                        with contextlib.suppress(ArithmeticError):
                            children += _children(parent, phase, carrier)
        yield children


def _fast_phases(best: Entry) -> list[Sum]:
    """Multiples of the product or ratio of two columns, with more cycles than a scan can try."""
    problem, x, waves = best.problem, best.likelihood.data.x, list[tuple[float, Sum]]()
    signs, pairs = np.sign(best.linearisation[0]), [*itertools.permutations(range(len(x)), 2)]
    powers = [((i, 1.0), (j, 1.0)) for i, j in pairs if i < j]
    powers += [((i, 1.0), (j, -1.0)) for i, j in pairs if problem.positive[j]]
    for group in (monomial(1.0, len(x), *each) for each in powers):
        rates, _, surprises = strongest_waves(values_of((group,), x), signs, 2)
        waves += zip(surprises.tolist(), (scale((group,), r) for r in rates.tolist()), strict=True)
    least = math.log(len(powers)) + problem.settings.phase_nats
    return [phase for surprise, phase in sorted(waves, reverse=True)[:2] if surprise > least]


def _carriers(x: np.ndarray, residuals: np.ndarray) -> list[Term]:
    """1, and the variables of both signs that scale the residuals, and so may turn a wave over."""
    slopes = log_slopes(x, residuals) * (x.min(axis=1) < 0)
    steepest = [k for k in np.argsort(-np.abs(slopes))[:2].tolist() if abs(slopes[k]) > 0.25]
    return [constant(1.0, len(x)), *(monomial(1.0, len(x), (k, 1.0)) for k in steepest)]


def _children(parent: Entry, phase: Sum, carrier: Term) -> Iterator[Candidate]:
    """With the wave where it explains most: in any sum, and perhaps times one of its terms."""
    angles, trials = values_of(phase, parent.likelihood.data.x), []
    for site in sites(parent.parts[0]):
        for times in (carrier, *site.terms):
            at = Insertion(parent, 0, site, times)
            gains, steps = at.gains(np.array([np.sin(angles), np.cos(angles)]))
            trials.append((gains.sum(), steps.tolist(), at))
    _, (sine, cosine), at = max(trials, key=lambda trial: trial[0])
    offset = constant(math.atan2(cosine, sine), len(at.x))
    wave = call(math.hypot(sine, cosine), "sin", offset, *phase)
    # Relative noise bars a fit from crossing zero, and may only reflect the missing wave.
    even = parent.even_likelihood
    for child in at.children(wave):
        yield from (child, child._replace(holds_exponents=False), child._replace(likelihood=even))


class _Scan:
    """A long list of phases meets a short one, and two of middling length meet each other."""

    def __init__(self, dictionary: Dictionary) -> None:
        self.dictionary, count, settings = dictionary, len(dictionary.x), dictionary.settings
        few, some, many = settings.phase_atoms
        atoms = range(min(many, len(dictionary.atoms)))
        variables, pairs = dictionary.monomials(1)[1:], dictionary.monomials(2)[1:]
        cycles = np.arange(1, 4 * settings.most_cycles) / 4

        def multiples(products: Sequence[Product]) -> list[_Phase]:
            spans = (np.ptp(dictionary.values(product)) + 1e-100 for product in products)
            rates = ((math.tau * cycles / span).tolist() for span in spans)
            return [((r, p),) for p, each in zip(products, rates, strict=True) for r in each]

        def products(degree: int, most: int) -> list[_Phase]:
            grid = itertools.product(atoms[:most], dictionary.monomials(degree))
            return [((1.0, (*monomial, atom)),) for atom, monomial in grid]

        plain = [*variables, *pairs[count:]][:few]
        singles: list[_Phase] = [((1.0, product),) for product in [(0,), *plain]]
        sums: list[_Phase] = [
            ((1.0, a), (sign, b)) for a, b in itertools.combinations(plain, 2) for sign in (1, -1)
        ]
        lists = [
            (products(3, many)[: settings.most_phases], singles[: 1 + count]),
            ([*products(1, many), *products(2, some), *multiples(plain)], [*singles, *sums]),
            (multiples(variables), multiples(variables)),
        ]
        self.lists = [(a, self._waves(a), b, self._waves(b)) for a, b in lists]

    def strongest(self, signs: np.ndarray) -> Iterator[Sum]:
        """From each pair of lists, the best phase, if chance alone would not give it."""
        for firsts, first_waves, seconds, second_waves in self.lists:
            right = np.vstack([second_waves, second_waves.conj()]) * signs.astype(np.float32)
            strengths = np.abs(first_waves @ right.T)
            i, j = np.unravel_index(strengths.argmax(), strengths.shape)
            if (
                strengths[i, j] ** 2 / len(signs)
                > math.log(strengths.size) + self.dictionary.settings.phase_nats
            ):
                is_minus, j = divmod(j, len(seconds))
                parts = [*firsts[i], *((-c if is_minus else c, p) for c, p in seconds[j])]
                phase = add(*(scale(self.dictionary.formula(p), c) for c, p in parts))
                if varying := tuple(term for term in phase if not term.is_constant):
                    yield varying

    def _waves(self, phases: list[_Phase]) -> np.ndarray:
        """(phases, rows): exp(i*phase). The 32 bits make it several times as fast."""
        atoms = self.dictionary.atoms.astype(np.float32)
        angles = np.zeros((len(phases), atoms.shape[1]), np.float32)
        for parts in itertools.zip_longest(*phases, fillvalue=(0.0, ())):
            rates, products = zip(*parts, strict=True)
            values = np.array(rates, np.float32)[:, None]
            for factors in itertools.zip_longest(*products, fillvalue=0):
                values = values * atoms[list(factors)]
            angles += values
        return np.nan_to_num(np.cos(angles) + 1j * np.sin(angles))
