"""The formulas found so far, and which of them to build on."""

import math
from collections.abc import Iterable

import numpy as np

from symdiff_jax.search.entries import Entry
from symdiff_jax.settings import Settings


class Archive:
    """An entry's rank is the number of others that are no larger and score better."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.entries = settings, list[Entry]()
        self.best: Entry | None = None
        self._table = np.empty((0, 5))  # The data's nats, the score, size, length and children.
        self._ranks = np.empty(0)
        self._twins: dict[tuple[object, float], float] = {}
        self._bars: dict[int, float] = {}

    @property
    def least_nats(self) -> float:
        return self.best.nats if self.best else math.inf

    def add(self, entries: Iterable[Entry]) -> None:
        rows = []
        for entry in entries:
            # An equal fit marks the same function, which is worth keeping only if it scores better.
            fit = entry.likelihood.nats(entry.loss, 0)
            key = entry.likelihood, round(fit / entry.likelihood.rows, 4)
            if entry.nats < self._twins.get(key, math.inf):
                self._twins[key] = entry.nats - 0.1
                self.entries.append(entry)
                rows.append((fit, entry.nats, entry.size, entry.length, 0))
                if entry.nats < self.least_nats:
                    self.best = entry
        if not rows:
            return
        table = np.concatenate([self._table, rows])
        nats, sizes = np.ascontiguousarray(table[:, 1:3].T)
        ranks = np.count_nonzero((nats < nats[:, None]) & (sizes <= sizes[:, None]), axis=1)
        kept = np.sort(np.argsort(ranks, kind="stable")[: self.settings.capacity])
        self.entries = [self.entries[k] for k in kept]
        self._table, self._ranks = table[kept], ranks[kept]
        self._bars.clear()

    def bar(self, length: int) -> float:
        """The most that the data may cost, for a candidate of so many tokens to be worth a look."""
        if length not in self._bars:
            fits, rivals = (
                np.sort(self._table[self._table[:, 3] <= length, 0]),
                self.settings.rivals,
            )
            self._bars[length] = math.inf
            if (
                self.best and len(fits) > rivals
            ):  # Where noise makes all alike, less counts as near.
                margin = self.settings.margin * self.best.likelihood.rows
                spread = fits[rivals] - fits[0]
                self._bars[length] = fits[rivals] + min(margin, margin / 5 + 2 * spread)
        return self._bars[length]

    def draw(self, rng: np.random.Generator, count: int) -> list[Entry]:
        """Parents: mostly near the front, of middling size, and not yet much used."""
        settings, sizes, uses = self.settings, self._table[:, 2], self._table[:, 4]
        small, large = settings.parent_sizes
        weights = (1.0 + self._ranks) ** -settings.parent_rank_power
        weights /= (1 + uses / settings.parent_uses) * (
            1 + (sizes / large) ** 5 + (small / sizes) ** 4
        )
        picks = rng.choice(len(weights), count, p=weights / weights.sum())
        np.add.at(uses, picks, 1)
        return [self.entries[k] for k in picks]

    def front(self) -> list[Entry]:
        """The entries of rank 0, from the smallest."""
        return sorted(
            (self.entries[k] for k in np.flatnonzero(self._ranks == 0)), key=lambda e: e.size
        )

    def leaders(self) -> list[Entry]:
        """The best entries, and the front with its runners-up, by score."""
        order = np.argsort(self._table[:, 1], kind="stable").tolist()
        chosen = (
            k
            for place, k in enumerate(order)
            if place < self.settings.finalists or self._ranks[k] < 2
        )
        return [self.entries[k] for k in chosen]
