"""What can be asked of a result: derived quantities, errors on new rows, what to measure next."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
lazy from scipy import special

from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.formulas.template import Template, parse_template
from symdiff_jax.problems.units import unit_of_value
from symdiff_jax.results.formula import Formula
from symdiff_jax.results.result import Points, Result
from symdiff_jax.statistics.quality import r_squared
from symdiff_jax.support.errors import InputError, listed

_ONE_SIGMA = 0.6826894921370859
_NODES = 15


def definitions(text: str) -> list[tuple[str, Template]]:
    """Reads `half_life=log(2)/k; ...`, in which `K[treated]` is one group's constant."""
    found = []
    for part in filter(str.strip, text.split(";")):
        name, _, formula = part.rpartition("=") if "[" not in part.split("=")[0] else ("", "", part)
        words = dict[str, str]()

        def spell(match: re.Match[str], words: dict[str, str] = words) -> str:
            return words.setdefault(f"{match[1]}[{match[2].strip()}]", f"_{len(words)}_")

        template = parse_template(re.sub(r"([^\W\d]\w*)\[([^\]]*)\]", spell, formula), [])
        if template.holes:
            raise InputError("a derived quantity cannot have a hole")
        meant = {word: mark for mark, word in words.items()}
        numbers = (
            n.named(meant.get(n.name, n.name), n) if isinstance(n, Parameter) else n
            for n in template.numbers
        )
        found.append((name.strip() or formula.strip(), Template(template.skeleton, tuple(numbers))))
    return found


def derive(formula: Formula, text: str) -> list[dict[str, Any]]:
    """Each quantity's value and standard error, by the delta method from the full covariance.

    One that uses a constant that differs between groups is worked out for each.
    """
    return [*_derived(formula, name, template) for name, template in definitions(text)]


def _derived(formula: Formula, name: str, template: Template) -> Iterator[dict[str, Any]]:
    wanted = [word.removesuffix("]").partition("[")[::2] for word in template.names]
    if unknown := [constant for constant, _ in wanted if constant not in formula.names]:
        raise InputError(f"{unknown[0]} is not among the constants ({listed(formula.names)})")
    is_own = any(constant in formula.own and not label for constant, label in wanted)
    places, shared = [formula.names.index(c) for c, _ in wanted], formula.uncertainty.shared
    for group in formula.groups if is_own else [None]:
        members = [formula.member(label or group) for _, label in wanted]
        constants = [member.constants[k] for member, k in zip(members, places, strict=True)]
        quantity = Predictor(
            template.skeleton, tuple(_valued(template, [c.value for c in constants]))
        )
        value, slopes = quantity.linearised(np.empty((0, 1)))
        effects = dict[
            object, np.ndarray
        ]()  # On the shared columns of the root, and on each group's.
        for member, k, slope in zip(members, places, slopes[:, 0], strict=True):
            row = slope * member.uncertainty.root[member.predictor.places[k]]
            for key, part in (
                (None, row[:shared]),
                (member.uncertainty.root.tobytes(), row[shared:]),
            ):
                effects[key] = effects.get(key, 0.0) + part
        error = float(np.hypot.reduce(np.concatenate([[0.0], *effects.values()])))
        is_open = any(c.std_error == np.inf for c in constants)
        record = {"name": name, "value": float(value[0]), "std_error": np.inf if is_open else error}
        if formula.units:
            record["unit"] = unit_of_value(quantity, [formula.units[c] for c, _ in wanted])
        yield record | ({"group": group} if is_own else {})


def _valued(template: Template, values: list[float]) -> Iterator[float]:
    by_name = dict(zip(template.names, values, strict=True))
    return (n.at(by_name[n.name]) if isinstance(n, Parameter) else n for n in template.numbers)


def held_out(rows: int, share: float, labels: np.ndarray | None, seed: int) -> np.ndarray:
    """Marks this share of the rows at random, and of each group's."""
    order = np.random.default_rng(seed).permutation(rows)
    order = order if labels is None else order[np.argsort(labels[order], kind="stable")]
    held = np.zeros(rows, bool)
    held[order] = np.diff(np.floor(share * np.arange(rows + 1) + 0.5)) > 0
    if labels is not None:  # No group goes whole.
        held &= np.isin(labels, labels[~held])
    if held.all() or not held.any():
        raise InputError(f"{rows} rows are too few to hold out a share of {share:g}")
    return held


def scaled_residuals(result: Result, points: Points, y: np.ndarray) -> np.ndarray:
    """Each divided by the size of the noise there, up to a common factor."""
    predicted, noise = result.predict(points), result.formula().uncertainty.noise
    if points.trials is not None:
        return (y / points.trials - predicted) * np.sqrt(points.trials) / noise.spread(predicted)
    return (y - predicted) / (noise.spread(predicted) if points.sigma is None else points.sigma)


def error_on(result: Result, points: Points, y: np.ndarray) -> dict[str, float]:
    """How the choice does on these rows."""
    predicted, (low, high) = result.predict(points), result.interval(points)
    y = y if points.trials is None else y / points.trials
    return {
        "rows": len(y),
        "rmse": float(np.sqrt(np.mean((y - predicted) ** 2))),
        "r2": r_squared(y, predicted),
        "coverage": float(np.mean((low <= y) & (y <= high))),
    }


def information(result: Result, points: Points) -> np.ndarray:
    """For each row, the nats that measuring it is expected to tell about which rival is right."""
    rivals = result.rivals or ()
    if len(rivals) < 2:
        return np.zeros(len(points.table))
    low, centres, high = np.stack([result.bounds(r.formula, points, _ONE_SIGMA) for r in rivals], 1)
    defined = np.isfinite(low + high)
    spreads = np.where(defined, (high - low) / 2, 1.0).clip(1e-150)
    centres, weights = (
        np.where(defined, centres, 0.0),
        defined * np.c_[[r.probability for r in rivals]],
    )
    weights = weights / (weights.sum(axis=0) + 1e-300)
    gain, (nodes, masses) = np.zeros(len(points.table)), np.polynomial.hermite_e.hermegauss(_NODES)
    with np.errstate(all="ignore"):
        for k in range(len(rivals)):
            y = centres[k] + spreads[k] * nodes[:, None, None]
            logs = -(((y - centres) / spreads) ** 2) / 2 - np.log(spreads)
            surprise = logs[:, k] - special.logsumexp(logs, axis=1, b=weights)
            gain += np.nan_to_num(weights[k] * (masses @ surprise) / masses.sum())
    return gain.clip(0)
