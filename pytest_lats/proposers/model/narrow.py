"""One try by a small model: a single request, about one place."""

import ast
import copy
from dataclasses import dataclass, replace

from pytest_lats.errors import Rejected
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model, Prompt
from pytest_lats.patch import definitions as defs
from pytest_lats.patch import layout
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import touched
from pytest_lats.proposers import prompts, reflections
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model import spans
from pytest_lats.proposers.model.excerpts import excerpts
from pytest_lats.proposers.model.questions import (
    Answer,
    Question,
    Refusal,
    ask_within_window,
    patch_in,
)
from pytest_lats.proposers.model.view import View
from pytest_lats.proposers.replies import Contradiction, NoEdit
from pytest_lats.result import Origin
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.sources import Sources

# Tokens beyond what is essential. On a CPU, a model reads only about 40 of them a second.
_ALLOWANCE, _LOCAL_ALLOWANCE = 4000, 500
_LEAST_TRIES = 6  # that the cap on tokens should pay for, which limits the allowance too
_CRASH_MARGIN = 20  # lines on each side of a failure that lies in no function


@dataclass(frozen=True)
class NarrowPrompts:
    model: Model
    start: Sources
    access: Access
    hint: str | None
    cap: int  # on the run's tokens

    def answer(self, question: Question, budget: Budget) -> Answer:
        """Safe on any thread."""
        try:
            _, reply = ask_within_window(self.model, lambda: self._prompt(question), budget)
        except Rejected as too_long:
            return Answer(question, refusal=Refusal(str(too_long)), was_asked=False)
        answer = Answer(question, is_replayed=reply.cached)
        view, place = question.view, question.place
        try:
            patch = patch_in(reply, view, place, self.start.files, self.access, small=True)
        except Contradiction as claim:
            return replace(answer, contradiction=str(claim))
        except (NoEdit, Rejected) as refusal:
            return replace(answer, refusal=Refusal(str(refusal)))
        return replace(answer, candidate=Candidate(patch, Origin.MODEL))

    def _prompt(self, question: Question) -> Prompt:
        """Raises Rejected if the place does not fit the window."""
        view, place, model = question.view, question.place, self.model
        opening = signature = ""
        only = view.sources.find(place[0]) if len(place) == 1 else None
        if only and isinstance(only.node, defs.Function):
            opening, signature = _opening(view.sources[place[0].path], only), _signature(only.node)
        helpers = [target for target in self._added_functions(view) if target not in place]
        root = next(view.lineage())
        shown = excerpts(place, root.failing, self.start, self.access.project)
        is_stub = view.parent is None and bool(view.unwritten)
        request = prompts.NarrowRequest(
            names=[target.qualname or target.path for target in place],
            path=", ".join(dict.fromkeys(target.path for target in place)),
            code="\n".join(filter(None, (source_of(t, view) for t in (*helpers, *place)))),
            opening=opening,
            signature=signature,
            excerpts=[each for each in shown if view.may_show(each.path, self.access)],
            is_stub=is_stub,
            retry=view.parent is not None,
            hint=self.hint,
            # How a stub fails says nothing.
            failure="" if is_stub else reflections.brief_traceback(view.run, view.sources),
            reflections=question.feedback.reflections,
            refusal=question.after.why if question.after else "",
        )
        allowance = _LOCAL_ALLOWANCE if model.prefills else _ALLOWANCE
        allowance = min(allowance, self.cap // _LEAST_TRIES)
        prompt = prompts.for_code(
            request, prefills=model.prefills, allowance=allowance, window=model.window
        )
        return replace(prompt, temperature=question.temperature)

    def _added_functions(self, view: View) -> list[Target]:
        """The helpers that earlier tries have written, which the place may call."""
        return [
            target
            for target in touched(self.start.files, view.patch)
            if "." not in target.qualname
            and view.sources.find(target)
            and not self.start.find(target)
        ]


def source_of(target: Target, view: View) -> str:
    """A definition or a constant at the left margin, or a file around where it fails."""
    file = view.sources[target.path]
    if not spans.is_text(file):
        return ""
    found = spans.of_target(target, view.sources)
    if not target.qualname:
        frames = [f for each in view.failing if each.failure for f in each.failure.frames]
        line = next((frame.line for frame in reversed(frames) if frame.path == file.path), 1)
        found = [spans.around(file, line, _CRASH_MARGIN)]
    return "".join(layout.at_margin(file.lines[span.first - 1 : span.last]) for span in found)


def _opening(file: SourceFile, function: defs.Definition) -> str:
    """It runs on into the body's first line.

    A line's end is one token with the quotes or the colon before it. Left to write the end alone,
    a model puts spaces, a comment or an expression there. The last space of the indentation is one
    token with the word after it, so that is left to the model too.
    """
    unit = layout.unit_of(file.lines, [function.node])
    return f"{defs.header_of(file, function).rstrip()}\n{unit[:-1]}"


def _signature(node: defs.Function) -> str:
    bare = copy.copy(node)
    bare.body, bare.decorator_list = [], []
    return ast.unparse(bare)
