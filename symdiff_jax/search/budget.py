"""What a search may use."""

import dataclasses
from collections.abc import Callable

from symdiff_jax.search.crew import Crew
from symdiff_jax.support.compiled import clock

_LAST_CANDIDATES, _LAST_SECONDS = 100, 0.2


@dataclasses.dataclass
class Budget:
    """Shared by a search and its sub-searches.

    Attributes:
        candidates: The most that may be fitted.
        deadline: The `clock()` at which to stop.
        spent: How many candidates have been fitted.
        after_round: Called after each round of any of them.
    """

    candidates: float
    deadline: float
    crew: Crew
    spent: int = 0
    after_round: Callable[[], None] = lambda: None

    @property
    def is_over(self) -> bool:
        return self.spent >= self.candidates or clock() > self.deadline

    @property
    def is_nearly_over(self) -> bool:
        """Whether a sub-search should hand back what it has, while that can still be fitted."""
        return (
            self.spent + _LAST_CANDIDATES >= self.candidates
            or clock() + _LAST_SECONDS > self.deadline
        )
