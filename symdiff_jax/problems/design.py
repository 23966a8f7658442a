"""How an experiment was done: its groups, its numbers of trials and the errors of its inputs."""

from typing import NamedTuple

import numpy as np

from symdiff_jax.problems.options import Options
from symdiff_jax.support.errors import InputError

MOST_GROUPS = 5000


class Design(NamedTuple):
    """Each array has an entry for each row.

    Attributes:
        group: The name of the column of `labels`, which are text.
        trials_name: The name of the column of `trials`.
        sigma_x: (rows, features), with 0 for an exact input.
    """

    group: str = ""
    labels: np.ndarray | None = None
    trials_name: str = ""
    trials: np.ndarray | None = None
    sigma_x: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> Design:
        return Design(*(part[rows] if isinstance(part, np.ndarray) else part for part in self))  # type: ignore[arg-type]

    @property
    def is_plain(self) -> bool:
        return self.labels is None and self.trials is None and self.sigma_x is None

    def noise(self, options: Options, y: np.ndarray, weights: np.ndarray | None) -> str:
        """The kind of noise, once the design, the options and the target are seen to agree."""
        kind = "binomial" if self.trials is not None and options.noise == "auto" else options.noise
        if (kind == "binomial") != (self.trials is not None):
            raise InputError("binomial noise goes with trials, a column of each row's attempts")
        if self.sigma_x is not None:
            if kind not in ("auto", "absolute"):
                raise InputError(f"errors in the inputs need absolute noise, not {kind}")
            if not (self.sigma_x >= 0).all():
                raise InputError("the errors of the inputs cannot be negative")
            return "absolute"
        if kind in ("poisson", "binomial"):
            if weights is not None:
                raise InputError(f"{kind} noise sets its own errors, so it takes no others")
            _check_counts(y, "counts", 0)
            if not y.any():
                raise InputError("every count is 0, so there is nothing to fit")
        if self.trials is not None:
            _check_counts(self.trials, "trials", 1)
            if len(over := np.flatnonzero(y > self.trials)):
                raise InputError(
                    f"a row has more successes ({y[over[0]]:g}) than trials "
                    f"({self.trials[over[0]]:g})"
                )
        return kind


PLAIN = Design()


def _check_counts(values: np.ndarray, name: str, least: int) -> None:
    if len(wrong := values[(values < least) | (values % 1 != 0)]):
        raise InputError(
            f"{name} must be whole numbers of at least {least}, and one is {wrong[0]:g}"
        )
