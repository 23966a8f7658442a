"""What a search returns, and the JSON file that keeps it. It needs no JAX and no pickle."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from symdiff_jax.compiled import NUM_CORES, thread_map
from symdiff_jax.errors import InputError
from symdiff_jax.expressions.evaluator import count_constants
from symdiff_jax.expressions.postfix import MAX_VARIABLES, is_valid
from symdiff_jax.files import PathLike, replacing
from symdiff_jax.fitting.formula import Formula, Uncertainty, fitted_indices
from symdiff_jax.fitting.levenberg import FIXED

FORMAT_VERSION = 1
_LARGEST_FILE = 20 * 2**20
_LONGEST_SKELETON = 10_000
_BLOCK_ROWS = 16_384


@dataclasses.dataclass(frozen=True)
class Result:
    """The formulas that no smaller one beats.

    Attributes:
        front: From the smallest to the most accurate.
        choice: The index of the one with the shortest description length.
        features: The names of the input columns, in order.
        target: The name of the target.
        outliers: The rows, counted from 0, that were left out as gross errors.
        candidates: How many formulas were fitted.
    """

    front: tuple[Formula, ...]
    choice: int
    features: tuple[str, ...]
    target: str
    outliers: tuple[int, ...] = ()
    candidates: int = 0

    def formula(self, index: int | None = None) -> Formula:
        return self.front[self.choice if index is None else index]

    def inputs(self, formula: Formula, table: np.ndarray) -> np.ndarray:
        """A formula's `x`, from a table as (rows, features)."""
        return table.T[[self.features.index(name) for name in formula.columns]]

    def predict(self, table: np.ndarray, index: int | None = None) -> np.ndarray:
        """A long table goes in blocks that fit the cache, on all cores."""
        formula, starts = self.formula(index), range(0, len(table), _BLOCK_ROWS)
        values = np.empty(len(table))

        def fill(start: int) -> None:
            rows = slice(start, start + _BLOCK_ROWS)
            values[rows] = formula.predict(self.inputs(formula, table[rows]))

        thread_map(fill, starts, min(len(starts), NUM_CORES))
        return values

    def summary(self) -> dict[str, Any]:
        """For `fit --json`."""
        front = [
            {
                "formula": formula.text(),
                "size": formula.size,
                "r2": formula.r2,
                "rss": formula.rss,
                "constants": [constant._asdict() for constant in formula.constants],
            }
            for formula in self.front
        ]
        marked = [row | {"chosen": k == self.choice} for k, row in enumerate(front)]
        rest = {
            "target": self.target,
            "front": marked,
            "outliers": self.outliers,
            "candidates": self.candidates,
        }
        return _plain(front[self.choice] | rest, None)

    def save(self, path: PathLike) -> None:
        record = {"format_version": FORMAT_VERSION, "formula": self.formula().text()}
        with replacing(path) as draft:
            draft.write_text(json.dumps(_plain(record | dataclasses.asdict(self), str)) + "\n")

    @classmethod
    def load(cls, path: PathLike) -> "Result":
        if Path(path).stat().st_size > _LARGEST_FILE:
            raise InputError(f"{path} is too large to be a saved model")
        try:
            record = json.loads(Path(path).read_bytes())
            if record["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was saved by a newer symdiff_jax: upgrade to open it")
            front = tuple(map(_formula, record["front"]))
            features = tuple(map(str, record["features"]))
            choice = range(len(front))[record["choice"]]
            outliers = tuple(map(int, record["outliers"]))
            target, candidates = str(record["target"]), int(record["candidates"])
            result = cls(front, choice, features, target, outliers, candidates)
            for formula in front:
                result.inputs(formula, np.empty((0, len(features))))
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, RecursionError, OverflowError) as error:
            raise InputError(f"{path} is damaged, or is not a saved model") from error
        return result


def _formula(record: dict[str, Any]) -> Formula:
    """Checks all that the compiled evaluator takes on trust."""
    skeleton, names, columns = (
        tuple(map(str, record[key])) for key in ("skeleton", "names", "columns")
    )
    if not (
        len(skeleton) <= _LONGEST_SKELETON
        and len(columns) <= MAX_VARIABLES
        and is_valid(skeleton, len(columns))
    ):
        raise ValueError("invalid skeleton")
    count = count_constants(skeleton, len(columns))
    numbers = np.array(record["numbers"], float).reshape(count)
    owners = np.array(record["owners"], int).reshape(count)
    fitted = fitted_indices(owners)
    if (
        len(fitted) != len(names)
        or not np.isin(owners, [FIXED, *fitted]).all()
        or not np.isfinite(numbers).all()
    ):
        raise ValueError("invalid constants")
    knee, deviation, freedom, root, undetermined = record["uncertainty"]
    root = np.array(root, float).reshape(len(names), -1 if np.size(root) else 0)
    undetermined = np.array(undetermined, bool).reshape(len(names))
    uncertainty = Uncertainty(float(knee), float(deviation), float(freedom), root, undetermined)
    r2, rss = float(record["r2"]), float(record["rss"])
    return Formula(skeleton, numbers, owners, names, columns, uncertainty, r2, rss)


def _plain(value: Any, unbounded: Any) -> Any:
    """Strict JSON has no infinity or NaN. They become null or, if `unbounded` is `str`, strings."""
    if isinstance(value, dict):
        return {key: _plain(item, unbounded) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [
            _plain(item, unbounded)
            for item in (value.tolist() if isinstance(value, np.ndarray) else value)
        ]
    if isinstance(value, float) and not math.isfinite(value):
        return unbounded and unbounded(value)
    return value
