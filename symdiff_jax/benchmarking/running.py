"""Runs methods over a suite, a JSON line for each problem, and sums the lines up."""

import dataclasses
import functools
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symdiff_jax.benchmarking.experiments import experiments
from symdiff_jax.benchmarking.lab import class_sr, groups, lab
from symdiff_jax.benchmarking.methods import Method
from symdiff_jax.benchmarking.suites import Case, cases
from symdiff_jax.benchmarking.verdicts import judge
from symdiff_jax.problems.design import PLAIN, Design
from symdiff_jax.problems.options import Options
from symdiff_jax.support.errors import InputError

Record = dict[str, Any]
SETTINGS = ["suite", "noise", "method", "time_limit", "seed"]
_STUDIES = {study.__name__: study for study in (experiments, lab, class_sr, groups)}
_RATES = "law fit sharing among_five sure right_if_sure inside beyond reconstructs generalises"
_MEANS = [*_RATES.split(), "coverage_inside", "coverage_beyond", "seconds"]
_MEDIANS = ["seconds", "r2", "nodes", "width_inside", "width_beyond"]


def run(
    suite: str,
    folder: Path,
    methods: Mapping[str, Method],
    options: Options,
    noise: float = 0.0,
    shard: tuple[int, int] = (0, 1),
    done: Sequence[Record] = (),
) -> Iterator[Record]:
    """New records for the problems of this shard. Methods take turns, so they share any drift."""
    finished = {tuple(record[key] for key in (*SETTINGS, "problem")) for record in done}
    warm = set()
    first, stride = shard
    for case in itertools.islice(cases_of(suite, folder, noise, options.seed), first, None, stride):
        for label, method in methods.items():
            key = suite, noise, label, options.time_limit, options.seed, case.name
            if key in finished:
                continue
            if (kind := (method, bool(case.design.group))) not in warm:
                warm.add(kind)
                warm_up(method, options, kind[1])
            setting = dict(zip((*SETTINGS, "problem"), key, strict=True))
            yield setting | attempt(method, case, options)


def cases_of(suite: str, folder: Path, noise: float, seed: int) -> Iterator[Case]:
    return _STUDIES.get(suite, functools.partial(cases, suite))(folder, noise, seed)


def read_records(path: Path) -> list[Record]:
    try:
        records = list(map(json.loads, path.read_text().splitlines())) if path.is_file() else []
        if all({*SETTINGS, "problem"} <= set(record) for record in records):
            return records
    except ValueError, TypeError:
        pass
    raise InputError(f"{path} holds something other than benchmark results")


def summarise(records: Sequence[Record]) -> pd.DataFrame:
    """Means and medians by setting. `law_error` is the standard error of that rate."""
    frame = pd.DataFrame(records)
    frame = frame.fillna({"r2": -1e9, "time_limit": "default"})
    means, medians = ([key for key in keys if key in frame] for keys in (_MEANS, _MEDIANS))
    groups = frame.astype(dict.fromkeys([*means, *medians], float)).groupby(SETTINGS)
    parts = [groups.size().rename("problems"), groups[means].mean()]
    parts += [groups["law"].sem().rename("law_error")] if "law" in frame else []
    if "equations" in frame:
        parts.append((groups["laws"].sum() / groups["equations"].sum()).rename("equations_right"))
    summary = pd.concat([*parts, groups[medians].median().add_prefix("median_")], axis=1)
    return summary.rename(columns={"seconds": "mean_seconds"}).dropna(axis=1, how="all").round(3)


def attempt(method: Method, case: Case, options: Options) -> Record:
    """A crash or an overrun is a miss."""
    split = case.name.rpartition(" ")[2]
    miss: Record = {split: False} if split in ("inside", "beyond") else {"r2": None}
    miss |= {"law": False} if case.truth is not None or (case.judge and "r2" in miss) else {}
    miss |= {"fit": False} if case.truth is not None else {}
    try:
        expression, costs, result = method(case, options)
        verdict = case.judge(case, expression, result) if case.judge else judge(expression, case)
    except Exception as error:
        return miss | {"error": repr(error)}
    record = {"formula": str(expression), **costs, **verdict}
    late = costs["seconds"] > 1.1 * (options.time_limit or np.inf) + 0.2
    return record | miss | {"error": "overran"} if late else record


def warm_up(method: Method, options: Options, grouped: bool = False) -> None:
    """On a table that needs the network and every kernel. A peer gets a second."""
    x = np.random.default_rng(0).uniform(1, 2, (64, 2))
    y = np.sin(3 * x[:, 0] ** 2.3) + x[:, 1] + 0.05 * np.cos(np.arange(64) ** 2)
    eager = dataclasses.replace(options.settings, opening=("invert",), invert_after=0)
    brief = dataclasses.replace(options, time_limit=None, max_candidates=500, settings=eager)
    design = Design("group", np.repeat(["a", "b"], 32)) if grouped else PLAIN
    method(Case("warm-up", ["a", "b"], x, y, x, y, design=design), brief)
