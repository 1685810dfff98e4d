"""One try as two values: what is asked, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_lats.errors import Rejected
from pytest_lats.llm.prompt import Reply, Turn
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import changes_nothing, touched_existing
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model.reading import ReadRequest
from pytest_lats.proposers.model.view import Place, View
from pytest_lats.proposers.replies import read_patch
from pytest_lats.tasks.access import Access


@dataclass(frozen=True)
class Feedback:
    """What the search has to say about a node."""

    reflections: Sequence[str] = ()  # of its ancestors, and last its own
    objection: str = ""  # why it is no answer, though it passes the task's tests
    may_be_intended: bool = False  # INTENDED can answer that objection


@dataclass(frozen=True)
class Refusal:
    """A try that gave no new candidate. The next one at its node begins by saying why."""

    why: str
    turns: tuple[Turn, ...] = ()
    answered: tuple[ReadRequest, ...] = ()  # in those turns, of the code as it still stands


@dataclass(frozen=True)
class Question:
    view: View
    place: Place  # whose turn it is; a large model chooses for itself
    feedback: Feedback
    number: int  # of this try, within its task
    after: Refusal | None = None

    @property
    def temperature(self) -> float:
        """The first try takes the model's likeliest answer, and later ones must differ from it."""
        return 0.0 if self.number == 1 else 0.8


@dataclass(frozen=True)
class Answer:
    question: Question
    candidate: Candidate | None = None
    refusal: Refusal | None = None
    contradiction: str = ""
    is_replayed: bool = False  # an earlier run has paid for every reply
    was_asked: bool = True  # False where the prompt did not fit, or nobody was there to answer


def patch_in(
    reply: Reply, view: View, focus: Sequence[Target], start: Files, access: Access, *, small: bool
) -> Patch:
    """The whole change from the starting code. Raises as ``read_patch`` does.

    ``focus`` is where a definition belongs if the reply gives no path, likeliest first.
    """
    step = read_patch(
        reply.text,
        cut=reply.cut,
        files=view.sources.files,
        start=start,
        focus=list(dict.fromkeys(focus)),
        check_path=access.check_edit,
        small=small,
    )
    patch = view.patch.then(step).against(start)
    if changes_nothing(start, patch):
        raise Rejected("It gave the starting code back unchanged.")
    for target in touched_existing(start, patch):
        if not access.allows(target):
            named = ", ".join(map(str, access.named))
            raise Rejected(f"It changes {target}, but --lats-target names only {named}.")
    return patch
