"""What every proposer gives."""

from dataclasses import dataclass

from pytest_lats.patch.patch import Patch
from pytest_lats.result import Origin


@dataclass(frozen=True)
class Candidate:
    """A whole program: the task's starting code with this patch on it."""

    patch: Patch
    origin: Origin
    note: str = ""  # what a small edit, a single line or a tail changed
    read: tuple[str, ...] = ()  # the requests that the model made before it wrote this
    novelty: float | None = None  # of a single line or a tail: how unlike the old code it is

    @property
    def is_one_of_many(self) -> bool:
        """Whether it was made in bulk and kept for passing, and so is held to a higher standard."""
        return self.origin == Origin.EDIT or self.novelty is not None
