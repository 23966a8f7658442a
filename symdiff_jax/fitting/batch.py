"""Fits many formulas in one compiled call, which any number of threads can share."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symdiff_jax.fitting.multistart import race
from symdiff_jax.fitting.snapping import Evidence, Menu, snap
from symdiff_jax.formulas.evaluator import count_constants, link
from symdiff_jax.formulas.postfix import Skeleton, to_opcodes
from symdiff_jax.statistics.likelihood import Likelihood
from symdiff_jax.statistics.noise import Data, Noise
from symdiff_jax.support.compiled import is_ready, kernel, take_ticket

NUM_STARTS = 512
_NO_MENU = Menu(np.empty(0), np.empty(0))


class Job(NamedTuple):
    """A formula to fit.

    Attributes:
        starts: (starts, constants). The fit stops at the first exact one.
        owners: For each constant: itself if it is free, an earlier one that it equals, or FIXED.
        bounds: (2, constants), the limits of each.
        tolerance: Polishing ends once a step gains less than this share of the loss.
        bar: A fit is given up if its loss looks like ending above this.
        rules: What each constant may snap to, if any may.
        contending: Above this loss, it is snapped only under the tempered likelihood.
        rows: Those to fit, in place of the likelihood's.
    """

    skeleton: Skeleton
    starts: np.ndarray
    owners: np.ndarray
    bounds: np.ndarray
    likelihood: Likelihood
    tolerance: float = 1e-8
    bar: float = np.inf
    rules: np.ndarray | None = None
    contending: float = np.inf
    rows: np.ndarray | None = None


class Fit(NamedTuple):
    """Constants and their loss, which is infinite if no start was usable."""

    constants: np.ndarray
    loss: float


class _Arrays(NamedTuple):
    """Padded, with a row for each job. Results have two columns: in full, and tempered."""

    opcodes: np.ndarray
    starts: np.ndarray
    rules: np.ndarray
    bounds: np.ndarray
    rows: np.ndarray
    scalars: np.ndarray
    constants: np.ndarray
    owners: np.ndarray
    losses: np.ndarray
    ticket: np.ndarray


class Batch:
    """Jobs whose likelihoods share their rows. `outline_rows` tempers those for a second snap."""

    def __init__(self, jobs: Sequence[Job], menu: Menu = _NO_MENU, outline_rows: int = 0) -> None:
        self.jobs, count, data = jobs, len(jobs), jobs[0].likelihood.whole
        depth, width = np.max([job.starts.shape for job in jobs], axis=0)
        self._arrays = arrays = _Arrays(
            to_opcodes([job.skeleton for job in jobs]),
            np.empty((count, depth, width)),
            np.zeros((count, width), np.int64),
            np.empty((count, 2, width)),
            np.tile(np.arange(len(data.y)), (count, 1)),
            np.array([_scalars(job) for job in jobs], float),
            np.full((count, 2, width), np.nan),
            np.empty((count, 2, width), np.int64),
            np.full((count, 2), np.inf),
            np.zeros(1, np.int64),
        )
        for k, job in enumerate(jobs):
            depth, width = job.starts.shape
            arrays.starts[k, :depth, :width] = job.starts
            arrays.owners[k, 0, :width], arrays.bounds[k, :, :width] = job.owners, job.bounds
            if job.rules is not None:
                arrays.rules[k, :width] = job.rules
            if job.rows is not None:
                arrays.rows[k, : len(job.rows)] = job.rows
            elif outliers := job.likelihood.outliers:
                arrays.rows[k, : -len(outliers)] = np.delete(arrays.rows[k], outliers)
        self._run = functools.partial(_work, arrays, data, menu, outline_rows)

    def work(self, most: int = 2**62) -> bool:
        """Takes up to so many of the waiting jobs, without the GIL. Returns whether any is left."""
        return self._run(most)

    def cancel(self) -> int:
        """Drops the waiting jobs, and returns their number."""
        dropped = max(len(self.jobs) - int(self._arrays.ticket[0]), 0)
        self._arrays.ticket[0] = len(self.jobs)
        return dropped

    def fit(self, k: int) -> Fit:
        """The result of a job that has no rules."""
        constants = self._arrays.constants[k, 0, : len(self.jobs[k].owners)]
        return Fit(constants, float(self._arrays.losses[k, 0]))

    def snapped(self) -> list[tuple[int, Fit, np.ndarray]]:
        """For each result below its bar: the job's index, the fit and its owners."""
        *_, constants, owners, losses, _ = self._arrays
        found = []
        for k, level in np.argwhere(losses < np.inf).tolist():
            at = k, level, slice(len(self.jobs[k].owners))
            found.append((k, Fit(constants[at], float(losses[k, level])), owners[at]))
        return found


def fit_from(
    skeleton: Skeleton,
    starts: np.ndarray,
    data: Data,
    owners: np.ndarray | None = None,
    tolerance: float = 1e-8,
) -> Fit:
    """Fits one valid skeleton. By default every constant is free."""
    count = starts.shape[1]
    owners = np.arange(count) if owners is None else owners
    bounds = np.repeat([[-np.inf], [np.inf]], count, axis=1)
    batch = Batch([Job(skeleton, starts, owners, bounds, Likelihood.of(data), tolerance)])
    batch.work()
    return batch.fit(0)


def fit_lm(skeleton: Skeleton, x: np.ndarray, y: np.ndarray, seed: int = 0) -> Fit:
    """The `lm` fitter: least squares from random starts, set by the skeleton and the seed alone."""
    return fit_from(skeleton, _random_starts(skeleton, len(x), seed), Data.of(x, y))


def is_compiled() -> bool:
    """Whether this machine has run the fitter before."""
    return is_ready(_work)


@functools.lru_cache(maxsize=1024)
def _random_starts(skeleton: Skeleton, num_variables: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, *to_opcodes([skeleton])[0].tolist()])
    starts = rng.uniform(-1, 1, (NUM_STARTS, count_constants(skeleton, num_variables)))
    return starts * rng.choice([1.0, 2.5, 2.5, 2.5, 5.0], (NUM_STARTS, 1))


def _scalars(job: Job) -> tuple[float, ...]:
    likelihood, snaps = job.likelihood, job.rules is not None
    limits = job.tolerance, job.bar, job.contending
    sizes = len(job.starts), len(likelihood.data.y if job.rows is None else job.rows)
    return *sizes, snaps, *limits, *likelihood.noise, likelihood.total, likelihood.floor


@kernel
def _work(arrays: _Arrays, whole: Data, menu: Menu, outline_rows: int, most: int) -> bool:
    for _ in range(most):
        k = take_ticket(arrays.ticket)
        if k >= len(arrays.opcodes):
            return False
        count, kept, snaps, tolerance, bar, contending = arrays.scalars[k][:6]
        family, knee, total, floor = arrays.scalars[k][6:]
        data = Data(whole.x, whole.y, whole.weights, Noise(int(family), knee), whole.projection)
        program, rows = link(arrays.opcodes[k], len(data.x)), arrays.rows[k][: int(kept)]
        width = program.first_constant[-1]
        starts, bounds = np.empty((int(count), width)), np.empty((2, width))
        for j in range(width):
            bounds[0, j], bounds[1, j] = arrays.bounds[k, 0, j], arrays.bounds[k, 1, j]
            for i in range(len(starts)):
                starts[i, j] = arrays.starts[k, i, j]
        owners, rules = arrays.owners[k, 0][:width], arrays.rules[k][:width]
        constants, loss, work = race(program, starts, owners, bounds, data, rows, bar, tolerance)
        size = len(data.projection) or len(rows)
        is_long, last = size > outline_rows > 0, np.nan
        for level in range(1 + is_long):
            if snaps and not (loss < bar or level and last < np.inf):
                break
            if is_long and not level and loss > contending:
                continue
            if snaps:
                evidence = Evidence(total, floor, float(outline_rows if level else size))
                constants, owners, loss = snap(
                    work, constants, owners, rules, bounds, menu, evidence
                )
            if loss != last:
                arrays.losses[k, level] = last = loss
                for j in range(width):
                    arrays.constants[k, level, j], arrays.owners[k, level, j] = (
                        constants[j],
                        owners[j],
                    )
    return True
