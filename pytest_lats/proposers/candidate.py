"""What every proposer gives."""

from dataclasses import dataclass

from pytest_lats.patch.patch import Patch
from pytest_lats.result import Origin


@dataclass(frozen=True)
class Candidate:
    """A whole program: the task's starting code with this patch on it."""

    patch: Patch
    origin: Origin
    note: str = ""  # what a small edit changed
    read: tuple[str, ...] = ()  # the requests that the model made before it wrote this
