"""A task's tries: who is asked, about which place, and what is remembered between them.

A question is put together, and its answer taken in, on the search's own thread and in the search's
order. Only ``answer`` runs beside it, so the same replies give the same search.
"""

from collections import Counter
from dataclasses import replace

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.target import Target
from pytest_lats.proposers.model.conversation import Conversations
from pytest_lats.proposers.model.narrow import NarrowPrompts
from pytest_lats.proposers.model.questions import (
    MOST_REPEATS,
    Answer,
    Feedback,
    Question,
    Refusal,
    Stuck,
)
from pytest_lats.proposers.model.view import Place, View

_CLAIMS_TO_BELIEVE = 2  # a model that is stuck may claim a contradiction once, and then find a way
_SECOND_GUESS = 0.5  # how much less likely each lower suspect is to be asked about first
_OBJECTIONS_SHOWN = 2  # to a small model, whose prompt must stay short


class ModelProposer:
    def __init__(self, conversations: Conversations, narrow: NarrowPrompts | None) -> None:
        """``narrow`` is for a small model, which answers where the project's hook does not."""
        self._conversations, self._narrow = conversations, narrow
        self.answers = 0
        self.refusal = ""  # why the last reply that held no candidate did not
        self.was_refused = False  # whether the latest reply was such a one
        self.contradictions: list[str] = []
        self._objections: list[str] = []
        self._tries: Counter[tuple[int, Place]] = Counter()  # by node
        self._closed: set[tuple[int, Place]] = set()
        self._gained: set[Place] = set()
        self._untold: dict[int, Refusal] = {}  # by node
        self._refused: Counter[str] = Counter()  # how often each reply was

    @property
    def read(self) -> list[str]:
        """Every request to read that was answered."""
        return self._conversations.read

    def remember(self, objection: str) -> None:
        """A small model has no conversation, so each later prompt repeats this."""
        if self._narrow and objection not in self._objections:
            self._objections.append(objection)

    def favour(self, target: Target) -> None:
        """A change here has gained, so ask about it sooner."""
        self._gained.add((target,))

    def question(self, view: View, feedback: Feedback) -> Question | None:
        """The next try at a node. None if no prompt for it can be answered."""
        place = self._next_place(view)
        if place is None:
            return None
        self._tries[view.node, place] += 1
        said = [*self._objections[-_OBJECTIONS_SHOWN:], *feedback.reflections]
        feedback = replace(feedback, reflections=list(dict.fromkeys(said)))
        after = self._untold.pop(view.node, None)
        return Question(view, place, feedback, self._tries.total(), after)

    def answer(self, question: Question, budget: Budget) -> Answer:
        """Safe on any thread."""
        answer = self._conversations.answer(question, budget)
        if self._narrow and not answer.was_asked:
            return self._narrow.answer(question, budget)
        return answer

    def take(self, answer: Answer) -> None:
        """Learn from an answer. Raises Stop once the model has shown that it has no other."""
        node = answer.question.view.node
        if answer.refusal and not answer.contradiction:
            self.refusal = answer.refusal.why
        if not answer.was_asked:
            self._closed.add((node, answer.question.place))
            return
        self.answers += 1
        self.was_refused = answer.refusal is not None
        if answer.refusal:
            self._untold[node] = answer.refusal
        if answer.contradiction:
            self.contradictions.append(answer.contradiction)
            if len(self.contradictions) >= _CLAIMS_TO_BELIEVE:
                raise Stop(StopReason.CONTRADICTION)
        elif answer.refusal and answer.refusal.turns:
            reply = answer.refusal.turns[-1].reply
            self._refused[reply] += 1
            if self._refused[reply] > MOST_REPEATS:
                raise Stuck

    def take_repeat(self, answer: Answer, outcome: str) -> None:
        """An answer's program is not new. Asked the same, the model may give it yet again."""
        if answer.candidate and answer.candidate.turns:
            why = f"An earlier try gave the same program. {outcome}"
            self._untold[answer.question.view.node] = Refusal(why, answer.candidate.turns)

    def _next_place(self, view: View) -> Place | None:
        """The likeliest, until its tries have come to nothing."""
        places = [place for place in view.places or [()] if (view.node, place) not in self._closed]

        def promise(place: Place) -> float:
            likely = _SECOND_GUESS ** places.index(place)
            if place in self._gained:
                likely += 1
            return float(likely / (1 + self._tries[view.node, place]) ** 2)

        return max(places, key=promise, default=None)
