"""One form fitted to several groups of rows, and the evidence for which constants they share.

A constant that differs between groups has a normal prior, as wide as its estimates are spread. With
D those spreads, and H a group's Gram matrix in its own constants, the Laplace approximation gains

    (1 - 1/groups)/2 * sum over groups of log det(I + D*H*D/v)
"""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from symdiff_jax.fitting.batch import Batch, Job
from symdiff_jax.fitting.blocks import descend_blocks
from symdiff_jax.formulas.postfix import to_opcodes
from symdiff_jax.formulas.predictor import Predictor, bounds_of
from symdiff_jax.statistics.likelihood import Likelihood

_OWN_NATS = 2.5  # The prior against a constant's differing, and the cost of its spread.
_TOO_SMALL_NATS = 12.0  # Against a sharing that leaves a group with too few rows of its own.
_ASTRAY = 5.0  # A group whose mean loss is this many times the least may be in a local minimum.
_STARTS, _RACED_TOGETHER = 24, 32


class GroupFit(NamedTuple):
    """A form's parameters in each group.

    Attributes:
        values: (groups, parameters).
        own: Which parameters differ between groups.
        losses: Each group's.
        nats: -log p(data | form, own) - log p(own).
    """

    form: Predictor
    values: np.ndarray
    own: np.ndarray
    losses: np.ndarray
    nats: float

    @property
    def members(self) -> list[Predictor]:
        return [self.form.at(row) for row in self.values]

    @property
    def free(self) -> int:
        return len(self.own) + int(self.own.sum()) * (len(self.values) - 1)


@dataclasses.dataclass(frozen=True, eq=False)
class Groups:
    """A likelihood whose rows fall into groups.

    Attributes:
        codes: The group of each row that it fits, from 0 with no gaps.
        marks: For the parameters that the user has marked, whether they differ between groups.
    """

    likelihood: Likelihood
    codes: np.ndarray
    marks: Mapping[str, bool] = frozendict()

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes)

    @functools.cached_property
    def rows(self) -> list[np.ndarray]:
        return np.split(self._order, self._edges[1:-1])

    def best_fit(self, form: Predictor, thorough: bool = True) -> GroupFit:
        """Climbs from sharing all, and from sharing nothing, to the sharing with the most evidence.

        If not `thorough`, it takes the better of those two.
        """
        marks = [self.marks.get(p.name) for p in form.parameters]
        fewest, most = (np.array([own if m is None else m for m in marks], bool) for own in (0, 1))
        start = np.tile(np.array(form.parameters, float), (len(self.sizes), 1))
        fits = [self.fit(form, start, fewest)]
        if 0 < most.sum() < np.median(self.sizes):
            apart = self.fit(form, start, most)
            fits.append(self._out_of_local_minima(apart) if thorough else apart)
        if thorough:
            seen = dict[bytes, GroupFit]()
            fits = [self._climb(fit, np.flatnonzero(fewest != most), seen) for fit in fits[::-1]]
        return min(fits, key=lambda fit: fit.nats)

    def fit(
        self, form: Predictor, values: np.ndarray, own: np.ndarray, tolerance: float = 1e-5
    ) -> GroupFit:
        """From these values. A shared parameter starts at the median of its own."""
        middle = np.sort(values, axis=0)[len(values) // 2]
        numbers = np.where(own, values, middle) @ form.uses
        numbers += np.where(form.uses.any(axis=0), 0, form.numbers)
        limits = form.owners, own @ form.uses != 0, bounds_of(form.numbers)
        rows = self.likelihood.data, self._order, self._edges
        opcodes = to_opcodes([form.skeleton])[0]
        numbers, losses, grams, order = descend_blocks(opcodes, numbers, *limits, *rows, tolerance)
        slots = np.argsort(order)
        fit = GroupFit(form, numbers[:, form.places], own, losses, math.inf)
        nats = self._nats(fit, grams[:, slots][:, :, slots])
        return fit._replace(nats=nats if nats < math.inf else math.inf)

    def values(self, members: list[Predictor], x: np.ndarray) -> np.ndarray:
        """Each row by its own group's formula."""
        if len(members) == 1:
            return members[0].values(x)
        values = np.empty(x.shape[1])
        for member, rows in zip(members, self.rows, strict=True):
            values[rows] = member.values(x[:, rows])
        return values

    def _nats(self, fit: GroupFit, grams: np.ndarray) -> float:
        (form, values, own, losses, _), likelihood = fit, self.likelihood
        loss = float(losses.sum())
        if not math.isfinite(loss + grams.sum()):
            return math.inf
        variance, count = likelihood.variance(loss, fit.free), len(values)
        stiffness = np.einsum("gk,gkk->k", values**2, grams)
        sizes = np.abs(values).max(axis=0) + 1e-150
        nats = likelihood.nats(loss, fit.free) + likelihood.tuning(
            form, sizes, stiffness / sizes**2
        )
        if own.any():
            spreads = values[:, own].std(axis=0, ddof=min(count - 1, 1)) / math.sqrt(variance)
            inner = grams[:, own][:, :, own] * np.outer(spreads, spreads)
            nats += _log_determinants(inner + np.eye(len(spreads))).mean() * (count - 1) / 2
            width = math.log1p(likelihood.total / variance) / 2  # What `nats` charged for each.
            nats += _OWN_NATS * len(spreads) - (fit.free - len(own)) * width
            nats += _TOO_SMALL_NATS * (len(spreads) > self.sizes.min())
        return float(nats)

    def _climb(self, fit: GroupFit, movable: np.ndarray, seen: dict[bytes, GroupFit]) -> GroupFit:
        while True:
            trials = [fit]
            for own in fit.own ^ (np.arange(len(fit.own)) == movable[:, None]):
                if own.tobytes() not in seen:
                    seen[own.tobytes()] = self.fit(fit.form, fit.values, own)
                    trials.append(seen[own.tobytes()])
            if (best := min(trials, key=lambda trial: trial.nats)) is fit:
                return fit
            fit = best

    def _out_of_local_minima(self, fit: GroupFit) -> GroupFit:
        """Groups that fit far worse than the best start again, from near the others' values."""
        form, values, means = fit.form, fit.values.copy(), fit.losses / self.sizes
        floor = self.likelihood.floor * self.likelihood.total / self.likelihood.rows
        astray = np.flatnonzero(~(means <= _ASTRAY * max(means.min(), floor)))
        if not len(astray) or len(astray) == len(means):
            return fit
        rng, shape = np.random.default_rng(0), (_STARTS, len(fit.own))
        good, exact = np.delete(values, astray, axis=0), ~form.uses.any(axis=0) * form.numbers
        owners = np.where(fit.own @ form.uses != 0, form.owners, -1)
        limits = owners, bounds_of(form.numbers), self.likelihood
        for some in np.array_split(astray, -(-len(astray) // _RACED_TOGETHER)):
            jobs = []
            for g in some:
                factors = rng.lognormal(0, np.linspace(0, 1.2, _STARTS)[:, None], shape)
                starts = rng.choice(good, _STARTS) * np.where(fit.own, factors, 1)
                starts = (starts @ form.uses + exact).clip(*limits[1])
                jobs.append(Job(form.skeleton, starts, *limits, 1e-4, rows=self.rows[g]))
            (batch := Batch(jobs)).work()
            for k, g in enumerate(some):
                if (found := batch.fit(k)).loss < 0.8 * fit.losses[g]:
                    values[g] = found.constants[form.places]
        return self.fit(form, values, fit.own)

    @functools.cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.codes, kind="stable")

    @functools.cached_property
    def _edges(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.sizes))


def _log_determinants(matrices: np.ndarray) -> np.ndarray:
    """Of positive matrices. Rounding must not make one singular, and so seem to cost nothing."""
    sizes = np.sqrt(np.einsum("gkk->gk", matrices))
    scaled = np.nan_to_num(matrices / sizes[:, None] / sizes[..., None], posinf=0, neginf=0)
    return np.log(np.linalg.eigvalsh(scaled).clip(1e-14) * sizes**2).sum(axis=1)
