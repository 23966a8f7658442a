"""Batches, made ahead of the steps that train on them."""

import collections
import contextlib
import dataclasses
import signal
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from joblib.externals import loky

from symdiff_jax.data.datasets import Dataset
from symdiff_jax.generative.model import Model

_IDLE_SECONDS = 120  # After these, the workers of a killed run leave too.


@dataclasses.dataclass(frozen=True)
class Feeder:
    """Makes this host's share of batches.

    Attributes:
        model: Says what a batch holds. It needs no weights.
        share: This host's places in each batch.
        stack: Batches in a dispatch.
    """

    model: Model
    dataset: Dataset
    share: range
    stack: int

    def batches(self, steps: range) -> Any:
        """Arrays of (stack, problems, ...). Too few steps are repeated, which keeps the shape."""
        firsts = (step * self.model.config.batch_size + self.share.start for step in steps)
        made = [self.model.batch(self.dataset.training(at, len(self.share))) for at in firsts]
        return jax.tree.map(lambda *arrays: np.stack(arrays), *(made * self.stack)[: self.stack])

    @contextlib.contextmanager
    def ahead(self, dispatches: Iterable[range], workers: int) -> Iterator[Iterator[Any]]:
        """Each dispatch's steps with its batches, from worker processes or else from one thread."""
        pool: Any = ThreadPoolExecutor(1)
        if workers:
            pool = loky.ProcessPoolExecutor(
                workers, timeout=_IDLE_SECONDS, initializer=_start_worker, initargs=(self,)
            )

        def stream() -> Iterator[tuple[range, Any]]:
            queue = collections.deque[Any]()
            for steps in dispatches:
                queue.append((steps, pool.submit(_work if workers else self.batches, steps)))
                if len(queue) > workers + 1:
                    steps, future = queue.popleft()
                    yield steps, future.result()
            yield from ((steps, future.result()) for steps, future in queue)

        with pool:
            yield stream()


_feeder: Feeder  # In a worker process, which gets it once and not with every task.


def _start_worker(feeder: Feeder) -> None:
    global _feeder
    _feeder = feeder
    for number in (signal.SIGINT, signal.SIGTERM):  # The trainer still needs batches to stop well.
        signal.signal(number, signal.SIG_IGN)


def _work(steps: range) -> Any:
    return _feeder.batches(steps)
