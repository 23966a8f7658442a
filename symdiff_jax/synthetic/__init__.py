"""Formula distributions, batches of problems and file readers."""
