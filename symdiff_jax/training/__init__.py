"""Presets, the training step, the loop and checkpoints."""
