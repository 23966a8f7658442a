"""Real experiments: is an answer as good as the accepted model, inside the data and beyond?"""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from symdiff_jax.benchmarking.methods import with_group_columns
from symdiff_jax.benchmarking.suites import Case, named_rng, values_of
from symdiff_jax.formulas.evaluator import evaluate
from symdiff_jax.formulas.template import parse_template
from symdiff_jax.problems.design import Design
from symdiff_jax.results.exports import count_nodes
from symdiff_jax.results.result import Result

_ALLOWED = {"inside": 1.25, "beyond": 1.5}  # Times the accepted model's error.


def experiments(folder: Path, _: float, seed: int) -> Iterator[Case]:
    """Two cases for each table. A method is told of groups and of counts, and nothing else."""
    for record in json.loads((folder / "experiments" / "experiments.json").read_text()):
        frame = pd.read_csv(folder / "experiments" / "tables" / f"{record['name']}.csv")
        x, y = frame[record["features"]].to_numpy(float), frame[record["target"]].to_numpy(float)
        group, trials, rng = record["group"], record["trials"], named_rng(seed, record["name"])
        labels = frame[group].to_numpy(str) if group else np.full(len(y), "")
        design = Design(group or "", labels if group else None)
        if trials:
            design = design._replace(trials_name=trials, trials=frame[trials].to_numpy(float))
        inside, axis = np.zeros(len(y), bool), frame[record["axis"]].to_numpy(float)
        for rows in (np.flatnonzero(labels == label) for label in np.unique(labels)):
            inside[rng.permutation(rows)[: round(len(rows) / 4)]] = True
        told = {"noise": record["noise"]} if record["noise"] in ("poisson", "binomial") else {}
        for split, held in {"inside": inside, "beyond": axis > np.quantile(axis, 0.75)}.items():
            train, test = ~held, held & np.isin(labels, labels[~held])
            yield Case(
                *(
                    f"{record['name']} {split}",
                    record["features"],
                    x[train],
                    y[train],
                    x[test],
                    y[test],
                ),
                design=design.take(train),
                test_design=design.take(test),
                told=told,
                judge=functools.partial(_judge, record, split),
            )


def _judge(
    record: dict[str, Any], split: str, case: Case, expression: Any, result: Result | None
) -> dict[str, Any]:
    trials, verdict = case.test_design.trials, dict[str, Any](nodes=count_nodes(expression))
    y = case.test_y if trials is None else case.test_y / trials
    if result:
        predicted, (low, high) = result.predict(case.test_points), result.interval(case.test_points)
        verdict[f"coverage_{split}"] = float(np.mean((low <= y + 1e-12) & (y - 1e-12 <= high)))
    else:
        predicted = values_of(expression, *with_group_columns(case, tested=True))
    own, accepted = (
        np.sqrt(np.mean(_errors(record["noise"], y, values, trials) ** 2))
        for values in (predicted, _accepted(record, case))
    )
    ratio = float(np.nan_to_num(own / accepted, nan=1e9, posinf=1e9))
    return verdict | {split: ratio <= _ALLOWED[split], "ratio": ratio}


def _accepted(record: dict[str, Any], case: Case) -> np.ndarray:
    """The accepted model's predictions, once SciPy has refitted it to the training rows."""
    template, labels = parse_template(record["formula"], case.features), case.design.labels
    groups = [None] if labels is None else np.unique(labels).tolist()
    keys = [
        (n, g) for n in template.names for g in (groups if n in record["per_group"] else [None])
    ]

    def predict(vector: np.ndarray, x: np.ndarray, design: Design) -> np.ndarray:
        values, found = dict(zip(keys, vector, strict=True)), np.empty(len(x))
        for group in groups:
            rows = np.full(len(x), True) if group is None else design.labels == group
            names = (getattr(number, "name", "") for number in template.numbers)
            numbers = [
                values.get((name, group), values.get((name, None), number))
                for name, number in zip(names, template.numbers, strict=True)
            ]
            found[rows] = evaluate(template.skeleton, np.array(numbers), x[rows].T)
        return found

    def errors(vector: np.ndarray) -> np.ndarray:
        values, trials = predict(vector, case.x, case.design), case.design.trials
        y = case.y if trials is None else case.y / trials
        return np.nan_to_num(_errors(record["noise"], y, values, trials), nan=1e9).clip(-1e9, 1e9)

    start = [record["start"][name] for name, _ in keys]
    fit = optimize.least_squares(errors, start, x_scale="jac", max_nfev=200)
    return predict(fit.x, case.test_x, case.test_design)


@np.errstate(all="ignore")
def _errors(noise: str, y: np.ndarray, values: np.ndarray, trials: np.ndarray | None) -> np.ndarray:
    if noise in ("absolute", "relative"):
        return y - values if noise == "absolute" else np.log(y / values)
    means = values.clip(1e-9, np.inf if trials is None else 1 - 1e-9)
    halves = special.kl_div(y, means)
    if trials is not None:
        halves = trials * (halves + special.kl_div(1 - y, 1 - means))
    return np.sign(y - means) * np.sqrt(2 * halves.clip(0))
