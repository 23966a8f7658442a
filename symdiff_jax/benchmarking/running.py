"""Runs methods over a suite, a JSON line for each problem, and sums the lines up."""

import dataclasses
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symdiff_jax.benchmarking.methods import METHODS
from symdiff_jax.benchmarking.suites import Case, cases
from symdiff_jax.benchmarking.verdicts import judge
from symdiff_jax.errors import InputError
from symdiff_jax.search.options import Options

Record = dict[str, Any]
SETTINGS = ["suite", "noise", "method", "time_limit", "seed"]


def run(
    suite: str,
    folder: Path,
    methods: Sequence[str],
    options: Options,
    noise: float = 0.0,
    shard: tuple[int, int] = (0, 1),
    done: Sequence[Record] = (),
) -> Iterator[Record]:
    """New records for the problems of this shard. Methods take turns, so they share any drift."""
    finished = {tuple(record[key] for key in (*SETTINGS, "problem")) for record in done}
    warm = set()
    first, stride = shard
    for case in itertools.islice(cases(suite, folder, noise, options.seed), first, None, stride):
        for method in methods:
            plain = method != "symdiff" or options.checkpoint == "general"
            label = method if plain else f"{method} ({options.checkpoint})"
            key = suite, noise, label, options.time_limit, options.seed, case.name
            if key in finished:
                continue
            if method not in warm:
                warm.add(method)
                warm_up(method, options)
            setting = dict(zip((*SETTINGS, "problem"), key, strict=True))
            yield setting | attempt(method, case, options)


def read_records(path: Path) -> list[Record]:
    try:
        records = list(map(json.loads, path.read_text().splitlines())) if path.is_file() else []
        if all({*SETTINGS, "problem"} <= set(record) for record in records):
            return records
    except (ValueError, TypeError):
        pass
    raise InputError(f"{path} holds something other than benchmark results")


def summarise(records: Sequence[Record]) -> pd.DataFrame:
    frame = pd.DataFrame(records).reindex(
        columns=[*SETTINGS, "law", "fit", "r2", "nodes", "seconds"]
    )
    frame = frame.astype({"law": float, "fit": float, "r2": float}).fillna({"r2": -1e9})
    summary = frame.groupby(SETTINGS).agg(
        problems=("r2", "size"),
        law=("law", "mean"),
        fit=("fit", "mean"),
        median_r2=("r2", "median"),
        median_nodes=("nodes", "median"),
        mean_seconds=("seconds", "mean"),
    )
    return summary.dropna(axis=1, how="all").round(3)


def attempt(method: str, case: Case, options: Options) -> Record:
    """A crash or an overrun is a miss."""
    miss = {"r2": None} | ({} if case.truth is None else {"law": False, "fit": False})
    try:
        expression, costs = METHODS[method](case, options)
        record = {"formula": str(expression), **costs, **judge(expression, case)}
    except Exception as error:
        return miss | {"error": repr(error)}
    late = costs["seconds"] > 1.1 * (options.time_limit or np.inf) + 0.2
    return record | miss | {"error": "overran"} if late else record


def warm_up(method: str, options: Options) -> None:
    x = np.random.default_rng(0).uniform(1, 2, (64, 2))
    y = np.sin(3 * x[:, 0]) + x[:, 1]
    brief = dataclasses.replace(
        options, time_limit=1 if method == "operon" else None, max_candidates=300
    )
    METHODS[method](Case("warm-up", ["a", "b"], x, y, x, y), brief)
