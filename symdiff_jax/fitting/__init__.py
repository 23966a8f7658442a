"""Fitters, which find the constants of a skeleton."""
