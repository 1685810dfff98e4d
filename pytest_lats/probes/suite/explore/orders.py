"""What the job asks of a search for inputs, and what it hears besides cases."""

from dataclasses import dataclass

from pytest_lats.probes.suite.cases import Case


@dataclass(frozen=True)
class SubjectOrder:
    name: str
    lines: tuple[int, ...]  # see `Subject`
    goals: frozenset[str]  # in its own body
    given: tuple[Case, ...] = ()  # to be recorded or checked: from docstrings, or from the model
    examples: tuple[Case, ...] = ()  # that show its domain
    is_untested: bool = False  # so that it needs a case of its typical use


@dataclass(frozen=True)
class Turn:
    """Until the next of these, it is this subject that runs."""

    subject: str


@dataclass(frozen=True)
class NoCase:
    """Why a subject has had no case so far."""

    subject: str
    reason: str
