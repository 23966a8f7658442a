"""What a search may use, and how it shares the fitting out among threads."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from symdiff_jax.compiled import clock


@dataclasses.dataclass
class Budget:
    """Shared by a search and its detours.

    Attributes:
        candidates: The most that may be fitted.
        deadline: The `clock()` at which to stop.
        spent: How many candidates have been fitted.
    """

    candidates: float
    deadline: float
    threads: int
    spent: int = 0

    @property
    def is_over(self) -> bool:
        return self.spent >= self.candidates or clock() > self.deadline

    def excuse(self, since: float) -> None:
        """A wait that began then costs at most half of the time that was left."""
        self.deadline = max(self.deadline, clock() + (self.deadline - since) / 2)

    @contextlib.contextmanager
    def spending(self, fit: Callable[[int], None], count: int) -> Iterator[None]:
        """Calls `fit` with 0, 1 and so on, for as many of `count` candidates as it can afford.

        The other threads start at once, and this one joins them when the block ends.
        """
        count = math.ceil(min(self.candidates - self.spent, count))
        queue, done = iter(range(count)), list[int]()

        def work() -> None:
            with np.errstate(all="ignore"):
                for k in queue:
                    # The first round runs whole, so that there is always an answer.
                    if clock() < self.deadline or not self.spent:
                        fit(k)
                        done.append(k)

        with ThreadPoolExecutor(self.threads) as pool:
            helpers = [pool.submit(work) for _ in range(min(self.threads - 1, count))]
            yield
            work()
        for helper in helpers:
            helper.result()
        self.spent += len(done)
