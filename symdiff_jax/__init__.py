"""Symbolic regression by discrete diffusion: points in, formula out."""

lazy from symdiff_jax.dynamics_estimator import SymbolicDynamics
lazy from symdiff_jax.regressor import SymbolicDiffusionRegressor

__all__ = ["SymbolicDiffusionRegressor", "SymbolicDynamics"]
