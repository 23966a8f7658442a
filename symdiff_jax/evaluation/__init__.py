"""Scores and trajectories of a checkpoint."""
