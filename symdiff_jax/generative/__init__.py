"""Diffusion and autoregression: losses and samplers behind one interface."""
