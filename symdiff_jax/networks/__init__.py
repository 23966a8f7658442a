"""The encoders and the transformer, as Flax modules."""
