"""Pictures of fits, of denoising and of benchmarks."""
