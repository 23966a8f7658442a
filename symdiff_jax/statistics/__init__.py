"""The statistical model: likelihoods, the prior, the evidence and checks of residuals."""
