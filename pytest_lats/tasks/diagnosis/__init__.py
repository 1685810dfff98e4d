"""Whether the code is at fault at all."""

from pytest_lats.tasks.diagnosis.run import diagnose

__all__ = ["diagnose"]
