"""Candidates from a model: what it is shown, what it may read, and one try."""
