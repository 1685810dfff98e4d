"""One try by a large model, or by the project's hook, as turns of a conversation.

A child's request is its parent's messages, unchanged, and one more that says what happened. So a
server can cache the prefix, and the model sees its own edits and all that it has read. Reading and
refusals are further turns of the same try. A try at the root starts from the first message.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from pytest_lats.errors import Rejected
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model, Prompt, Reply, Turn, estimate_tokens
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import touched
from pytest_lats.proposers import prompts
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model.messages import Messages
from pytest_lats.proposers.model.questions import (
    Answer,
    Question,
    Refusal,
    ask_within_window,
    patch_in,
)
from pytest_lats.proposers.model.reading import Reader, Reading
from pytest_lats.proposers.replies import (
    Contradiction,
    NoEdit,
    ReadRequest,
    read_intent,
    read_requests,
)
from pytest_lats.redact import redact
from pytest_lats.result import Origin

OwnProposer = Callable[[list[str], str], str | None]  # the hook: targets and a prompt to a reply

_READING_ROUNDS, _REQUESTS_A_ROUND = 6, 12  # the limits in docs/reference.md
# Tokens. A request that is lost on its way is charged its whole limit, so that is kept modest.
_LONGEST_REPLY, _MORE_FOR_A_STUB = 8192, 130
_NO_WINDOW = 10**6  # of the project's hook
# Each turn pays for the whole conversation again. Past this many tokens, which is over twice a
# first message, it is cheaper to start afresh even if the model must read something twice.
_LONG_CONVERSATION = 10_000


def is_long(turns: Sequence[Turn]) -> bool:
    return sum(estimate_tokens(turn.message + turn.reply) for turn in turns) > _LONG_CONVERSATION


@dataclass
class Conversations:
    model: Model | None  # None where there is none, or only a small one
    own: OwnProposer | None
    messages: Messages
    reader: Reader
    read: list[str] = field(default_factory=list)  # every request that was answered

    def answer(self, question: Question, budget: Budget) -> Answer:
        """Safe on any thread."""
        if not (self.model or self.own):
            return Answer(question, was_asked=False)
        try:
            return self._converse(question, budget)
        except Rejected as too_long:
            return Answer(question, refusal=Refusal(str(too_long)), was_asked=False)

    def _converse(self, question: Question, budget: Budget) -> Answer:
        turns, message, readings = self._opening(question)
        rounds_left, may_resend, is_replayed = _READING_ROUNDS, True, True
        while True:
            prompt, reply, origin = self._ask(question, turns, message, budget)
            if reply is None:
                return Answer(question, was_asked=False)
            if prompt.earlier != turns:  # they did not fit the window, nor did what they answered
                readings = []
            turns = (*prompt.earlier, Turn(prompt.text, reply.text))
            is_replayed = is_replayed and reply.cached
            answer = Answer(question, is_replayed=is_replayed)
            intended = read_intent(reply.text) if question.feedback.may_be_intended else ""
            requests = [each for each in read_requests(reply.text) if each not in readings]
            try:
                patch = self._patch(reply, origin, question, intended)
            except Contradiction as claim:
                refusal = Refusal(prompts.CONTRADICTION_HEARD, turns)
                return replace(answer, refusal=refusal, contradiction=str(claim))
            except NoEdit as no_edit:
                if not (requests and rounds_left):
                    why = prompts.NO_MORE_ANSWERS if read_requests(reply.text) else str(no_edit)
                    return replace(answer, refusal=Refusal(why, turns, tuple(readings)))
                message = ""
            except Rejected as refusal:
                # Edits that only need sending in another form are worth one more turn of this try.
                if not (may_resend and rounds_left):
                    return replace(answer, refusal=Refusal(str(refusal), turns, tuple(readings)))
                may_resend, message = False, prompts.refused(str(refusal))
            else:
                read = tuple(map(str, readings))
                candidate = Candidate(patch, origin, read=read, turns=turns, intended=intended)
                return replace(answer, candidate=candidate)
            if requests:
                rounds_left -= 1
                answered = self._answered(requests, question)
                readings += requests[:_REQUESTS_A_ROUND]
                # Each request repeats the one before. Say so if only one more can be paid for.
                is_last = budget.tokens_left < 3 * estimate_tokens(prompt.as_one_text)
                message = prompts.with_answers(message, answered, 0 if is_last else rounds_left)

    def _opening(self, question: Question) -> tuple[tuple[Turn, ...], str, list[ReadRequest]]:
        """The turns that a try goes on from, its message, and the requests which that answers."""
        view, after = question.view, question.after
        if after and after.turns and not is_long(after.turns):
            return after.turns, prompts.refused(after.why), list(after.answered)
        # Requests that came beside the node's edits are answered as the code now stands.
        requests = read_requests(view.turns[-1].reply) if view.turns else []
        turns = () if is_long(view.turns) else view.turns
        if turns:
            message = self.messages.what_happened(view, question.feedback)
        else:
            message = self._first_message(question, self._room)
        if after:
            message += f"\n\n{prompts.refused_earlier(after.why)}"
        if requests:
            answered = self._answered(requests, question)
            message = prompts.with_answers(message, answered, _READING_ROUNDS)
        return turns, message, requests[:_REQUESTS_A_ROUND]

    def _ask(
        self, question: Question, turns: tuple[Turn, ...], message: str, budget: Budget
    ) -> tuple[Prompt, Reply | None, Origin]:
        """The prompt as it was sent, the reply, and who gave it. The hook is asked first."""
        limit = _LONGEST_REPLY + _MORE_FOR_A_STUB * len(question.view.unwritten)
        prompt = Prompt(message, max_tokens=limit, temperature=question.temperature, earlier=turns)
        if self.own:
            targets = [str(target) for target in question.place]
            text = budget.wait_for(partial(self.own, targets, redact(prompt.as_one_text)))
            if text is not None:
                return prompt, Reply(text), Origin.HOOK
        if self.model is None:
            return prompt, None, Origin.HOOK
        sent, reply = ask_within_window(self.model, lambda: self._fitted(prompt, question), budget)
        return sent, reply, Origin.MODEL

    def _fitted(self, prompt: Prompt, question: Question) -> Prompt:
        """Where the window is too small for a conversation, only its latest message is kept."""
        room = self._room
        if estimate_tokens(prompt.as_one_text) <= room:
            return prompt
        latest = ""
        if prompt.earlier:
            latest = f"\n\n{prompt.text[:room]}"  # that many characters take under half of the room
        first = self._first_message(question, room - estimate_tokens(latest))
        return replace(prompt, text=first + latest, earlier=())

    def _first_message(self, question: Question, room: int) -> str:
        window = self.model.window if self.model else _NO_WINDOW
        return self.messages.first(question.view, question.feedback, room, window)

    @property
    def _room(self) -> int:
        """The tokens that a prompt may take. A third of the window is left for the reply."""
        if self.model is None:
            return _NO_WINDOW
        return self.model.prompt_room(min(_LONGEST_REPLY, self.model.window // 3))

    def _patch(self, reply: Reply, origin: Origin, question: Question, intended: str) -> Patch:
        view, start = question.view, self.messages.start.files
        shown = [*view.unwritten, *touched(start, view.patch), *view.ranked]
        # The hook has been told whose turn it is, and a model has not.
        focus = [*question.place, *shown] if origin is Origin.HOOK else [*shown, *question.place]
        try:
            return patch_in(reply, view, focus, start, self.messages.access, small=False)
        except NoEdit:
            # To answer an objection with nothing new is to stand by the patch. The judge sees it.
            if intended or (question.feedback.objection and not read_requests(reply.text)):
                return view.patch
            raise

    def _answered(self, requests: Sequence[ReadRequest], question: Question) -> list[Reading]:
        taken, left = requests[:_REQUESTS_A_ROUND], requests[_REQUESTS_A_ROUND:]
        self.read += map(str, taken)
        answers = [self.reader.answer(request, question.view) for request in taken]
        if left:
            answers.append(Reading(left[0], prompts.too_many_requests(_REQUESTS_A_ROUND)))
        return answers
