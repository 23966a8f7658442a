"""A result, for people."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from symdiff_jax.results.formula import Formula, rounded
from symdiff_jax.results.latex import latex_name, latex_number
from symdiff_jax.results.result import Result, Rival
from symdiff_jax.results.uncertainty import Uncertainty
from symdiff_jax.statistics.noise import ABSOLUTE, FAMILIES

type Record = Mapping[str, Any]

SETTLED = 0.9  # The probability at which the data are said to settle the form.
_SHOWN_RIVALS, _SHOWN_CONSTANTS = 5, 60


def describe(
    result: Result, derived: Sequence[Record] = (), held_out: Record = frozendict()
) -> str:
    """The front with the choice marked, then the choice, its noise, constants and rivals."""
    lines, chosen = [], result.formula()
    if len(result.front) > 1:
        lines.append(f"  size  {'R2':>12}  {'RSS':>10}  formula")
        for formula in result.front:
            mark = ">" if formula is chosen else " "
            lines.append(
                f"{mark} {formula.size:4}  {formula.r2:12.9f}  {formula.rss:10.4g}  {formula}"
            )
        lines.append("")
    lines.append(f"{result.target} = {chosen}")
    if chosen.law:
        lines.append(named(chosen))
    lines += summary_lines(result, held_out)
    if records := chosen.constant_records():
        lines.append("fitted constants, with standard errors:")
        lines += [f"  {estimate(record)}" for record in records[:_SHOWN_CONSTANTS]]
        lines += [f"  and {len(records) - _SHOWN_CONSTANTS} more: see --json"] * (
            len(records) > _SHOWN_CONSTANTS
        )
    if derived:
        lines += ["derived:", *(f"  {estimate(record)}" for record in derived)]
    if result.compared:
        lines += ["", "your formulas, with their nats behind the likeliest:"]
        lines += [
            f"  {r.nats:7.1f}  {percent(r.probability):>6}  {r.formula.law}"
            for r in result.compared
        ]
    if len(result.rivals) > 1 or chosen.law or len(result.front) > 1:
        lines += ["", *rival_lines(result.rivals)]
    return "\n".join(lines).rstrip()


def rival_lines(rivals: Sequence[Rival], indent: str = "") -> list[str]:
    """The verdict, and then the likeliest forms if there are several."""
    lines = [verdict(rivals)] if rivals else []
    for rank, (formula, probability, _) in enumerate(rivals[:_SHOWN_RIVALS], 1):
        text = named(formula) if formula.law else formula
        lines += [f"  {rank}. {percent(probability):>6}  {text}"] * (len(rivals) > 1)
    return [indent + line for line in lines]


def named(formula: Formula) -> str:
    text = formula.symbolic()
    is_its_own_name = "".join(formula.law.split()).replace("^", "**") == "".join(text.split())
    return text if is_its_own_name else f"{formula.law}: {text}"


def verdict(rivals: Sequence[Rival]) -> str:
    first = rivals[0].probability
    if first >= SETTLED:
        return f"The data settle the form: its probability is {percent(first)}."
    return f"The data do not settle the form: the likeliest has a probability of {percent(first)}."


def percent(share: float) -> str:
    return ">99%" if share > 0.995 else f"{share:.0%}" if share >= 0.01 else "<1%"


def summary_lines(result: Result, held_out: Record) -> list[str]:
    """How well the choice fits, under what noise, and what its groups share."""
    rows, chosen = f"all {result.rows:,} rows", result.formula()
    if result.outliers:
        kept = result.rows - len(result.outliers)
        rows = f"the {kept:,} of {result.rows:,} rows that are not gross errors"
    lines = [f"{name} is in {axis}" for name, axis in result.time_axes.items()]
    lines += [f"R2 = {chosen.r2:.9f}, RSS = {chosen.rss:.6g}, on {rows}"]
    is_exact = chosen.r2 == 1 and chosen.uncertainty.chi_squared is None and not chosen.names
    lines.append("noise: none, but for rounding" if is_exact else noise(chosen.uncertainty))
    if held_out:
        lines.append(
            "on {rows:,} rows held out: R2 = {r2:.6f}, RMSE = {rmse:.4g}, and {coverage:.0%} lie "
            "within the 95% interval".format_map(held_out)
        )
    if result.group:
        shared = ", ".join(name for name in chosen.names if name not in chosen.own) or "none"
        lines.append(
            f"differing by {result.group}: {', '.join(chosen.own) or 'none'}; shared: {shared}"
        )
    return lines


def estimate(record: Record) -> str:
    """As in `K[treated] = 0.064 +/- 0.008 ppm`."""
    unit = f" {record['unit']}" if record.get("unit", "1") != "1" else ""
    return f"{constant_name(record)} = {value_and_error(record, unit)}"


def constant_name(record: Record) -> str:
    return record["name"] + (f"[{record['group']}]" if "group" in record else "")


def value_and_error(record: Record, unit: str = "") -> str:
    value, error = _numbers(record)
    text = value + f" +/- {error}" * bool(error) + unit
    if "interval" in record:
        low, high = (rounded(end, record["std_error"]) for end in record["interval"])
        return f"{text} (95% between {low} and {high})"
    if "at_bound" in record:
        return f"{text} (held at its bound, so no estimate)"
    return text + " (not determined by the data)" * (not error)


def noise(found: Uncertainty) -> str:
    if found.chi_squared is not None:
        kind = FAMILIES[found.noise.family] if found.noise.counts else "the given errors"
        widened = f", widened {found.widening:.3g} times" * (found.widening > 1)
        chi = f"chi-squared = {found.chi_squared:.4g} for {found.chi_freedom:,} degrees of freedom"
        return f"noise: {kind}{widened}, with {chi}"
    if found.noise.family == ABSOLUTE:
        return f"noise: absolute, with a standard deviation of {found.deviation:.3g}"
    share, least = 100 * found.deviation, found.deviation * found.noise.knee
    return (
        f"noise: {FAMILIES[found.noise.family]}, {share:.3g}% of the value and at least {least:.2g}"
    )


def latex(result: Result, derived: Sequence[Record] = ()) -> str:
    """The formula with its constants by name, and a table of those."""
    chosen = result.formula()
    equation = rf"\[ {latex_name(result.target)} = {chosen.latex(symbolic=True)} \]"
    return f"{equation}\n{latex_table([*chosen.constant_records(), *derived])}".rstrip()


def latex_table(records: Sequence[Record]) -> str:
    rows = []
    for record in records:
        value, error = _numbers(record)
        group = f"\\ ({latex_name(record['group'], upright=True)})" if "group" in record else ""
        spread = rf" \pm {latex_number(error)}" if error else ""
        unit = record.get("unit", "1").replace("**", "^").replace("*", "·")
        cells = [latex_name(record["name"]) + group, latex_number(value) + spread]
        cells.append(latex_name(unit, upright=True) if unit != "1" else "")
        rows.append("  " + " & ".join(cell and f"${cell}$" for cell in cells) + r" \\")
    table = [
        r"\begin{tabular}{lll}",
        r"  constant & value & unit \\ \hline",
        *rows,
        r"\end{tabular}",
    ]
    return "\n".join(table * bool(rows))


def _numbers(record: Record) -> tuple[str, str]:
    """A value and its error as text. The error is empty if there is none to give."""
    error = 0.0 if "at_bound" in record else record["std_error"]
    is_known = error < math.inf and "at_bound" not in record
    return rounded(record["value"], error), rounded(error, error) if is_known else ""
