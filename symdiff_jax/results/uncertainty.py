"""What the residuals say about the noise, and about the errors of a formula's numbers."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import special

from symdiff_jax.fitting.refinement import Decomposition, Linearisation
from symdiff_jax.formulas.predictor import FIXED, Predictor
from symdiff_jax.formulas.roles import COEFFICIENT, LANDMARKED, arguments_of, roles
from symdiff_jax.results.error_curve import ErrorCurve
from symdiff_jax.statistics.noise import FAMILIES, Noise
lazy from symdiff_jax.results.estimation import Estimate
lazy from symdiff_jax.results.restrictions import log_bayes_factor
lazy from symdiff_jax.statistics.prior import EXPONENTS, FREE, Prior

REJECTION = 0.01  # Given errors are widened if they make so large a chi-squared this unlikely.
_OVERDISPERSION = 0.001  # The same for counts, whose chi-squared has a longer tail.
_DOUBTFUL = 0.01  # An exact number that is this likely to be free adds its whole error.
_EXPONENT_NATS = Prior().costs(EXPONENTS)


class Uncertainty(NamedTuple):
    """See `noise` for the notation.

    Attributes:
        deviation: s, at a row of typical weight.
        freedom: The degrees of freedom of that estimate. Infinite if given errors were believed.
        root: (numbers, any), whose product with its transpose is the numbers' covariance.
        undetermined: Which parameters the data leave open.
        chi_squared: Under the given errors, if any.
        chi_freedom: Its degrees of freedom.
        curve: How s varies, if the rows had weights.
        drift: How far the form may stray, in units of s, at one range beyond the data.
        shared: With groups, the columns of `root` that all share. The rest are independent.
    """

    noise: Noise
    deviation: float
    freedom: float
    root: np.ndarray
    undetermined: np.ndarray
    chi_squared: float | None = None
    chi_freedom: int = 0
    curve: ErrorCurve | None = None
    drift: float = 0.0
    shared: int = 0

    def summary(self) -> dict[str, Any]:
        """The noise model's name and size. That of given errors is their `widening`."""
        if self.chi_squared is None:
            knee = {"knee": self.noise.knee} if self.noise.family else {}
            return {"name": FAMILIES[self.noise.family], "size": self.deviation} | knee
        chi = {"chi_squared": self.chi_squared, "degrees_of_freedom": self.chi_freedom}
        name = FAMILIES[self.noise.family] if self.noise.counts else "given"
        return {"name": name, "size": self.widening} | chi

    @property
    def widening(self) -> float:
        """What given errors are multiplied by."""
        is_rejected = self.chi_squared is not None and self.freedom < math.inf
        return math.sqrt((self.chi_squared or 0) / max(self.chi_freedom, 1)) if is_rejected else 1.0


def estimate_uncertainty(found: Estimate, doubts_exponents: bool) -> list[Uncertainty]:
    """For each group, at the best fit. Exact exponents are doubted where a search chose them."""
    data, form, given = found.data, found.members[0], found.given
    freedom = len(data.y) - found.free
    norm = float(np.hypot.reduce(data.residuals(found.values())))
    deviation = norm / math.sqrt(freedom) if freedom > 0 else math.inf
    chi: tuple[Any, ...] = ()
    is_believed, level = False, _OVERDISPERSION if data.noise.counts else REJECTION
    if given is not None:
        chi = min(norm / given, 1e150) ** 2, freedom
        is_believed = freedom < 1 or special.chdtrc(freedom, chi[0]) > level
        deviation = given if is_believed else deviation
    typical = float(np.exp(np.log(data.weights).mean()))
    noise = data.noise, deviation / typical, math.inf if is_believed else max(freedom, 1)
    if len(found.members) > 1:
        shared = int((~found.own).sum())
        return [
            Uncertainty(*noise, form.uses.T @ root * deviation, is_open, *chi)._replace(
                shared=shared
            )
            for root, is_open in _block_roots(found)
        ]
    linear = Linearisation.of(form, data)
    svd = Decomposition.of(linear.jacobian @ form.uses.T)
    columns = [form.uses.T @ svd.root * deviation]
    if 0 < deviation < math.inf and freedom > 1:
        doubted = dict.fromkeys(exact_exponents(form, data.x) * doubts_exponents) | found.gains
        columns += _doubts(form, linear, svd, doubted, deviation, freedom)
    if (smooth := found.misfit.root) is not None and len(smooth) == len(data.y):
        values, jacobian = form.linearised(data.x)  # The fit follows a part of a smooth misfit.
        pulls = svd.root @ (svd.root.T @ (jacobian * data.weigh(values)[2] @ smooth))
        columns.append(form.uses.T @ np.linalg.qr(np.nan_to_num(pulls).T, mode="r").T)
    undetermined = svd.undetermined | (deviation == math.inf)
    return [Uncertainty(*noise, np.hstack(columns), undetermined, *chi)]


def _block_roots(found: Estimate) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each group, the root of its parameters' covariance, and which are undetermined."""
    own, blocks, reduced = found.own, [], []
    for member, rows in zip(found.members, found.groups.rows, strict=True):
        jacobian = Linearisation.of(member, found.data.take(rows)).jacobian @ member.uses.T
        svd, common = Decomposition.of(jacobian[:, own]), jacobian[:, ~own]
        blocks.append((svd, svd.root @ (svd.left.T @ common)))
        reduced.append(common - svd.left @ (svd.left.T @ common))
    shared, count = Decomposition.of(np.vstack(reduced)), int((~own).sum())
    for svd, response in blocks:
        root, undetermined = np.zeros((len(own), len(own))), np.empty(len(own), bool)
        root[~own, : len(shared.singular)] = shared.root
        root[own, : len(shared.singular)] = -response @ shared.root
        root[own, count : count + len(svd.singular)] = svd.root
        undetermined[~own], undetermined[own] = shared.undetermined, svd.undetermined
        yield root, undetermined


def _doubts(
    form: Predictor,
    linear: Linearisation,
    svd: Decomposition,
    doubted: Mapping[int, float | None],
    deviation: float,
    freedom: int,
) -> Iterator[np.ndarray]:
    """Columns of the root, for exact numbers that might have been free.

    `doubted` has their places, with the nats that pinning them gained. None stands for an exponent,
    whose gain is worked out here.
    """
    for place, gain in doubted.items():
        # Freed, it would move along `direction`, with the parameters making up for it.
        direction = -form.uses.T @ svd.solve(linear.jacobian[:, place])
        direction[place] += 1
        effect = linear.jacobian @ direction
        stiffness = float(np.hypot.reduce(effect))
        if stiffness > 1e-9 * np.hypot.reduce(linear.jacobian[:, place]):
            value, error = form.numbers[place], deviation / stiffness
            gap = effect / stiffness @ linear.residuals / stiffness
            if gain is None:
                cost = _EXPONENT_NATS.get(value, math.inf) - _EXPONENT_NATS[FREE]
                gain = log_bayes_factor(value, gap, error, freedom - 1) - cost
            weight = min(math.exp(-np.logaddexp(0, gain)) / _DOUBTFUL, 1)
            yield direction[:, None] * math.sqrt(weight) * math.hypot(error, gap)


def exact_exponents(predictor: Predictor, x: np.ndarray) -> list[int]:
    """The places of those that could be free. A centre or a frequency would lose its meaning."""
    kinds, is_signed = roles(predictor.skeleton, len(x)), x.min(axis=1) < 0
    exact = (
        (predictor.owners == FIXED) & (np.array(predictor.numbers) != 0) & (kinds != COEFFICIENT)
    )
    for _, numbers in arguments_of(predictor.skeleton, LANDMARKED, len(x)):
        exact[numbers] = False
    return [k for k in np.flatnonzero(exact).tolist() if kinds[k] < 0 or not is_signed[kinds[k]]]
