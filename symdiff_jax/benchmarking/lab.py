"""Simulated experiments of the size that a lab has: few rows with noise, alone or in groups."""

import csv
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from symdiff_jax.benchmarking.suites import (
    LAWS,
    Case,
    Law,
    Range,
    named_rng,
    read_ranges,
    values_of,
)
from symdiff_jax.benchmarking.verdicts import judge
from symdiff_jax.problems.design import Design
from symdiff_jax.results.result import Points, Result

_ROWS, _SEEN, _NOISE, _TESTED = 40, 0.7, 0.03, 256


def lab(folder: Path, _: float, seed: int) -> Iterator[Case]:
    """Each law of `fields`, on 40 rows from the lower 70% of its first variable."""
    for law in LAWS["fields"](folder):
        rng, (truth, features) = named_rng(seed, law.name), law.truth()
        x = law.draw(rng, 8 * _TESTED)
        x = x[np.isfinite(values_of(truth, features, x))]
        is_seen = x[:, 0] <= np.quantile(x[:, 0], _SEEN)
        train, inside, beyond = (
            x[is_seen][:_ROWS],
            x[is_seen][_ROWS:][:_TESTED],
            x[~is_seen][:_TESTED],
        )
        clean, tested = (values_of(truth, features, rows) for rows in (train, inside))
        verdict = functools.partial(_judge_lab, beyond, deviation := _NOISE * clean.std())
        y = rng.normal(clean, deviation)
        yield Case(law.name, features, train, y, inside, tested, truth, clean, judge=verdict)


def _judge_lab(
    beyond: np.ndarray, deviation: float, case: Case, expression: Any, result: Result | None
) -> dict[str, Any]:
    verdict = judge(expression, case)
    if not result:
        return verdict
    others = (judge(rival.formula.sympy(), case)["law"] for rival in result.rivals[1:5])
    verdict["among_five"] = verdict["law"] or any(others)
    verdict["sure"] = result.rivals[0].probability >= 0.9
    verdict["probability"] = result.rivals[0].probability
    verdict |= {"right_if_sure": verdict["law"]} if verdict["sure"] else {}
    for split, x in {"inside": case.test_x, "beyond": beyond}.items():
        ends = np.nan_to_num(result.interval(Points(x)), nan=np.inf)
        below = special.ndtr((ends - values_of(case.truth, case.features, x)) / deviation)
        verdict[f"coverage_{split}"] = float(np.mean(below[1] - below[0]))
        widths = np.nan_to_num(ends[1] - ends[0], nan=1e300) / (
            2 * special.ndtri(0.975) * deviation
        )
        verdict[f"width_{split}"] = min(float(np.median(widths)), 1e9)
    return verdict


def class_sr(folder: Path, noise: float, seed: int) -> Iterator[Case]:
    """Ten groups of 100 rows, with the constants that the suite marks drawn for each."""
    lines = (folder / "class_sr" / "ClassEquations.csv").read_text("utf-8-sig").splitlines()
    for row in csv.DictReader(lines, delimiter=";"):
        rng, ranges = named_rng(seed, row["Name"]), {"var": dict[str, Range](), "spe": {}}
        for v in (f"v{k}" for k in range(1, 5) if row[f"v{k}_name"]):
            ends = float(row[f"{v}_low"]), float(row[f"{v}_high"])
            ranges[row[f"{v}_type"]][row[f"{v}_name"]] = Range(*ends)
        truth, names = Law("", row["Formula"], ranges["var"] | ranges["spe"]).truth()
        features, own = names[: len(ranges["var"])], names[len(ranges["var"]) :]
        values = Law("", "", ranges["spe"]).draw(rng, 10)
        truths = [truth.subs(dict(zip(own, each, strict=True))) for each in values]
        yield _grouped(Law(row["Name"], "", ranges["var"]), features, truths, 100, noise, rng)


def groups(folder: Path, noise: float, seed: int) -> Iterator[Case]:
    """Laws with named constants, on six groups of twelve rows, with 2% noise by default.

    One or two constants, drawn at random, spread over a factor of two between the groups.
    """
    for row in csv.DictReader(Path(__file__).with_name("group_laws.csv").read_text().splitlines()):
        rng = named_rng(seed, row["formula"])
        ranges = read_ranges(row["ranges"])
        constants = dict(item.split("=") for item in row["constants"].split())
        truth, names = Law(
            "", row["formula"], ranges | dict.fromkeys(constants, Range(0, 1))
        ).truth()
        values = np.tile(np.array([*constants.values()], float), (6, 1))
        own = rng.permutation(len(constants))[: rng.integers(1, min(len(constants), 3))]
        values[:, own] *= rng.permuted(np.tile(np.geomspace(0.7, 1.4, 6), (len(own), 1)), axis=1).T
        features, symbols = names[: len(ranges)], names[len(ranges) :]
        truths = [truth.subs(dict(zip(symbols, each, strict=True))) for each in values]
        law = Law(row["formula"], "", ranges)
        yield _grouped(law, features, truths, 12, noise or 0.02, rng, len(own))


def _grouped(
    law: Law,
    features: list[str],
    truths: list[Any],
    rows: int,
    noise: float,
    rng: np.random.Generator,
    own: int | None = None,
) -> Case:
    parts = []
    for label, truth in enumerate(truths):
        x, tested = law.draw(rng, rows), law.draw(rng, _TESTED)
        clean, wanted = (values_of(truth, features, each) for each in (x, tested))
        y = rng.normal(clean, noise * np.sqrt(np.mean(clean**2)))
        parts.append(Case(str(label), features, x, y, tested, wanted, truth, clean))
    x, y = np.vstack([part.x for part in parts]), np.hstack([part.y for part in parts])
    design = Design("group", np.repeat([part.name for part in parts], rows))
    verdict = functools.partial(_judge_groups, parts, own)
    return Case(law.name, features, x, y, x, y, design=design, judge=verdict)


def _judge_groups(
    parts: list[Case], own: int | None, case: Case, expression: Any, result: Result | None
) -> dict[str, Any]:
    """The sharing is right if as many constants differ as do in the law."""
    if not result:
        return {"law": False}
    formula = result.formula()
    is_law = all(judge(formula.member(part.name).sympy(), part)["law"] for part in parts)
    return {"law": is_law} | (
        {} if own is None else {"sharing": is_law and len(formula.own) == own}
    )
