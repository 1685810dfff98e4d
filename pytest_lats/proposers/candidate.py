"""What every proposer gives."""

from dataclasses import dataclass

from pytest_lats.patch.patch import Patch
from pytest_lats.result import Origin


@dataclass(frozen=True)
class Candidate:
    """A whole program: the task's starting code with this patch on it."""

    patch: Patch
    origin: Origin
    note: str = ""  # what a small edit or a single line changed
    read: tuple[str, ...] = ()  # the requests that the model made before it wrote this
    is_one_line: bool = False  # the model wrote it without seeing the line that it replaces

    @property
    def is_one_of_many(self) -> bool:
        """Whether it was made in bulk and kept for passing, and so is held to a higher standard."""
        return self.origin == Origin.EDIT or self.is_one_line
