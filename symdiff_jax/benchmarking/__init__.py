"""Public suites, their scoring, and the peer that they are run beside."""
