"""``pytest-lats propose``: publish a report on GitHub without trusting it."""
