"""What a search may use, and how it shares the fitting out among threads."""

import contextvars
import dataclasses
import math
from collections.abc import Callable
from concurrent.futures import Executor

from symdiff_jax.fitting.batch import Batch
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
    pool: Executor
    threads: int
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

    def aside[T](self, job: Callable[[], T]) -> Callable[[], T]:
        """Starts a job on another thread, if there is one. What it returns gives the result."""
        if self.threads == 1:
            return job
        return self.pool.submit(contextvars.copy_context().run, job).result

    def start(self, batch: Batch, deadline: float = math.inf) -> Callable[[], int]:
        """Sets the other threads to work on a batch.

        Returns a function that joins them, and gives the number of jobs that the deadline cut off.
        """
        helpers = [self.pool.submit(batch.work) for _ in range(self.threads - 1)]

        def finish() -> int:
            while clock() < deadline and batch.work(1):
                pass
            dropped = batch.cancel()
            for helper in helpers:
                helper.result()
            return dropped

        return finish
