"""SymbolicGPT's JSON Lines: `X` (points x variables), `Y`, `Skeleton` and `EQ` in each record."""

import collections
import dataclasses
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from symdiff_jax.formulas.evaluator import evaluate
from symdiff_jax.formulas.infix import to_compact_infix
from symdiff_jax.formulas.parsing import parse_infix
from symdiff_jax.formulas.postfix import MODEL_VARIABLES, Skeleton, is_valid
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import PathLike
from symdiff_jax.synthetic.problems import Problems

_CLIPPED_AT = 5000
_AGREEMENT = 1e-2  # The files round X, Y and the constants.


@dataclasses.dataclass(frozen=True)
class Records:
    """A file's usable problems, and what became of every record.

    Attributes:
        problems: The usable records. Their constants belong to `equations`, not to the skeletons.
        equations: Each problem's `EQ` as a skeleton, which is empty if the record has none.
        skipped: For every record in the file, why it is unusable, or None.
    """

    problems: Problems
    equations: list[Skeleton]
    skipped: list[str | None]

    def report(self, outside_vocabulary: int = 0) -> None:
        reasons = collections.Counter(filter(None, self.skipped))
        reasons += collections.Counter({"outside the model's vocabulary": outside_vocabulary})
        if reasons:
            print(f"skipped {_summary(reasons, len(self.skipped))}", file=sys.stderr)


def read_records(
    path: PathLike, limit: int | None = None, max_variables: int = MODEL_VARIABLES
) -> Records:
    """Reads the first `limit` records of a file, or of a folder of `.json` and `.jsonl` files."""
    usable, skipped = [], list[str | None]()
    for line in _lines(Path(path)):
        if len(skipped) == limit:
            break
        try:
            usable.append(_parse(line, max_variables))
            skipped.append(None)
        except InputError as error:
            skipped.append(str(error))
    if not usable:
        reasons = collections.Counter(filter(None, skipped))
        raise InputError(f"{path} has no usable record: skipped {_summary(reasons, len(skipped))}")
    x, y, skeletons, equations, constants = zip(*usable, strict=True)
    return Records(Problems(x, y, skeletons, constants), list(equations), skipped)


def format_records(problems: Problems) -> Iterator[str]:
    for k, skeleton in enumerate(problems.skeletons):
        (x, y), constants = problems.points(k), problems.constants[k].tolist()
        equation = to_compact_infix(skeleton, constants, len(x))
        shape = to_compact_infix(skeleton, constants, len(x), hide_constants=True)
        yield json.dumps({"X": x.T.tolist(), "Y": y.tolist(), "EQ": equation, "Skeleton": shape})


def _lines(path: Path) -> Iterator[bytes]:
    for file in sorted(path.glob("*.json*")) if path.is_dir() else [path]:
        with file.open("rb") as lines:
            yield from (line for line in lines if line.strip())


def _parse(
    line: bytes, max_variables: int
) -> tuple[np.ndarray, np.ndarray, Skeleton, Skeleton, np.ndarray]:
    try:
        record = json.loads(line)
        x = np.array(record["X"], float, ndmin=1)
        y = np.array(record["Y"], float, ndmin=1)
        x = x.reshape(len(x), -1).T.copy()
        texts = record["Skeleton"], record.get("EQ")
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as error:
        raise InputError("not a JSON record with X, Y and Skeleton") from error
    if y.shape != x.shape[1:] or not len(x):
        raise InputError("X and Y of unusable shapes")
    if len(x) > max_variables:
        raise InputError(f"more than {max_variables} variables")
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise InputError("values that are not finite")
    skeleton = _formula(texts[0], "Skeleton", len(x))[0]
    if texts[1] is None:
        return x, y, skeleton, (), np.empty(0)
    equation, constants = _formula(texts[1], "EQ", len(x))
    with np.errstate(invalid="ignore"):
        close = np.abs(evaluate(equation, constants, x) - y) <= _AGREEMENT * (1 + np.abs(y))
    if np.mean(close) < 0.98 or (~close & (np.abs(y) == _CLIPPED_AT)).any():
        raise InputError("a Y that contradicts EQ")
    return x, y, skeleton, equation, constants


def _formula(text: object, field: str, num_variables: int) -> tuple[Skeleton, np.ndarray]:
    try:
        skeleton, constants = parse_infix(str(text))
    except InputError as error:
        raise InputError(f"an unreadable {field}") from error
    if not is_valid(skeleton, num_variables):
        raise InputError(f"a variable in {field} that X lacks")
    return skeleton, np.array(constants)


def _summary(reasons: collections.Counter[str], total: int) -> str:
    details = "; ".join(f"{count}: {reason}" for reason, count in reasons.most_common())
    return f"{reasons.total()} of {total} records" + (f" ({details})" if details else "")
