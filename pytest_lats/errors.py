"""The ways in which work ends early."""

import traceback
from pathlib import Path

from pytest_lats.compat import StrEnum


class LatsError(Exception):
    """A fault that the user can act on. Its message is one sentence, shown with no traceback."""


class SettingsError(LatsError):
    """A bad setting. The message names the setting and its remedy."""


class Rejected(Exception):
    """A reply or an edit that is not a candidate. The message says why, for the model to read."""


class StopReason(StrEnum):
    """Why a search ended."""

    SOLVED = "solved"
    ITERATIONS = "iterations"
    EXHAUSTED = "exhausted"
    MAX_TOKENS = "max-tokens"
    MAX_TIME = "max-time"
    MAX_COST = "max-cost"
    CONTRADICTION = "contradiction"
    MODEL_ERROR = "model-error"
    RUNNER_ERROR = "runner-error"
    INTERRUPTED = "interrupted"


class Stop(Exception):
    """Ends the search under way, which keeps what it has found."""

    def __init__(self, reason: StopReason, detail: str = "") -> None:
        super().__init__(detail or reason.value)
        self.reason = reason
        self.detail = detail


def explain_fault(error: BaseException) -> str:
    """Any exception as the run's ``error``: whose fault it is, and where it was raised."""
    if isinstance(error, LatsError | Stop):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "The run was interrupted."
    frames = traceback.extract_tb(error.__traceback__)
    what = traceback.format_exception_only(error)[-1].strip()
    for frame in frames:
        if frame.name.startswith("pytest_lats_"):
            place = f"{Path(frame.filename).name}:{frame.lineno}"
            return f"Your hook {frame.name} raised {what}, at {place}: correct it."
    # The last few calls are enough to find the fault, and fit in a sentence.
    places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[-4:])
    return f"A fault in pytest-lats ended the run: {what}, at {places}. Please report it."
