"""Candidates one step from the code, which cost no tokens."""
