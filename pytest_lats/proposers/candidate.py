"""What every proposer gives."""

from dataclasses import dataclass

from pytest_lats.llm.prompt import Turn
from pytest_lats.patch.patch import Patch
from pytest_lats.result import Origin


@dataclass(frozen=True)
class Candidate:
    """A whole program: the task's starting code with this patch on it."""

    patch: Patch
    origin: Origin
    note: str = ""  # what a small edit changed
    read: tuple[str, ...] = ()  # the requests that were answered on the way from its parent
    turns: tuple[Turn, ...] = ()  # the conversation that made it, where a large model did
    intended: str = ""  # the model's reason for the change that its parent was objected to for

    @property
    def is_small_edit(self) -> bool:
        """Such edits are made in bulk and kept for passing, so they meet a higher standard."""
        return self.origin == Origin.EDIT
