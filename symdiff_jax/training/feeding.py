"""Batches, made ahead of the steps that train on them."""

import collections
import contextlib
import dataclasses
import itertools
import random
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from joblib.externals import loky

from symdiff_jax.generative.model import Model
from symdiff_jax.synthetic.datasets import Dataset

_IDLE_SECONDS = 120  # After these, the workers of a killed run leave too.
_REPLAY_QUEUE = 12  # A longer queue fills the store while the first step compiles.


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
    def ahead(
        self,
        dispatches: Iterable[range],
        workers: int,
        place: Callable[[Any], Any],
        replay: int = 0,
    ) -> Iterator[Iterator[tuple[range, Any]]]:
        """Each dispatch's steps with its batches, from worker processes or else from one thread.

        `place` puts batches on the devices. The last `replay` dispatches stay there, and one of
        them stands in whenever the next is not ready.
        """
        pool: Any = ThreadPoolExecutor(1)
        if workers:
            pool = loky.ProcessPoolExecutor(
                workers, timeout=_IDLE_SECONDS, initializer=_start_worker, initargs=(self,)
            )

        def stream() -> Iterator[tuple[range, Any]]:
            wanted, ordered = itertools.tee(dispatches)
            queue, kept = collections.deque[Any](), collections.deque[Any](maxlen=replay)
            depth = (workers + 2) * (_REPLAY_QUEUE if replay else 1)
            for steps in wanted:
                for later in itertools.islice(ordered, depth - len(queue)):
                    queue.append(pool.submit(_work if workers else self.batches, later))
                if kept and not queue[0].done():
                    yield steps, random.choice(kept)
                else:
                    kept.append(batches := place(queue.popleft().result()))
                    yield steps, batches

        with pool:
            try:
                yield stream()
            finally:
                if workers:
                    pool.shutdown(kill_workers=True)


_feeder: Feeder  # In a worker process, which gets it once and not with every task.


def _start_worker(feeder: Feeder) -> None:
    global _feeder
    _feeder = feeder
    for number in (signal.SIGINT, signal.SIGTERM):  # The trainer still needs batches to stop well.
        signal.signal(number, signal.SIG_IGN)


def _work(steps: range) -> Any:
    return _feeder.batches(steps)
