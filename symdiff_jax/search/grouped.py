"""A search for one form that suits several groups of rows.

Formulas are proposed on one group alone, which shows shapes that pooling would blur, and then on
the rows pooled. Either way they are scored on the groups together.
"""

import copy
import math

import numpy as np

from symdiff_jax.problems.measurements import Measurements
from symdiff_jax.problems.problem import GroupedRows, Problem
from symdiff_jax.results.estimation import sparing_groups
from symdiff_jax.statistics.gross_errors import find_misses


def sample_of(measured: Measurements) -> np.ndarray:
    """The rows that finalists are compared on: the first of the table, and enough of each group."""
    codes, settings = measured.grouping[1], measured.problem.settings
    if not measured.design.group:
        return np.arange(min(len(codes), settings.finishing_rows))
    each = max(settings.finishing_rows // (codes.max() + 1), settings.rows_a_group // 2)
    return np.flatnonzero(_ranks_within(codes) < each)


def proposing_problems(measured: Measurements, sample: np.ndarray) -> list[Problem]:
    """Those whose searches are run in turn."""
    problem, settings = measured.problem, measured.problem.settings
    if not measured.design.group:
        return [problem.take(sample[: settings.search_rows])]
    (x, y, *_), codes = problem.data.take(sample), measured.grouping[1][sample]
    gross = () if problem.noises[0].counts else sparing_groups(find_misses(x, y, y).gross, codes)
    sample, codes, y = (np.delete(array, gross) for array in (sample, codes, y))
    sizes, ranks = np.bincount(codes), _ranks_within(codes)
    largest = np.sort(np.argsort(-sizes, kind="stable")[: settings.judging_groups])
    each = max(settings.rows_a_group, settings.search_rows // 2 // len(largest))
    judging = np.isin(codes, largest) & (ranks < each)
    rows = problem.data.take(sample[judging]), largest.searchsorted(codes[judging])
    problem = copy.replace(problem, grouped=GroupedRows(*rows, measured.marks))
    spreads = [math.log(sizes[g]) * y[codes == g].std() ** 0.2 for g in largest]
    alone = sample[codes == largest[np.argmax(spreads)]][: settings.search_rows]
    own = [problem.take(alone)] * (len(alone) >= settings.proposing_rows and len(sizes) > 1)
    return [*own, problem.take(sample[judging])]


def _ranks_within(codes: np.ndarray) -> np.ndarray:
    """How many earlier rows each row's group has."""
    order, ranks = np.argsort(codes, kind="stable"), np.empty_like(codes)
    ranks[order] = np.arange(len(codes)) - codes[order].searchsorted(codes[order])
    return ranks
