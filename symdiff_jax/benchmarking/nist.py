"""NIST's non-linear regressions as templates, against their certified values."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from symdiff_jax.problems.options import Options
from symdiff_jax.search.finding import find_law

_MOST_DIGITS = 11.0


class Reference(NamedTuple):
    """`constants` holds, for each name, two published starts, the certified value and its error."""

    template: str
    features: list[str]
    x: np.ndarray
    y: np.ndarray
    constants: dict[str, list[float]]
    rss: float


def read_reference(path: Path) -> Reference:
    head, _, body = path.read_text().rpartition("Data:")
    names, *rows = (line.split() for line in body.strip().splitlines())
    left, right = re.findall(r"\n +(log\[y\]|y) += (.*?)\+ +e\s", head, re.DOTALL)[0]
    table = np.array(rows, float)
    constants = {
        name: list(map(float, row.split())) for name, row in re.findall(r"\n +(b\d) = (.*)", head)
    }
    rss = float(re.findall(r"Residual Sum of Squares: +(\S+)", head)[0])
    y = table[:, 0] if left == "y" else np.log(table[:, 0])
    return Reference(
        right.replace("[", "(").replace("]", ")"), names[1:], table[:, 1:], y, constants, rss
    )


def run_nist(folder: Path, seed: int) -> Iterator[dict[str, Any]]:
    """For each problem: from each published start, then from none."""
    for path in sorted(path for path in (folder / "nist_strd").iterdir() if path.suffix == ".dat"):
        template, features, x, y, constants, rss = read_reference(path)
        for start in (1, 2, None):
            first = start and {name: row[start - 1] for name, row in constants.items()}
            options = Options(template=template, start=first or None, seed=seed, noise="absolute")
            formula = find_law(x, y, features, options=options).formula()
            found = np.array([constant[1:] for constant in formula.constants])
            digits = _digits(
                found, np.array([constants[c.name][2:] for c in formula.constants])
            ).min(axis=0)
            reached = formula.rss <= rss * (1 + 1e-6) + 1e-26 * (y @ y)
            yield {
                "problem": path.stem,
                "start": start or "none",
                "constant_digits": digits[0],
                "error_digits": digits[1],
                "certified_rss": bool(reached),
            }


def _digits(found: np.ndarray, certified: np.ndarray) -> np.ndarray:
    return (-np.log10(np.abs(found / certified - 1).clip(10**-_MOST_DIGITS, 1))).round(1) + 0.0
