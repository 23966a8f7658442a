"""Symbolic regression by discrete diffusion: points in, formula out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from symdiff_jax.regressor import SymbolicDiffusionRegressor

__all__ = ["SymbolicDiffusionRegressor"]


def __getattr__(name: str) -> Any:
    """The estimator loads on first use, so the commands never pay for importing scikit-learn."""
    if name in __all__:
        from symdiff_jax import regressor

        return getattr(regressor, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
