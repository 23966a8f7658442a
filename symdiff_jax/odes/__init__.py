"""Differential equations from time series: the weak form, integration and simulation."""
