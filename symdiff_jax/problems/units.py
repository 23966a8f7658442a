"""Physical units: those of the columns, of a formula's constants, and as a part of the prior."""

import collections
import contextlib
import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
lazy import pint

from symdiff_jax.formulas.postfix import ARITIES, VARIABLES, fold
from symdiff_jax.formulas.predictor import FIXED, Predictor
from symdiff_jax.formulas.terms import Sum, Term

type Powers = dict[str, float]

_IN_HEADER = re.compile(r"[^(\[]+[(\[](.+)[)\]]")
_PLAIN = re.compile(
    r"(?:[^\d^*]|\*(?!\*)|(?:\^|\*\*)?\(?-?\d(?:[./]\d)?(?![\d^)]*[\^*]{2}|[\d)]*\^))+"
)
_NONE = ("", "1", "-", "dimensionless")
_RELUCTANCE = 1e-4  # An exact number takes a unit only where no constant can.


def unit_in(name: str) -> str:
    """The unit in a header such as `mass (kg)`, or else nothing."""
    return match[1].strip() if (match := _IN_HEADER.fullmatch(name)) else ""


@dataclasses.dataclass(frozen=True)
class Dimensions:
    """Powers of the base dimensions, for each variable as (variables, bases) and for the target."""

    variables: np.ndarray
    target: np.ndarray

    @classmethod
    def of(cls, units: Sequence[str], target: str) -> Self | None:
        """None unless the target and at least two variables have units."""
        if not target or sum(map(bool, units)) < 2:
            return None
        table = _table([_parsed(unit).dimensions for unit in (*units, target)])[1]
        return cls(table[:-1], table[-1])

    @functools.cached_property
    def rank(self) -> int:
        return int(np.linalg.matrix_rank(self.variables)) if self.variables.size else 0

    def coincidences(self, formula: Sum, wanted: np.ndarray | None = None) -> int:
        """How many exponents the units explain: those of terms with no dimensional constant."""
        count, wanted = 0, self.target if wanted is None else wanted
        for term in formula:
            if np.abs(self._of(term) - wanted).max(initial=0) < 1e-9:
                count += min(
                    int(np.count_nonzero(self._is_dimensional * term.exponents)), self.rank
                )
            for function, argument, _ in term.factors:
                if function in ("", "abs"):
                    count += self.coincidences(argument[1:], self._of(argument[0]))
                else:
                    count += self.coincidences(argument, 0 * wanted)
        return int(count)

    def is_balanced(self, formula: Sum, wanted: np.ndarray | None = None) -> bool:
        """Whether it needs no dimensional constant, but perhaps for an outer scale."""
        wanted = self._of(formula[0]) if wanted is None else wanted
        return all(
            np.abs(self._of(term) - wanted).max(initial=0) < 1e-9
            and all(
                self.is_balanced(argument, None if function in ("", "abs") else 0 * wanted)
                for function, argument, _ in term.factors
            )
            for term in formula
        )

    def _of(self, term: Term) -> np.ndarray:
        brackets = (f.power * self._of(f.argument[0]) for f in term.factors if f[0] in ("", "abs"))
        return sum(brackets, term.exponents @ self.variables)

    @functools.cached_property
    def _is_dimensional(self) -> np.ndarray:
        return self.variables.any(axis=1)


def units_of_constants(predictor: Predictor, units: Sequence[str], target: str) -> list[str]:
    """For each parameter, from the units of the formula's columns and of its target."""
    symbols, known = _table([_parsed(unit).symbols for unit in (*units, target)])
    count, (whole, equations) = len(predictor.numbers), _balance(predictor, known[:-1])
    whole[count:] -= known[-1]
    system, ease = (
        np.array([whole, *equations]),
        np.where(predictor.owners == FIXED, _RELUCTANCE, 1),
    )
    found = ease[:, None] * np.linalg.lstsq(system[:, :count] * ease, -system[:, count:])[0]
    return [_written(dict(zip(symbols, found[k], strict=True))) for k in predictor.places]


def unit_of_value(predictor: Predictor, units: Sequence[str]) -> str:
    """That of a formula in constants alone, from the units that `units_of_constants` gave them."""
    symbols, known = _table([_read_back(unit) for unit in units])
    powers = _balance(predictor, np.empty((0, 0)))[0][predictor.places]
    return _written(dict(zip(symbols, powers @ known if units else (), strict=True)))


def _balance(predictor: Predictor, known: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """A formula's unit, and the units that its sums and functions require to vanish.

    Each is a row of powers: of the numbers' unknown units, and then of the symbols in which the
    columns' units are `known`.
    """
    count, owners = len(predictor.numbers), predictor.owners
    unknowns = np.where(owners == FIXED, np.arange(count), owners)
    rows = np.hstack([np.zeros((len(known), count)), known])
    basis, equations, places = np.eye(count, rows.shape[1]), [], iter(range(count))
    one = np.zeros(rows.shape[1])

    def combine(token: str, *operands: tuple[np.ndarray, float]) -> tuple[np.ndarray, float]:
        """A node's unit, and its value if it is plain arithmetic on numbers."""
        if token in ("C", "M"):
            unit = basis[unknowns[k := next(places)]]
            if token == "C":
                return unit, float(predictor.numbers[k])
            return unit + [predictor.numbers[next(places)] for _ in rows] @ rows, np.nan
        if not ARITIES[token]:
            return (
                (rows[VARIABLES.index(token)], np.nan) if token in VARIABLES else (one, int(token))
            )
        (a, left), (b, right) = operands[0], operands[-1]
        match token:
            case "*":
                return a + b, left * right
            case "/":
                return a - b, left / right if right else np.nan
            case "+" | "-" | "min" | "max":
                equations.append(a - b)
                return a, {"+": left + right, "-": left - right}.get(token, np.nan)
            case "sqrt" | "abs" | "step":
                return a * {"sqrt": 0.5, "abs": 1, "step": 0}[token], np.nan
            case "**" if right == right:
                equations.append(b)
                return a * right, np.nan
        equations.extend([a, b])
        return one, np.nan

    return fold(predictor.skeleton, combine)[0].copy(), equations


class _Unit(NamedTuple):
    symbols: Powers
    dimensions: Powers


@functools.cache
def _parsed(text: str) -> _Unit:
    """A unit that Pint does not know is a label, with a dimension of its own."""
    if text in _NONE:
        return _Unit({}, {})
    with contextlib.suppress(Exception):  # Its parser raises errors of many kinds.
        if len(text) < 60 and _PLAIN.fullmatch(text):  # It would work out 9^9^9.
            unit = _registry().parse_units(text)
            powers = pint.util.to_units_container(unit)
            symbols = {_registry().get_symbol(name): float(str(p)) for name, p in powers.items()}
            is_one_word = [*symbols.values()] == [1]
            return _Unit({text: 1.0} if is_one_word else symbols, dict(unit.dimensionality))
    return _Unit({text: 1.0}, {text: 1.0})


@functools.cache
def _registry() -> Any:
    return pint.UnitRegistry()


def _table(rows: Sequence[Mapping[str, float]]) -> tuple[list[str], np.ndarray]:
    keys = [*dict.fromkeys(key for row in rows for key in row)]
    return keys, np.array([[row.get(key, 0.0) for key in keys] for row in rows], float)


def _written(powers: Mapping[str, float]) -> str:
    """As in `kg*m/s**2`. With no unit, it is 1."""
    sides = collections.defaultdict[bool, list[str]](list)
    for symbol, power in powers.items():
        if size := round(abs(power), 4):
            ratio = Fraction(size).limit_denominator(12)
            text = str(ratio) if abs(ratio - size) < 1e-3 else f"{size:.3g}"
            symbol = f"({symbol})" if re.search(r"[ */^]", symbol) else symbol
            raised = f"**({text})" if "/" in text else f"**{text}" * (text != "1")
            sides[power > 0].append(symbol + raised)
    return "/".join(["*".join(sides[True]) or "1", *sides[False]])


def _read_back(text: str) -> Powers:
    """Undoes `_written`."""
    parts = re.findall(
        r"([*/]?)(?:\((.+?)\)(?=[*/]|$)|([^*/]+))(?:\*\*\(?([\d.]+(?:/\d+(?=\)))?)\)?)?", text
    )
    return {
        bracketed or symbol: float(Fraction(power or 1)) * (-1 if joint == "/" else 1)
        for joint, bracketed, symbol, power in parts
        if symbol != "1"
    }
