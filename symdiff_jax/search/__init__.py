"""From a table to a formula: propose, fit, refine and select."""
