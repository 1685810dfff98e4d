"""What every try has, with a large model or a small: a question, a request and an answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pytest_lats.errors import Rejected, Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model, Prompt, Reply, TooLong, Turn
from pytest_lats.patch.patch import Files, Patch
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import changes_nothing, touched_existing
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model.view import Place, View
from pytest_lats.proposers.replies import ReadRequest, read_patch
from pytest_lats.redact import HIDDEN, redact
from pytest_lats.tasks.access import Access

# A model may repeat itself once by chance. One that does so twice has no other answer.
MOST_REPEATS = 2


class Stuck(Stop):
    """The model has been told what is wrong with an answer, and goes on giving it."""

    def __init__(self) -> None:
        super().__init__(StopReason.EXHAUSTED, "The model keeps giving the same answer.")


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


def ask_within_window(
    model: Model, fitted_prompt: Callable[[], Prompt], budget: Budget
) -> tuple[Prompt, Reply]:
    """A server may tell its window only by refusing a prompt, which is then fitted again."""
    while True:
        window = model.window
        prompt = fitted_prompt()
        try:
            return prompt, model.ask(prompt, budget)
        except TooLong:
            if model.window >= window:
                raise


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
    _refuse_copied_redaction(view.sources.files, step)
    patch = view.patch.then(step).against(start)
    if changes_nothing(start, patch):
        raise Rejected("It gave the starting code back unchanged.")
    for target in touched_existing(start, patch):
        if not access.allows(target):
            named = ", ".join(map(str, access.named))
            raise Rejected(f"It changes {target}, but --lats-target names only {named}.")
    return patch


def _refuse_copied_redaction(shown: Files, step: Patch) -> None:
    """A model that copies code as the prompt showed it would write over a secret in that code."""
    for path, data in step.files.items():
        old, new = (each.decode(errors="replace") for each in (shown.get(path, b""), data))
        if new.count(HIDDEN) > old.count(HIDDEN) and redact(old) != old:
            raise Rejected(
                f"`{HIDDEN}` stands for a secret in {path}, and must not be written there. "
                "Send SEARCH/REPLACE blocks that leave those lines out."
            )
