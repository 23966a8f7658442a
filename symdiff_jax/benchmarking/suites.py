"""Reads the suites, in their published formats, into cases. Only the benchmark ever does."""

import csv
import functools
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sympy
import yaml

from symdiff_jax.formulas.exact import exact_text
from symdiff_jax.formulas.infix import to_infix
from symdiff_jax.formulas.postfix import VARIABLES
from symdiff_jax.formulas.template import parse_template
from symdiff_jax.problems.design import PLAIN, Design
from symdiff_jax.results.result import Points, Result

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
    units: Mapping[str, str] = frozendict()

    def truth(self) -> tuple[Any, list[str]]:
        """As a SymPy expression, and its variables."""
        template = parse_template(self.formula, list(self.ranges))
        features = list(VARIABLES[: len(self.ranges)])
        text = to_infix(template.skeleton, template.numbers, features, lambda _, v: exact_text(v))
        return sympy.sympify(text), features

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return np.array([spread.draw(rng, count) for spread in self.ranges.values()]).T


class Case(NamedTuple):
    """Inputs are (rows, features).

    Attributes:
        clean: A known law's value on the training rows.
        design: Groups and trials, of the training rows and of the test rows.
        told: Options that the method is told of, such as that counts are counts.
        judge: Scores an answer, in place of the usual verdicts.
    """

    name: str
    features: list[str]
    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray
    truth: Any = None
    clean: np.ndarray | None = None
    design: Design = PLAIN
    test_design: Design = PLAIN
    told: Mapping[str, Any] = frozendict()
    judge: Callable[[Case, Any, Result | None], dict[str, Any]] | None = None

    @property
    def test_points(self) -> Points:
        return Points(self.test_x, self.test_design.labels, self.test_design.trials)


def cases(suite: str, folder: Path, noise: float, seed: int) -> Iterator[Case]:
    if suite in LAWS:
        return (_sample(law, noise, named_rng(seed, law.name)) for law in LAWS[suite](folder))
    paths = sorted(path for path in (folder / suite).iterdir() if path.name.endswith(".tsv.gz"))
    # The first-principles tables are too small to split, and are judged by their formulas.
    return (_table(path, _TEST_SHARE if suite == "blackbox" else 0, seed) for path in paths)


def values_of(expression: Any, features: list[str], x: np.ndarray) -> np.ndarray:
    """By SymPy and NumPy, and so independently of the evaluator."""
    function = sympy.lambdify([sympy.Symbol(name) for name in features], expression, dummify=True)
    with np.errstate(all="ignore"):
        values = np.broadcast_to(function(*x.T), len(x))
    return np.where(np.isreal(values), values.real, np.nan).astype(float)


def _feynman(folder: Path, with_units: bool = False) -> Iterator[Law]:
    table = pd.read_csv(folder / "feynman" / "units.csv", index_col=0).dropna(how="all")
    bases = {"m": "m", "s": "s", "kg": "kg", "T": "K", "V": "V"}
    units = {
        name: "*".join(f"{unit}^{row[key]:g}" for key, unit in bases.items() if row[key]) or "1"
        for name, row in table.iterrows()
    }
    for name in ("FeynmanEquations.csv", "BonusEquations.csv"):
        for row in csv.DictReader((folder / "feynman" / name).read_text("utf-8-sig").splitlines()):
            used = [f"v{k}" for k in range(1, 11) if row[f"v{k}_name"]]
            ranges = {
                row[f"{v}_name"]: Range(float(row[f"{v}_low"]), float(row[f"{v}_high"]))
                for v in used
            }
            if ranges:
                names = dict(zip(VARIABLES, ranges, strict=False)) | {"target": row["Output"]}
                given = {
                    key: units[name] for key, name in names.items() if with_units and name in units
                }
                yield Law(row["Filename"], row["Formula"], ranges, given)


def _yaml_laws(suite: str, folder: Path) -> Iterator[Law]:
    """FastSRB's format."""
    for name, record in yaml.safe_load((folder / suite / "expressions.yaml").read_text()).items():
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
    """The project's own laws, for tuning."""
    for row in csv.DictReader(Path(__file__).with_name("field_laws.csv").read_text().splitlines()):
        yield Law(row["name"], row["formula"], read_ranges(row["ranges"]))


def read_ranges(text: str) -> dict[str, Range]:
    """`x=a:b` is a uniform range, and `x=a~b` a log-uniform one."""
    ranges = {}
    for name, ends in (item.split("=") for item in text.split()):
        low, high = map(float, ends.replace("~", ":").split(":"))
        ranges[name] = Range(low, high, "log" if "~" in ends else "uni")
    return ranges


LAWS: dict[str, Callable[[Path], Iterator[Law]]] = {
    "feynman": _feynman,
    "feynman_units": functools.partial(_feynman, with_units=True),
    **{
        suite: functools.partial(_yaml_laws, suite)
        for suite in ("fastsrb", "phybench", "classic", "livermore2")
    },
    "fields": _fields,
}


def _sample(law: Law, noise: float, rng: np.random.Generator) -> Case:
    (truth, features), x = law.truth(), law.draw(rng, 64 * _POINTS)
    y = values_of(truth, features, x)
    train, test = np.array_split(np.flatnonzero(np.isfinite(y))[: 2 * _POINTS], 2)
    errors = noise * np.hypot.reduce(y[train] / len(train) ** 0.5) * rng.standard_normal(len(train))
    rows = x[train], y[train] + errors, x[test], y[test]
    return Case(law.name, features, *rows, truth, y[train], told={"units": law.units or None})


def _table(path: Path, test_share: float, seed: int) -> Case:
    frame, name = pd.read_csv(path, sep="\t"), path.name.removesuffix(".tsv.gz")
    y, x = frame.pop("target").to_numpy(float), frame.to_numpy(float)
    test, train = np.split(named_rng(seed, name).permutation(len(y)), [round(test_share * len(y))])
    test = test if len(test) else train
    return Case(name, list(frame.columns), x[train], y[train], x[test], y[test])


def named_rng(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])
