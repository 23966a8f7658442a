"""The one loop, which serves the search and its sub-searches."""

import heapq
import math
from collections.abc import Iterable, Iterator

from symdiff_jax.search.entries import Candidate, Entry
from symdiff_jax.search.state import State
from symdiff_jax.search.stopping import is_done

_MOST_EMPTY_TURNS = 100  # After so many in a row, the moves have run dry.


def search(state: State, seeds: Iterable[Candidate] = ()) -> Iterator[None]:
    """Runs until the budget ends or nothing is left to explain. Yields after each round."""
    schedule = _Schedule(state)
    candidates: list[Candidate] | None = [
        c._replace(move="seeds") for c in seeds if state.is_new(c)
    ]
    while candidates is not None:
        state.submit(candidates)
        if not state.is_late:
            state.settle()
        state.budget.after_round()
        yield
        candidates = schedule.next_round()
        if candidates is None:  # The round that is still being fitted may change that.
            state.settle()
            candidates = schedule.next_round()


class _Schedule:
    """Reactions to each new leader, and between them turns in proportion to the moves' shares."""

    def __init__(self, state: State) -> None:
        self.state, settings = state, state.settings
        self.moves = {
            name: state.moves[name](state) for name in (*settings.shares, *settings.reactions)
        }
        turns = [(0.5 / share, name) for name, share in settings.shares.items()]
        turns += [(-1.0, name) for name in settings.opening if name in settings.shares]
        self.queue = [(due, place, name) for place, (due, name) in enumerate(turns)]
        heapq.heapify(self.queue)
        self.reacted_to: Entry | None = None
        self.turns_since = math.inf

    def next_round(self) -> list[Candidate] | None:
        """None if the search is over."""
        state, candidates = self.state, list[Candidate]()
        for _ in range(_MOST_EMPTY_TURNS):
            if not state.archive.best or state.budget.is_over:
                break
            if self._must_react(state.leader):
                self.reacted_to, self.turns_since = state.leader, 0
                candidates += [*self._turn(name) for name in state.settings.reactions]
            elif is_done(state) or not self.queue:
                break
            else:
                due, place, name = heapq.heappop(self.queue)
                if due > 0:
                    heapq.heappush(self.queue, (due + 1 / state.settings.shares[name], place, name))
                candidates += (new := self._turn(name))
                self.turns_since += bool(new)
            # Small rounds are joined, so that fitting one takes as long as making the next.
            if len(candidates) >= (state.settings.least_round if state.is_late else 1):
                break
        return candidates or None

    def _must_react(self, best: Entry) -> bool:
        """A chain of small gains must not keep the other moves waiting."""
        if best is self.reacted_to:
            return False
        if best.size > self.state.settings.lawful_size and not best.is_exact:
            return self.turns_since >= self.state.settings.turns_between_reactions
        return self.turns_since > 0 or best.is_exact or best.leaves_noise

    def _turn(self, name: str) -> list[Candidate]:
        longest = max(self.state.settings.longest, self.state.leader.length)
        candidates = (c for c in next(self.moves[name], ()) if c.length <= longest)
        return [c._replace(move=name) for c in candidates if self.state.is_new(c)]
