"""What the challenge tells a run, and what the run answers.

Each program gets a run of its own. The first makes the inputs up, and the others are given them.
A plain argument travels as source. Any other is the object that the test itself built in that run.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

CallId = tuple[str, str, int]  # a test, a function, and which of the test's calls to it

NOTHING, NUMBER, ITERATOR = "None", "a number", "an iterator"  # kinds of result


@dataclass(frozen=True)
class ChangedPlace:
    """A part of a patch: lines of a function, or names that functions read."""

    path: str
    name: str
    lines: frozenset[int] = frozenset()
    read_as: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Callee:
    module: str
    qualname: str  # a property's setter ends in `.setter`
    is_method: bool = False
    is_property: bool = False
    is_async: bool = False


@dataclass(frozen=True)
class Argument:
    name: str
    text: str  # source, or what to call an object that a test built
    is_source: bool = True
    by_keyword: bool = False


class InputKind(Enum):
    TESTED = "tested"  # a call that a test made
    NEAR = "near"  # such a call, with one small change
    LIKE = "like"  # other values from the domain of those calls
    EDGE = "edge"  # such a call with an empty value or the like, which may be outside the domain
    UNTESTED = "untested"  # a call to a function that no test called


@dataclass(frozen=True)
class Input:
    kind: InputKind
    callee: Callee
    arguments: tuple[Argument, ...]
    imports: Mapping[str, tuple[str, str]]  # the module and attribute of each name in the source
    origin: CallId | None = None  # the tested call that it is, or is made from
    size: float = 0.0
    seconds: float = 0.0  # of processor time, which the tested call took
    reads_clock: bool = False  # so two runs may well differ in its value

    @property
    def is_source(self) -> bool:
        return all(argument.is_source for argument in self.arguments)


class CallEnding(Enum):
    RETURNED = "returned"
    REFUSED = "refused"  # by a raise of the project's own
    CRASHED = "crashed"
    HUNG = "hung"
    ACTED = "acted"  # it was stopped before it wrote a file or the like
    NOT_MADE = "not made"  # the program lacks the function, the parameter or the object


@dataclass(frozen=True)
class CallResult:
    ending: CallEnding
    key: str = ""  # equal for equal behaviour, also across programs
    shown: str = ""  # the value, or the exception's class
    effects: str = ""  # what it printed, and how it left its arguments
    source: str | None = None  # of a plain value
    kind: str = ""  # of the value, in words: "a list", "an iterator"
    changed_arguments: tuple[str, ...] = ()  # the parameters whose objects it changed in place
    broken_hint: str = ""  # the return hint, where the value does not fit it
    is_outside_hints: bool = False  # an argument does not fit its parameter's hint
    reached: frozenset[str] = frozenset()  # the names of the places that it ran
    depended_on: frozenset[str] = frozenset()  # such as the clock; see `effects`
    index: int = 0  # of the input
    program: int = 0  # that gave it, as the judge numbers them

    @property
    def returned(self) -> bool:
        return self.ending is CallEnding.RETURNED


class Obstacle(Enum):
    """Why a call was left out, as the end of a sentence."""

    ACTS = "it writes files, starts processes or opens connections"
    VARIES = "it gives different results for the same arguments"
    SLOW = "its calls take too long to repeat"
    NO_COPY = "the arguments that the tests pass cannot be copied"
    NOT_REPEATABLE = "the tests' calls cannot be made again outside the tests"


@dataclass(frozen=True)
class Wanted:
    """What the first run is to make inputs for."""

    places: tuple[ChangedPlace, ...]  # of all the patches
    modules: Mapping[str, str]  # by path: those that change, and those that use their constants
    failing: tuple[str, ...]
    constants: tuple[int | float | str, ...]  # in the changed code
    has_old_code: bool  # to compare with, as there is not for a stub
