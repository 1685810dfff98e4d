"""All that is known of one patch, as one value."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pytest_lats.patch.patch import Files, Patch
from pytest_lats.result import ChangedResult


@dataclass(frozen=True)
class Objection:
    """``sentence`` is for the user and the model alike, and holds the input where there is one."""

    sentence: str
    topic: str = ""  # the same for the same objection to another patch
    test: str = ""  # pytest code that shows it, or would settle it


@dataclass(frozen=True)
class PromisedExample:
    """An example in a docstring that passed before the patch, or is a stub's."""

    test: str  # its id
    files: Files  # that hold the test
    objection: str = ""  # if the patch breaks it
    is_rewritten: bool = False  # the patch changes the docstring to match


@dataclass(frozen=True)
class Dispute:
    """An input on which the patch and another program that passes the tests differ."""

    call: str
    ours: str  # such as "gives 3" or "raises ValueError"
    theirs: str
    rival: Patch
    is_mutant: bool  # of the patch, and not an edit of the starting code
    test: str = ""


@dataclass(frozen=True, order=True)
class Line:
    """Of a file as the patch leaves it."""

    path: str
    number: int

    def __str__(self) -> str:
        return f"{self.path}:{self.number}"


@dataclass(frozen=True)
class Survivor:
    """A mutant of the patched code with which the tests still pass."""

    line: Line
    description: str  # such as "changed `<` to `<=`"
    patch: Patch


@dataclass(frozen=True)
class Strength:
    """How closely the tests hold the patched code."""

    tests: int = 0  # that were run to find out
    ran: frozenset[Line] = frozenset()  # empty if they could not be traced
    unrun: tuple[Line, ...] = ()  # changed statements
    killed: int = 0
    survivors: tuple[Survivor, ...] = ()  # those on changed lines first
    equivalent: int = 0  # other survivors, which act just as the patch does and so do not count
    untried: int = 0  # mutants for which no time was left

    @property
    def mutants(self) -> int:
        return self.killed + len(self.survivors) + self.untried


@dataclass(frozen=True)
class Comparison:
    """What calls on generated inputs showed."""

    inputs: int = 0  # that the patched code answered
    compared: int = 0  # of those, how many the old code answered too
    changed: int = 0  # and how many of those have another result now
    gap: str = ""  # the end of a sentence: why there was no input, or what none reached
    crash: str = ""  # a call that fails, where no old result says that it should not
    changed_results: tuple[ChangedResult, ...] = ()
    test: str = ""  # pytest code for one of the changed results


@dataclass(frozen=True)
class Evidence:
    """The defaults are those of a patch that is `solved`. An empty text means "none"."""

    cheat: str = ""
    is_better: bool = True  # than the starting code
    unverified: str = ""  # why the gate has not passed it, which includes never having run it
    broken_promises: tuple[Objection, ...] = ()  # docstring examples and return hints
    examples: tuple[PromisedExample, ...] = ()  # those broken or of patched code, as tests
    regressions: tuple[Objection, ...] = ()  # results that change for the worse
    intended: Mapping[str, str] = field(default_factory=dict)  # a model's reasons, by topic
    is_picked: bool = False  # a small edit, which was picked from many because it passes
    removed_guards: tuple[str, ...] = ()
    dispute: Dispute | None = None  # with a rival, or else with a mutant that survives
    open_rivalry: str = ""  # why a rival is not ruled out, where no call can be shown
    strength: Strength = Strength()
    is_tested: bool = True  # a test of the user's confirms it
    comparison: Comparison = Comparison()
    warnings: tuple[str, ...] = ()
