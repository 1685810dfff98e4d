"""Behaviour that a patch takes away: guards, asserts, warnings, validation and errors."""

from pytest_lats.judge.removals.compare import Removal, removed_behaviour

__all__ = ["Removal", "removed_behaviour"]
