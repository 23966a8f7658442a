"""What all pictures share: colours safe for the colour-blind, plain labels and saving."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure, FigureBase

from symdiff_jax.support.files import PathLike, replacing

# Okabe and Ito's palette.
BLUE, ORANGE, GREEN, PURPLE, SKY, GREY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#666666",
)
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, GREY)


class Picture(Figure):
    """A figure that shows itself in a notebook, with no need for pyplot and its global state."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=80)
        return buffer.getvalue()


def new_figure(
    rows: int, columns: int, size: tuple[float, float], **options: Any
) -> tuple[Figure, Any]:
    figure = Picture(figsize=size, layout="constrained")
    return figure, panels_in(figure, rows, columns, **options)


def panels_in(figure: FigureBase, rows: int, columns: int, **options: Any) -> Any:
    panels = figure.subplots(rows, columns, **options)
    for panel in np.ravel(panels):
        panel.spines[["top", "right"]].set_visible(False)
    return panels


def literal(text: str, longest: int = 40) -> str:
    """Users' text, shortened, that Matplotlib will not read as maths."""
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def scale_for(values: np.ndarray) -> str:
    """`log` for positive values that span decades and crowd at the low end."""
    values = values[np.isfinite(values)]
    wide = len(values) and values.min() > 0 and values.max() / 30 > values.min()
    return "log" if wide and np.median(values) < 0.2 * values.max() else "linear"


def save_figure(figure: Figure, path: PathLike) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, format=Path(path).suffix[1:], dpi=120)


def data_uri(image: bytes, kind: str) -> str:
    """For an `<img>` that needs no other file."""
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
