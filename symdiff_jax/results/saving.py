"""The JSON file that keeps a result. It holds no pickle, and none of the user's rows."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from symdiff_jax.formulas.evaluator import count_constants
from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.postfix import MAX_VARIABLES, is_valid
from symdiff_jax.formulas.predictor import FIXED, Predictor
from symdiff_jax.problems.time_axis import CLOCK, DATE, TimeAxis
from symdiff_jax.results.error_curve import ErrorCurve
from symdiff_jax.results.formula import Formula
from symdiff_jax.results.result import Result, Rival, strict
from symdiff_jax.results.snapshots import Snapshot
from symdiff_jax.results.uncertainty import Uncertainty
from symdiff_jax.statistics.noise import FAMILIES, Noise
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import SAVED_MODEL, PathLike, check_output, replacing

FORMAT_VERSION = 2
_LARGEST_FILE = 100 * 2**20
_LONGEST_SKELETON = 10_000


def save_results(results: Sequence[Result], path: PathLike) -> None:
    """One for each target."""
    first, *others = map(_result_record, results)
    write_record(first | ({"other_targets": others} if others else {}), path)


def load_results(path: PathLike) -> list[Result]:
    with read_record(path) as record:
        if "equations" in record:
            raise InputError(f"{path} holds differential equations: open it with SymbolicDynamics")
        if record["format_version"] == 1:
            record = _from_version_1(record)
        return [_result(each) for each in (record, *record.get("other_targets", ()))]


def write_record(record: dict[str, Any], path: PathLike) -> None:
    text = json.dumps(strict({"format_version": FORMAT_VERSION} | record, str)) + "\n"
    if len(text) > _LARGEST_FILE:
        raise InputError(f"the model is too large to save, at {len(text) / 2**20:.0f} MB")
    check_output(path, SAVED_MODEL)
    with replacing(path) as draft:
        draft.write_text(text)


@contextlib.contextmanager
def read_record(path: PathLike) -> Iterator[dict[str, Any]]:
    """A file's contents. Whatever is amiss in them, within the block too, is reported as damage."""
    if Path(path).stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path} is too large to be a saved model")
    try:
        record = json.loads(Path(path).read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer symdiff_jax: upgrade to open it")
        yield record
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError, OverflowError) as error:
        raise InputError(f"{path} is damaged, or is not a saved model") from error


def _result_record(result: Result) -> dict[str, Any]:
    record: dict[str, Any] = {"formula": result.formula().text()} | vars(result)
    for key in ("rivals", "compared"):
        record[key] = [(formula_record(formula), *rest) for formula, *rest in record[key]]
    return record | {"front": [formula_record(formula) for formula in result.front]}


def _result(record: dict[str, Any]) -> Result:
    front = tuple(map(formula_from, record["front"]))
    rivals, compared = (
        tuple(Rival(formula_from(f), float(p), float(nats)) for f, p, nats in record[key])
        for key in ("rivals", "compared")
    )
    result = Result(
        front,
        range(len(front))[record["choice"]],
        tuple(map(str, record["features"])),
        str(record["target"]),
        tuple(map(int, record["outliers"])),
        int(record["candidates"]),
        int(record["rows"]),
        tuple(map(str, record["remarks"])),
        tuple(map(str, record["file_columns"])),
        {name: _time_axis(*axis) for name, axis in dict(record["time_axes"]).items()},
        rivals,
        compared,
        str(record["group"]),
        str(record["trials"]),
        tuple(Snapshot.read(*each) for each in record["snapshots"]),
    )
    for formula in (*front, *(rival.formula for rival in (*rivals, *compared))):
        result.inputs(formula, np.empty((0, len(result.features))))
    return result


def formula_record(formula: Formula) -> dict[str, Any]:
    predictor, (family, knee) = formula.predictor, formula.uncertainty.noise
    return {
        "skeleton": predictor.skeleton,
        "numbers": predictor.numbers,
        "owners": predictor.owners,
        "names": [parameter.name for parameter in predictor.parameters],
        "bounds": [parameter.bounds for parameter in predictor.parameters],
        "columns": formula.columns,
        "uncertainty": formula.uncertainty._asdict() | {"noise": [FAMILIES[family], knee]},
        "r2": formula.r2,
        "rss": formula.rss,
        "box": formula.box,
        "law": formula.law,
        "units": formula.units,
        "profiles": formula.profiles,
        "own": formula.own,
        "groups": {
            label: [
                member.predictor.numbers,
                member.uncertainty.root,
                member.uncertainty.undetermined,
            ]
            for label, member in formula.groups.items()
        },
    }


def formula_from(record: dict[str, Any]) -> Formula:
    """Checks all that the compiled evaluator takes on trust."""
    skeleton, names, columns = (
        tuple(map(str, record[key])) for key in ("skeleton", "names", "columns")
    )
    is_small = len(skeleton) <= _LONGEST_SKELETON and len(columns) <= MAX_VARIABLES
    if not (is_small and is_valid(skeleton, len(columns))):
        raise ValueError("invalid skeleton")
    count = count_constants(skeleton, len(columns))
    values = np.asarray_chkfinite(record["numbers"], float).reshape(count).tolist()
    owners = np.array(record["owners"], int).reshape(count)
    bounds = map(tuple, np.array(record["bounds"], float).reshape(len(names), 2).tolist())
    places = np.flatnonzero(owners == np.arange(count)).tolist()
    named = dict(zip(places, zip(names, bounds, strict=True), strict=True))
    numbers = (
        value if owner == FIXED else Parameter.named(named[owner][0], value, named[owner][1])
        for value, owner in zip(values, owners.tolist(), strict=True)
    )
    found = record["uncertainty"]
    uncertainty = Uncertainty(
        Noise(FAMILIES.index(found["noise"][0]), float(found["noise"][1])),
        float(found["deviation"]),
        float(found["freedom"]),
        np.array(found["root"], float).reshape(count, -1 if np.size(found["root"]) else 0),
        np.array(found["undetermined"], bool).reshape(len(set(names))),
        None if found["chi_squared"] is None else float(found["chi_squared"]),
        int(found["chi_freedom"]),
        None if found["curve"] is None else _curve(len(columns), *found["curve"]),
        float(found["drift"]),
        int(found["shared"]),
    )
    box = np.array(record["box"], float).reshape(-1 if np.size(record["box"]) else 0, len(columns))
    quality = float(record["r2"]), float(record["rss"])
    predictor, law = Predictor(skeleton, tuple(numbers)), str(record["law"])
    units = {name: str(record["units"][name]) for name in names if record["units"]}
    profiles = {name: (float(a), float(b)) for name, (a, b) in dict(record["profiles"]).items()}
    groups = {
        label: formula_from(
            record
            | {"numbers": own, "groups": {}, "own": ()}
            | {"uncertainty": found | {"root": root, "undetermined": undetermined}}
        )
        for label, (own, root, undetermined) in dict(record["groups"]).items()
    }
    own = tuple(names[names.index(name)] for name in record["own"])
    return Formula(
        predictor, columns, uncertainty, *quality, box, law, units, profiles, groups, own
    )


def _time_axis(kind: str, origin: float, unit: str) -> TimeAxis:
    axis = TimeAxis((DATE, CLOCK)[(DATE, CLOCK).index(kind)], float(origin), unit)
    axis.values(np.zeros(1))
    return axis


def _curve(count: int, power: float, column: int | None, knots: Any, logs: Any) -> ErrorCurve:
    knots, logs = np.array([knots, logs], float).reshape(2, max(len(knots), 1))
    return ErrorCurve(float(power), None if column is None else range(count)[column], knots, logs)


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """It had no bounds, only lognormal uneven noise, and a covariance over the parameters."""
    for formula in record["front"]:
        knee, deviation, freedom, root, undetermined = formula["uncertainty"]
        owners = np.array(formula["owners"], int)
        uses = owners[:, None] == np.flatnonzero(owners == np.arange(len(owners)))
        root = np.array(root, float).reshape(uses.shape[1], -1 if np.size(root) else 0)
        formula["box"], formula["bounds"] = [], [Parameter.bounds] * len(formula["names"])
        formula["uncertainty"] = {
            "noise": ["absolute" if float(knee) == np.inf else "lognormal", knee],
            "deviation": deviation,
            "freedom": freedom,
            "root": uses @ np.nan_to_num(root),
            "undetermined": undetermined,
            "chi_squared": None,
            "chi_freedom": 0,
            "curve": None,
            "drift": 0.0,
            "shared": 0,
        }
        formula |= {"law": "", "units": {}, "profiles": {}, "own": (), "groups": {}}
    empty = dict.fromkeys(["remarks", "file_columns", "time_axes", "rivals", "compared"], ())
    return record | empty | {"rows": 0, "group": "", "trials": "", "snapshots": ()}
