"""Remarks on a fit: where it departs from what the user would assume, or deserves doubt."""

import numpy as np
lazy from scipy import special

from symdiff_jax.results.estimation import Estimate
from symdiff_jax.results.formula import Formula
from symdiff_jax.statistics.noise import ABSOLUTE
from symdiff_jax.statistics.residuals import look_like_noise
from symdiff_jax.support.errors import listed

_EXACT = 1e-16  # Of the target's variance. Below this, residuals are rounding.
_PLAIN = 0.005  # The chance below which labels plainly explain the residuals.


def remarks_on(formula: Formula, found: Estimate, left_least_squares: bool) -> list[str]:
    spread, members = formula.uncertainty, list(formula.groups.values()) or [formula]
    remarks = [
        f"{name} is held at its bound, and the data ask for more"
        for name in dict.fromkeys([*member.at_bounds for member in members])
    ]
    if spread.widening > 1:
        blamed = "the counts' own noise" if spread.noise.counts else "the given errors"
        remarks.append(
            f"chi-squared rejects {blamed} or the formula, so every error bar is "
            f"{spread.widening:.3g} times as wide as they imply"
        )
    if left_least_squares and spread.noise.family != ABSOLUTE and not spread.noise.counts:
        remarks.append(
            "the noise grows with the target, so the fit weighs relative errors: "
            "set noise to absolute for plain least squares"
        )
    if found.is_constrained:
        remarks.append(
            "the data alone would break the shape that you gave, so the errors are rough"
        )
    unknown = [c.name for member in members for c in member.constants if c.std_error == np.inf]
    unknown += [name for name, ends in formula.profiles.items() if np.isinf(ends).any()]
    if unknown:
        remarks.append(f"the data do not identify {listed([*dict.fromkeys(unknown)])}")
    if formula.r2 < 1 - _EXACT and _has_structure(found):
        remarks.append("the residuals have structure, so the formula is only an approximation")
    return remarks


def explains(labels: np.ndarray, residuals: np.ndarray) -> bool:
    """Whether a few repeated labels plainly shift the residuals, by an analysis of variance."""
    levels, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if not 2 <= len(levels) <= len(labels) / 3:
        return False
    means = np.bincount(codes, residuals) / sizes
    between, within = (
        sizes @ (means - residuals.mean()) ** 2,
        np.sum((residuals - means[codes]) ** 2),
    )
    freedoms = len(levels) - 1, len(labels) - len(levels)
    ratio = between / freedoms[0] / (within / freedoms[1] + 1e-300)
    return bool(special.fdtrc(*freedoms, ratio) < _PLAIN)


def _has_structure(found: Estimate) -> bool:
    if found.misfit.gain:
        return True
    data, residuals = found.data.take(slice(2048)), found.data.residuals(found.values())[:2048]
    return len(data.y) > 10 and not (data.noise.counts or look_like_noise(data.x, residuals))
