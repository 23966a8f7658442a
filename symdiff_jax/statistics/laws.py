"""Named laws: the part of the prior that knows the standard curves of the sciences."""

import csv
import dataclasses
import functools
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from symdiff_jax.formulas.parameters import Parameter
from symdiff_jax.formulas.postfix import VARIABLES
from symdiff_jax.formulas.template import Template, columns_named, parse_template
from symdiff_jax.support.errors import InputError
from symdiff_jax.support.files import PathLike

type Laws = bool | PathLike | Mapping[str, str] | None

MOST_COLUMNS = 3  # The catalogue is tried on tables with no more inputs.
OWN_NATS = 3.0  # -log p(form) for a formula that the user has named.
_SHARE = 0.5  # The catalogue's share of the prior. The grammar has the rest.
_INPUTS = ("x", "z")
_BASELINES = {  # Each has its text, its weight and its name.
    "constant": ("y0", 0.5, "a baseline"),
    "linear": ("y0 + m1*x", 0.1, "a sloping baseline"),
    "quadratic": ("y0 + m1*x + m2*x^2", 0.03, "a curved baseline"),
}
_POWER_NATS = 3.0  # For each further column, whose power multiplies a law.


class Law(NamedTuple):
    """A curve in x, or in x and z. A `weight` of None marks one of the user's own."""

    name: str
    formula: str
    weight: float | None = None
    positive: tuple[str, ...] = ()
    fractions: tuple[str, ...] = ()
    is_probability: bool = False


def chosen_laws(laws: Laws) -> tuple[Law, ...]:
    """The catalogue, none of it, or the catalogue with those of a CSV file or of a mapping."""
    if not laws or laws in ("none", "off", "false"):
        return ()
    if isinstance(laws, Mapping):
        return *(Law(str(name), str(text)) for name, text in laws.items()), *_catalogue()
    if laws is True or laws in ("standard", "on", "true"):
        return _catalogue()
    return *(law._replace(weight=None) for law in _read(Path(laws))), *_catalogue()


def templates_of(
    laws: Sequence[Law],
    names: Sequence[str],
    sources: Sequence[int],
    positive: Sequence[bool],
    probabilities: bool,
) -> Iterator[Template]:
    """Each law in each choice of variables, with its prior.

    Args:
        laws: From `chosen_laws`.
        names: The table's columns.
        sources: The column that each variable is, perhaps with another origin.
        positive: Which variables can be raised to any power.
        probabilities: Whether the target is one, which rules out most curves.
    """
    laws = [law for law in laws if law.weight is None or law.is_probability >= probabilities]
    laws = [law for law in laws if law.weight is None or len(names) <= MOST_COLUMNS]
    total = sum(law.weight or 0 for law in laws if _template(law)[1] <= len(names))
    for law in laws:
        template, width = _template(law)
        orders = itertools.permutations(range(len(sources)), width)
        choices = [c for c in orders if len({sources[k] for k in c}) == width]
        nats = OWN_NATS
        if law.weight:  # A curve that is fixed between 0 and 1 seldom suits anything else.
            nats = math.log(total / _SHARE / law.weight) + 3 * (law.is_probability > probabilities)
        for chosen in choices:
            tokens = dict(zip(VARIABLES, (VARIABLES[k] for k in chosen), strict=False))
            skeleton, numbers = [tokens.get(t, t) for t in template.skeleton], [*template.numbers]
            others = [
                k for k in range(len(names)) if sources[k] not in {sources[j] for j in chosen}
            ]
            scales = [k for k in others if positive[k] and law.weight and not probabilities]
            for place, k in enumerate(scales):
                skeleton += [VARIABLES[k], "C", "**", "*"]
                numbers.append(Parameter.named(f"p{place + 1}_", math.nan))
            cost = nats + math.log(len(choices)) + _POWER_NATS * len(others)
            yield Template(tuple(skeleton), tuple(numbers), law=law.name, nats=cost)


def is_further_power(number: float) -> bool:
    """Whether a number of one of those templates is the exponent of a further column."""
    return bool(re.fullmatch(r"p\d_", getattr(number, "name", "")))


def with_whole_powers(template: Template, values: Sequence[float]) -> Template:
    """With these starts, and with each further column's exponent the nearest whole number."""
    starts = dict(zip(template.names, values, strict=True))
    skeleton, numbers, kept = [*template.skeleton], [], []
    for number in template.numbers:
        if not isinstance(number, Parameter):
            numbers.append(number)
        elif not is_further_power(number):
            numbers.append(number.at(starts[number.name]))
        else:
            kept.append(round(starts[number.name]))
    for _ in kept:
        del skeleton[-4:]
    variables = template.skeleton[len(skeleton) :: 4]
    for variable, power in zip(variables, kept, strict=True):
        raised = (variable, "C", "**") if abs(power) > 1 else (variable,)
        skeleton += [*raised, "*" if power > 0 else "/"] * bool(power)
        numbers += [float(abs(power))] * (abs(power) > 1)
    return dataclasses.replace(template, skeleton=tuple(skeleton), numbers=tuple(numbers))


@functools.cache
def _template(law: Law) -> tuple[Template, int]:
    """Also its number of inputs."""
    if (inputs := columns_named(law.formula, _INPUTS)) not in (["x"], ["x", "z"]):
        raise InputError(f"the law {law.name!r} must call its input x, and any second one z")
    bounds = dict.fromkeys(law.positive, (0.0, math.inf)) | dict.fromkeys(law.fractions, (0.0, 1.0))
    if (template := parse_template(law.formula, inputs, bounds=bounds)).holes:
        raise InputError(f"the law {law.name!r} cannot have a hole")
    return template, len(inputs)


@functools.cache
def _catalogue() -> tuple[Law, ...]:
    return tuple(_read(Path(__file__).with_suffix(".csv")))


def _read(path: Path) -> Iterator[Law]:
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    for row in csv.DictReader((line for line in lines if line[:1] != "#"), skipinitialspace=True):
        if not (row.get("name") and row.get("formula")) or None in row:
            raise InputError(
                f"{path} must be CSV with the columns name and formula, and quotes around any "
                "formula that holds a comma"
            )
        positive, fractions, baselines, flag = (
            tuple((row.get(key) or "").split())
            for key in ("positive", "fractions", "baselines", "is_probability")
        )
        weight = float(row["weight"]) if re.fullmatch(r"[\d.]+", row.get("weight") or "") else 1.0
        yield (law := Law(row["name"], row["formula"], weight, positive, fractions, bool(flag)))
        for text, share, name in (_BASELINES[key] for key in baselines if key in _BASELINES):
            formula = f"{text} + {law.formula}"
            yield law._replace(name=f"{law.name} on {name}", formula=formula, weight=weight * share)
