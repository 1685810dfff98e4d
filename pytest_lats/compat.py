"""What Python 3.10 lacks."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum


class StrEnum(str, Enum):
    """A member is its value, also when it is printed."""

    def __str__(self) -> str:
        return str(self.value)


@contextmanager
def no_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
