"""The parts of a formula that may be wrong while the rest is right, and what each should equal.

A close approximation is often the law, but for one part that has grown into a series.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symdiff_jax.formulas.canonical import length_of
from symdiff_jax.formulas.sites import Site, sites
from symdiff_jax.formulas.terms import Sum, Term, constant, multiply, used_variables, values_of
from symdiff_jax.search.entries import Entry
from symdiff_jax.statistics.noise import Data

_NUDGE = 1e-6


class Part(NamedTuple):
    """Some `terms` of a site, beside its `others`, and without the factors that they share."""

    entry: Entry
    terms: Sum
    site: Site
    others: Sum
    shared: Term

    def rebuild(self, terms: Sum) -> Sum:
        """The whole formula, with these in its place."""
        return self.site.rebuild((*self.others, *multiply(terms, (self.shared,))))

    @property
    def outside(self) -> Sum:
        return self.rebuild((self.shared._replace(factors=()),))

    def target(self) -> Data:
        """What it should equal, by a Newton step for each row. Weights are for relative errors."""
        data = self.entry.likelihood.data
        now, values = values_of(self.terms, data.x), self.entry.predictor.values(data.x)
        nudge = _NUDGE * float(np.median(np.abs(now)))
        nudged = values_of(self.rebuild((*self.terms, constant(nudge, len(data.x)))), data.x)
        slopes = (nudged - values) / nudge
        wanted = now + (data.y - values) / slopes
        weights = np.abs(slopes * wanted) * data.weigh(values)[2]
        return Data.of(data.x, wanted, weights).take(np.flatnonzero(weights < np.inf))


def parts_of(entry: Entry) -> Iterator[Part]:
    """At each site, the terms that are short and large stay outside first, as do short factors."""
    (x, *_), settings = entry.problem.data, entry.problem.settings
    one, shortest = constant(1.0, len(x)), settings.shortest_part
    least, most = settings.outside_lengths

    def doubt(term: Term) -> float:
        size = np.median(np.abs(values_of((term,), x[:, :64])))
        return length_of((term,)) - settings.size_credit * math.log(size + 1e-300)

    for site in sites(entry.spelled[0]):
        ordered = tuple(sorted(site.terms, key=doubt))
        for others, own in ((ordered[:k], ordered[k:]) for k in range(len(ordered))):
            common = [f for f in own[0].factors if all(f in term.factors for term in own)]
            common.sort(key=lambda factor: length_of(factor.argument))
            for shared in (tuple(common[:k]) for k in range(len(common) + 1)):
                terms = tuple(
                    term._replace(factors=tuple(f for f in term.factors if f not in shared))
                    for term in own
                )
                part = Part(entry, terms, site, others, one._replace(factors=shared))
                with contextlib.suppress(ArithmeticError):
                    is_long = length_of(terms) >= shortest and used_variables(terms)
                    if is_long and least <= length_of(part.outside) <= most:
                        yield part
