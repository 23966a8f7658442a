"""The formulas found so far, and which of them to build on."""

import math

import numpy as np

from symdiff_jax.search.scoring import Entry

_CAPACITY = 400
_RIVALS = 6  # A new fit must come near this many of those that are no longer than it.
_MARGIN = 0.1
_TRIVIAL, _BLOATED = 17, 45  # Nats.


class Archive:
    """An entry's rank is the number of others that are no larger and describe the data better."""

    def __init__(self) -> None:
        self.entries = list[Entry]()
        self.best: Entry | None = None
        self._table = np.empty((0, 5))  # Error, nats, complexity, length and uses as a parent.
        self._ranks = np.empty(0)
        self._twins: dict[tuple[float, float], float] = {}
        self._bars: dict[int, float] = {}
        self._least_knee = 0.0

    @property
    def least_nats(self) -> float:
        return self.best.nats if self.best else math.inf

    def additive_only(self) -> "Archive":
        """An archive of the entries with additive noise, which admits no others."""
        archive = Archive()
        archive._least_knee = math.inf
        archive.add(self.entries)
        return archive

    def add(self, entries: list[Entry]) -> None:
        rows = []
        for entry in (entry for entry in entries if entry.noise.data.knee >= self._least_knee):
            # An equal error marks the same function, which is worth keeping only if it got shorter.
            key = entry.noise.data.knee, round(entry.error, 4)
            size = entry.complexity.total
            if size < self._twins.get(key, math.inf) and entry.nats < math.inf:
                self._twins[key] = size - 1e-9
                self.entries.append(entry)
                rows.append((entry.error, entry.nats, size, entry.length, 0))
                if entry.nats < self.least_nats:
                    self.best = entry
        if not rows:
            return
        table = np.concatenate([self._table, rows])
        nats, sizes = np.ascontiguousarray(table[:, 1:3].T)
        ranks = np.count_nonzero((nats < nats[:, None]) & (sizes <= sizes[:, None]), axis=1)
        kept = np.sort(np.argsort(ranks, kind="stable")[:_CAPACITY])
        self.entries = [self.entries[k] for k in kept]
        self._table = table[kept]
        self._ranks = ranks[kept]
        self._bars.clear()

    def bar(self, length: int) -> float:
        """The error that a candidate of this many tokens must beat to be worth a closer look."""
        if length not in self._bars:
            errors = np.sort(self._table[self._table[:, 3] <= length, 0])
            self._bars[length] = math.inf
            if len(errors) > _RIVALS:  # Where noise makes all errors alike, less counts as near.
                spread = errors[_RIVALS] - errors[0]
                self._bars[length] = errors[_RIVALS] + min(_MARGIN, _MARGIN / 5 + 2 * spread)
        return self._bars[length]

    def draw(self, rng: np.random.Generator, count: int) -> list[Entry]:
        """Parents: mostly near the front, small, and not yet much used.

        Large formulas approximate anything, and following them leads away from the law. Trivial
        ones hold no hint of it.
        """
        sizes, uses = self._table[:, 2], self._table[:, 4]
        misfits = 1 + (sizes / _BLOATED) ** 5 + (_TRIVIAL / sizes) ** 4
        weights = (1.0 + self._ranks) ** -1.5 / (1 + uses / 10) / misfits
        picks = rng.choice(len(weights), count, p=weights / weights.sum())
        np.add.at(uses, picks, 1)
        return [self.entries[k] for k in picks]

    def leaders(self) -> list[Entry]:
        """The front of size against description length, and its runners-up."""
        shortest = np.argsort(self._table[:, 1], kind="stable")[:12]
        return [
            self.entries[k] for k in dict.fromkeys([*shortest, *np.flatnonzero(self._ranks < 2)])
        ]
