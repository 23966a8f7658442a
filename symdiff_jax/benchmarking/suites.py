"""Reads the suites, in their published formats, into cases. Only the benchmark ever does."""

import csv
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sympy
import yaml

from symdiff_jax.expressions.exact import exact_text
from symdiff_jax.expressions.infix import to_infix
from symdiff_jax.expressions.postfix import VARIABLES
from symdiff_jax.expressions.template import parse_template

_POINTS = 512
_TEST_SHARE = 0.25


class Range(NamedTuple):
    low: float
    high: float
    spacing: str = "uni"  # Or log, or int.
    signs: str = "pos"  # Or neg, or pos_neg.

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        if self.spacing == "log":
            values = np.exp(rng.uniform(np.log(self.low), np.log(self.high), count))
        elif self.spacing == "int":
            values = rng.integers(int(self.low), int(self.high), count, endpoint=True)
        else:
            values = rng.uniform(self.low, self.high, count)
        return values * rng.choice(
            {"pos": [1.0], "neg": [-1.0], "pos_neg": [1.0, -1.0]}[self.signs], count
        )


class Law(NamedTuple):
    name: str
    formula: str
    ranges: dict[str, Range]


class Case(NamedTuple):
    """Inputs are (rows, features). `clean` is a known law's value on the training rows."""

    name: str
    features: list[str]
    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray
    truth: Any = None
    clean: np.ndarray | None = None


def cases(suite: str, folder: Path, noise: float, seed: int) -> Iterator[Case]:
    if suite in _LAWS:
        return (_sample(law, noise, _rng(seed, law.name)) for law in _LAWS[suite](folder))
    paths = sorted(path for path in (folder / suite).iterdir() if path.name.endswith(".tsv.gz"))
    # The first-principles tables are too small to split, and are judged by their formulas.
    return (_table(path, _TEST_SHARE if suite == "blackbox" else 0, seed) for path in paths)


def values_of(expression: Any, features: list[str], x: np.ndarray) -> np.ndarray:
    """By SymPy and NumPy, and so independently of the evaluator."""
    function = sympy.lambdify([sympy.Symbol(name) for name in features], expression, dummify=True)
    with np.errstate(all="ignore"):
        values = np.broadcast_to(function(*x.T), len(x))
    return np.where(np.isreal(values), values.real, np.nan).astype(float)


def _feynman(folder: Path) -> Iterator[Law]:
    for name in ("FeynmanEquations.csv", "BonusEquations.csv"):
        for row in csv.DictReader((folder / "feynman" / name).read_text("utf-8-sig").splitlines()):
            used = [f"v{k}" for k in range(1, 11) if row[f"v{k}_name"]]
            ranges = {
                row[f"{v}_name"]: Range(float(row[f"{v}_low"]), float(row[f"{v}_high"]))
                for v in used
            }
            if ranges:
                yield Law(row["Filename"], row["Formula"], ranges)


def _fastsrb(folder: Path) -> Iterator[Law]:
    for name, record in yaml.safe_load(
        (folder / "fastsrb" / "expressions.yaml").read_text("utf-8")
    ).items():
        inputs = {key: value for key, value in record["vars"].items() if key != "v0"}
        ranges = {
            key: Range(
                float(value["sample_range"][0]),
                float(value["sample_range"][1]),
                *value["sample_type"],
            )
            for key, value in inputs.items()
        }
        yield Law(name, record["prepared"], ranges)


def _fields(_: Path) -> Iterator[Law]:
    """The project's own laws, for tuning. `a:b` is a uniform range and `a~b` a log-uniform one."""
    for row in csv.DictReader(Path(__file__).with_name("field_laws.csv").read_text().splitlines()):
        ranges = {}
        for name, text in (item.split("=") for item in row["ranges"].split()):
            low, high = map(float, text.replace("~", ":").split(":"))
            ranges[name] = Range(low, high, "log" if "~" in text else "uni")
        yield Law(row["name"], row["formula"], ranges)


_LAWS: dict[str, Callable[[Path], Iterator[Law]]] = {
    "feynman": _feynman,
    "fastsrb": _fastsrb,
    "fields": _fields,
}


def _sample(law: Law, noise: float, rng: np.random.Generator) -> Case:
    template = parse_template(law.formula, list(law.ranges))
    features = list(VARIABLES[: len(law.ranges)])
    numbers = [float(entry) for entry in template.entries]
    truth = sympy.sympify(
        to_infix(template.skeleton, numbers, features, lambda _, value: exact_text(value))
    )
    x = np.array([spread.draw(rng, 64 * _POINTS) for spread in law.ranges.values()]).T
    y = values_of(truth, features, x)
    train, test = np.array_split(np.flatnonzero(np.isfinite(y))[: 2 * _POINTS], 2)
    errors = noise * np.sqrt(np.mean(y[train] ** 2)) * rng.standard_normal(len(train))
    return Case(law.name, features, x[train], y[train] + errors, x[test], y[test], truth, y[train])


def _table(path: Path, test_share: float, seed: int) -> Case:
    frame, name = pd.read_csv(path, sep="\t"), path.name.removesuffix(".tsv.gz")
    y, x = frame.pop("target").to_numpy(float), frame.to_numpy(float)
    test, train = np.split(_rng(seed, name).permutation(len(y)), [round(test_share * len(y))])
    test = test if len(test) else train
    return Case(name, list(frame.columns), x[train], y[train], x[test], y[test])


def _rng(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])
