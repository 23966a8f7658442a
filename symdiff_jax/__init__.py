"""Symbolic regression by discrete diffusion: points in, formula out."""
