"""A result as one HTML file, which needs no network and runs no script."""

import html
import io
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version

import numpy as np
from matplotlib import mathtext
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from symdiff_jax.plotting.fits import plot_fits
from symdiff_jax.plotting.style import data_uri
from symdiff_jax.results import reporting
from symdiff_jax.results.latex import latex_name
from symdiff_jax.results.reporting import Record
from symdiff_jax.results.result import Points, Result, Rival
from symdiff_jax.support.files import PathLike, text_output

_HEAD = """<!doctype html>
<meta name="generator" content="symdiff_jax {version}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>symdiff report</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: auto; padding: 1rem }}
img {{ max-width: 100%; display: block; margin: 1rem 0 }}
table {{ border-collapse: collapse }}
th, td {{ text-align: left; padding: .2rem 1.5rem .2rem 0; border-bottom: 1px solid #ddd }}
p {{ margin: .3rem 0 }}
code {{ overflow-wrap: anywhere }}
</style>"""


def write_report(sections: Iterable[str], command: str, seed: int, path: PathLike) -> None:
    made = f"Made by symdiff_jax {version('symdiff_jax')}, with the seed {seed}:"
    ending = heading("Provenance"), paragraph(made), f"<p><code>{html.escape(command)}</code></p>"
    with text_output(path) as file:
        print(_HEAD.format(version=version("symdiff_jax")), *sections, *ending, sep="\n", file=file)


def fit_sections(
    result: Result,
    points: Points,
    y: np.ndarray,
    remarks: Sequence[str],
    held_out: Record,
    derived: Sequence[Record],
) -> Iterator[str]:
    formula = result.formula()
    yield heading(result.target + f": {formula.law}" * bool(formula.law), 1)
    equation = f"{latex_name(result.target)} = {formula.latex(symbolic=True)}"
    yield typeset(equation, f"{result.target} = {formula.symbolic()}")
    yield constants_table([*formula.constant_records(), *derived])
    yield picture(plot_fits([(result, points, y)]), "The fit, its residuals and the front")
    yield from map(paragraph, reporting.summary_lines(result, held_out))
    if formula.law or len(result.front) > 1 or len(result.rivals) > 1:
        yield from (heading("Rivals"), *rivals_table(result.rivals))
    if result.compared:
        yield from (heading("Your formulas"), rivals_table(result.compared)[1])
    yield heading("Remarks and rows left out")
    yield from map(paragraph, [*remarks, *result.remarks])


def heading(text: str, level: int = 2) -> str:
    return f"<h{level}>{html.escape(text)}</h{level}>"


def paragraph(text: str) -> str:
    return f"<p>{html.escape(text)}</p>"


def typeset(latex: str, text: str) -> str:
    buffer = io.BytesIO()
    font = FontProperties(size=20, math_fontfamily="cm")
    mathtext.math_to_image(
        "$" + latex.replace(r"\frac", r"\dfrac") + "$", buffer, font, format="svg"
    )
    return _image(buffer, "svg+xml", text)


def picture(figure: Figure, description: str) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=130)
    return _image(buffer, "png", description)


def constants_table(records: Sequence[Record]) -> str:
    rows = []
    for record in records:
        unit, value = record.get("unit", "1"), reporting.value_and_error(record)
        rows.append(
            (reporting.constant_name(record), value.replace("+/-", "±"), unit * (unit != "1"))
        )
    return _table(("constant", "value and standard error", "unit"), rows) * bool(rows)


def rivals_table(rivals: Sequence[Rival]) -> list[str]:
    rows = [(reporting.percent(r.probability), r.formula.law, str(r.formula)) for r in rivals]
    return [paragraph(reporting.verdict(rivals)), _table(("probability", "law", "formula"), rows)]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return "\n".join(
        ["<table>", line("th", header), *(line("td", row) for row in rows), "</table>"]
    )


def _image(buffer: io.BytesIO, kind: str, description: str) -> str:
    return f'<img alt="{html.escape(description)}" src="{data_uri(buffer.getvalue(), kind)}">'
