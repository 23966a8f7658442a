"""The threads of one search, which fit its batches and run the jobs that moves set aside."""

import contextvars
import functools
import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

from symdiff_jax.fitting.batch import Batch
from symdiff_jax.support.compiled import clock


class Crew:
    """Jobs queue for all cores but one, since the main thread has to make the work for the rest.

    While that thread waits for a job, the next in the queue takes its core.

    Attributes:
        is_dismissed: Whether the search has ended, so that a long job may as well.
    """

    def __init__(self, threads: int = 1) -> None:
        self.threads, self.is_dismissed = threads, False
        self._queue = ThreadPoolExecutor(max(threads - 1, 1))
        self._spare = ThreadPoolExecutor(2 * threads)
        self._orders: dict[Callable[[], Any], Future[Any]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.dismiss()
        self._queue.shutdown()
        self._spare.shutdown()

    def dismiss(self) -> None:
        """Drops the jobs that have not started. Batches can still be fitted."""
        self.is_dismissed = True
        self._queue.shutdown(wait=False, cancel_futures=True)

    def aside[T](self, job: Callable[[], T]) -> Callable[[], T]:
        """Orders a job from another thread, if there is one. What it returns gives the result."""
        if self.threads == 1:
            return job
        job = functools.partial(contextvars.copy_context().run, job)
        self._orders[job] = self._queue.submit(job)
        return functools.partial(self._collect, job)

    def start(self, batch: Batch, deadline: float = math.inf) -> Callable[[], int]:
        """Sets the other threads to work on a batch.

        Returns a function that joins them, and gives the number of jobs that the deadline cut off.
        """
        helpers = [self._spare.submit(batch.work) for _ in range(self.threads - 1)]

        def finish() -> int:
            while clock() < deadline and batch.work(1):
                pass
            dropped = batch.cancel()
            for helper in helpers:
                helper.result()
            return dropped

        return finish

    def _collect[T](self, job: Callable[[], T]) -> T:
        if (order := self._orders.pop(job)).cancel():
            return job()
        waiting = (other for other, future in self._orders.items() if future.cancel())
        if not order.done() and (other := next(waiting, None)):
            self._orders[other] = self._spare.submit(other)
        return order.result()
