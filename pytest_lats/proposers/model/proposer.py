"""One try: a prompt, any rounds of reading, and a candidate or the reason that there is none.

A question is put together, and its answer taken in, on the search's own thread and in the search's
order. Only ``answer`` runs beside it, so the same replies give the same search.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pytest_lats.errors import Rejected, Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model, Reply, TooLong, estimate_tokens
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import changes_nothing, touched, touched_existing
from pytest_lats.proposers import reflections
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model.prompting import Prompter
from pytest_lats.proposers.model.reading import Reader, Reading, ReadRequest
from pytest_lats.proposers.model.view import Place, View
from pytest_lats.proposers.prompts import Feedback
from pytest_lats.proposers.replies import Contradiction, NoEdit, Value, read_patch, read_requests
from pytest_lats.result import Origin

OwnProposer = Callable[[list[str], str], str | None]  # the hook: targets and a prompt to a reply

_CLAIMS_TO_BELIEVE = 2
_SECOND_GUESS = 0.5  # how much less likely each lower suspect is to be asked about first
_READING_ROUNDS, _REQUESTS_A_ROUND = 6, 12
_LESSONS_SHOWN = 2
_MOST_REFUSAL = 2000  # characters
_NOTHING_NEW = "Its requests have all been answered above. Reply with edits, or ask for more."


@dataclass(frozen=True)
class Question:
    view: View
    place: Place
    feedback: Feedback
    readings: tuple[Reading, ...]  # those of the node and of its ancestors


@dataclass(frozen=True)
class Answer:
    question: Question
    candidate: Candidate | None = None
    refusal: str = ""  # why there is no candidate
    contradiction: str = ""
    readings: tuple[Reading, ...] = ()  # the new ones
    cached: bool = False  # an earlier run has paid for every reply
    tokens: int = 0  # that its replies took when they were first drawn
    asked: bool = True  # False where the prompt did not fit, or nobody was there to answer


class ModelProposer:
    """Asks the project's own proposer, if it has one, and otherwise the model."""

    def __init__(
        self, model: Model | None, own: OwnProposer | None, prompter: Prompter, reader: Reader
    ) -> None:
        self._model, self._own, self._prompter, self._reader = model, own, prompter, reader
        self.answers = 0
        self.refusal = ""  # why the last reply that held no candidate did not
        self.was_refused = False  # whether the latest reply was such a one
        self.contradictions: list[str] = []
        self.read: list[str] = []  # every request that was answered
        self._lessons: list[str] = []
        self._tries: Counter[tuple[int, Place]] = Counter()  # by node
        self._closed: set[tuple[int, Place]] = set()
        self._gained: set[Place] = set()
        self._readings: dict[int, list[Reading]] = defaultdict(list)

    def tell(self, lesson: str) -> None:
        """Say this in every later prompt."""
        if lesson not in self._lessons:
            self._lessons.append(lesson)

    def favour(self, place: Place) -> None:
        self._gained.add(place)

    def question(self, view: View, reflected: Sequence[str]) -> Question | None:
        """The next try at a node. None if no prompt for it can be answered."""
        place = self._next_place(view)
        if place is None:
            return None
        self._tries[view.node, place] += 1
        number = self._tries.total()
        failure = ""
        if view.parent or not self._prompter.to_write:  # how a stub fails says nothing
            describe = reflections.brief_traceback if self._is_small else reflections.full_traceback
            failure = describe(view.run, view.sources)
        feedback = Feedback(
            failure=failure,
            reflections=list(dict.fromkeys([*self._lessons[-_LESSONS_SHOWN:], *reflected])),
            refusal=self.refusal[:_MOST_REFUSAL] if self.was_refused else "",
            number=number,
            numbered=number > 1 and self._numbers_tries,
        )
        return Question(view, place, feedback, tuple(self._known_at(view)))

    def answer(self, question: Question, budget: Budget) -> Answer:
        """Safe on any thread."""
        new: list[Reading] = []
        cached, tokens = True, 0
        for rounds_left in range(_READING_ROUNDS, -1, -1):
            try:
                reply, origin = self._reply(question, new, rounds_left > 0, budget)
            except Rejected as too_long:
                return Answer(question, refusal=str(too_long), readings=tuple(new), asked=False)
            if reply is None:
                return Answer(question, asked=False)
            cached = cached and reply.cached
            tokens += reply.tokens
            answer = Answer(question, readings=tuple(new), cached=cached, tokens=tokens)
            try:
                patch = self._patch(reply, origin, question)
            except Contradiction as claim:
                return replace(answer, contradiction=str(claim))
            except NoEdit as no_edit:
                try:
                    requests = self._requests(reply, question, new, no_edit, rounds_left > 0)
                except Rejected as refusal:
                    return replace(answer, refusal=str(refusal))
                for request in requests:
                    new.append(self._reader.answer(request, question.view))
                    self.read.append(str(request))
            except Rejected as refusal:
                return replace(answer, refusal=str(refusal))
            else:
                read = tuple(str(each.request) for each in new)
                return replace(answer, candidate=Candidate(patch, origin, read=read))
        raise AssertionError("the last round answers no requests")

    def take(self, answer: Answer) -> None:
        """Learn from an answer. Raises Stop once the model has insisted on a contradiction."""
        question = answer.question
        self._readings[question.view.node] += answer.readings
        self.refusal = answer.refusal or self.refusal
        if not answer.asked:
            self._closed.add((question.view.node, question.place))
            return
        self.answers += 1
        self.was_refused = bool(answer.refusal)
        if answer.contradiction:
            self.contradictions.append(answer.contradiction)
            if len(self.contradictions) >= _CLAIMS_TO_BELIEVE:
                raise Stop(StopReason.CONTRADICTION)

    @property
    def _is_small(self) -> bool:
        return self._model is not None and self._model.is_small

    @property
    def _numbers_tries(self) -> bool:
        """A small model's fresh tries share one prompt, until a reply to it has been no use."""
        if not self._is_small:
            return True
        # A begun reply comes after the number, so the server would read it again for every try.
        return bool(self.refusal) and not (self._model and self._model.prefills)

    def _next_place(self, view: View) -> Place | None:
        """The likeliest, until its tries have come to nothing."""
        places = [place for place in view.places or [()] if (view.node, place) not in self._closed]

        def promise(place: Place) -> float:
            likely = _SECOND_GUESS ** places.index(place)
            if place in self._gained:
                likely += 1
            return float(likely / (1 + self._tries[view.node, place]) ** 2)

        return max(places, key=promise, default=None)

    def _known_at(self, view: View) -> list[Reading]:
        known: dict[ReadRequest, Reading] = {}
        for ancestor in view.lineage():
            for reading in self._readings[ancestor.node]:
                request = reading.request
                if ancestor is view:
                    known[request] = reading
                elif isinstance(request, Value):
                    known[request] = replace(reading, is_stale=True)
                else:
                    known[request] = self._reader.answer(request, view)
        return list(known.values())

    def _reply(
        self, question: Question, new: Sequence[Reading], may_read: bool, budget: Budget
    ) -> tuple[Reply | None, Origin]:
        view, feedback, model = question.view, question.feedback, self._model
        readings = [*question.readings, *new]
        if self._own:
            prompt = self._prompter.wide(view, feedback, readings, None, may_read=may_read)
            targets = [str(target) for target in question.place]
            text = budget.wait_for(partial(self._own, targets, prompt.text))
            if text is not None:
                return Reply(text, tokens=estimate_tokens(prompt.text + text)), Origin.HOOK
        if model is None:
            return None, Origin.HOOK
        while True:
            window = model.window
            if model.is_small:
                prompt = self._prompter.narrow(view, question.place, feedback, model)
            else:
                prompt = self._prompter.wide(view, feedback, readings, model, may_read=may_read)
            try:
                return model.ask(prompt, budget), Origin.MODEL
            except TooLong:
                if model.window >= window:  # otherwise the server has just told us its window
                    raise

    def _patch(self, reply: Reply, origin: Origin, question: Question) -> Patch:
        view, start = question.view, self._prompter.start.files
        is_narrow = origin is Origin.MODEL and self._is_small
        focus = list(question.place)
        if not is_narrow:
            shown = [*self._prompter.to_write, *touched(start, view.patch), *view.ranked]
            focus = [*focus, *shown] if origin is Origin.HOOK else [*shown, *focus]
        return patch_in(reply, view, focus, self._prompter, small=is_narrow)

    def _requests(
        self,
        reply: Reply,
        question: Question,
        new: Sequence[Reading],
        no_edit: NoEdit,
        may_read: bool,
    ) -> list[ReadRequest]:
        """The requests that are still to be answered. Raises Rejected if there are none."""
        requests = read_requests(reply.text)
        if not requests or (self._is_small and not self._own):
            raise no_edit
        if not may_read:
            raise Rejected(f"It went on reading after {_READING_ROUNDS} rounds, and made no edit.")
        known = {each.request for each in (*question.readings, *new) if not each.is_stale}
        fresh = [request for request in dict.fromkeys(requests) if request not in known]
        if not fresh:
            raise Rejected(_NOTHING_NEW)
        return fresh[:_REQUESTS_A_ROUND]


def patch_in(
    reply: Reply, view: View, focus: Sequence[Target], prompter: Prompter, *, small: bool
) -> Patch:
    """The whole change from the starting code. Raises as ``read_patch`` does."""
    access, start = prompter.access, prompter.start.files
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
