"""The ways in which work ends early."""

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
