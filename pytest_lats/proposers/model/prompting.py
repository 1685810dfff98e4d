"""From a node's view to a prompt that fits the model and the task's share of the tokens."""

import ast
import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model, Prompt, estimate_tokens
from pytest_lats.patch import definitions as defs
from pytest_lats.patch import layout
from pytest_lats.patch.diff import diff
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import touched
from pytest_lats.proposers import prompts
from pytest_lats.proposers.model import spans
from pytest_lats.proposers.model.excerpts import excerpts
from pytest_lats.proposers.model.packing import pack
from pytest_lats.proposers.model.reading import Reading
from pytest_lats.proposers.model.view import Place, View
from pytest_lats.proposers.prompts import Feedback, NarrowRequest, WideRequest
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.sources import Sources

# Tokens of code for a large model, by our estimate, which is about a third over four
# characters a token. They go in steps so that a rerun finds its cached replies.
_ALLOWANCES = (12_000, 9000, 6000, 4000, 2000, 1000, 500, 250)
_LONGEST_REPLY = 8192
_NO_WINDOW = 10**6  # of a project's own proposer
# Tokens beyond what is essential, for a small model. On a CPU it reads about 40 of them a second.
_SMALL_ALLOWANCE, _LOCAL_ALLOWANCE = 4000, 500
_MOST_FILES, _MOST_CHANGE = 60, 6000  # paths, and characters of a diff
_CRASH_MARGIN = 20


@dataclass(frozen=True)
class Prompter:
    start: Sources
    to_write: Sequence[Target]  # empty for a repair
    access: Access
    hint: str | None
    share: int  # the tokens that the task had at its start
    budget: Budget

    def wide(
        self,
        view: View,
        feedback: Feedback,
        readings: Sequence[Reading],
        model: Model | None,
        *,
        may_read: bool,
    ) -> Prompt:
        """Raises Rejected if the least that is needed does not fit the window."""
        window = model.window if model else _NO_WINDOW
        reply = min(_LONGEST_REPLY, window // 3)
        room = model.prompt_room(reply) if model else window
        request = WideRequest(
            to_write=self.to_write,
            suspects=[target for place in view.places for target in place],
            only=self.access.named,
            listings=(),
            other_files=(),
            change=diff(self.start.files, view.patch.files)[:_MOST_CHANGE],
            readings=_latest(readings, room // 2),
            may_read=may_read,
        )
        rest = estimate_tokens(prompts.for_patch(request, feedback, self.hint, reply).text)
        most = min(room - rest, self.budget.tokens_left // 2)  # so that another try can follow
        project, check_clock = self.access.project, self.budget.check_clock
        for allowance in [*(step for step in _ALLOWANCES if step <= most), 0]:
            listings = pack(view, self.to_write, allowance, self.access, project, check_clock)
            others = self._other_files(view, {each.path for each in listings}, allowance // 20)
            request = replace(request, listings=listings, other_files=others)
            prompt = prompts.for_patch(request, feedback, self.hint, reply)
            if estimate_tokens(prompt.text) <= room:
                return prompt
        names = ", ".join(target.qualname for target in self.to_write)
        raise prompts.too_long(names or "The failing test", window)

    def narrow(
        self, view: View, place: Place, feedback: Feedback, model: Model, *, anew: bool = False
    ) -> Prompt:
        """``anew`` leaves out the body. Raises Rejected if the place does not fit the window."""
        found = [(view.sources[target.path], view.sources.find(target)) for target in place]
        opening = signature = ""
        if len(found) == 1:
            [(file, only)] = found
            if only and isinstance(only.node, defs.Function):
                opening, signature = _opening(file, only), _signature(only.node)
        new = (t for t in touched(self.start.files, view.patch) if not self.start.find(t))
        helpers = [
            t for t in new if t not in place and "." not in t.qualname and view.sources.find(t)
        ]
        root = next(view.lineage())
        shown = excerpts(place, root.failing, self.start, self.access.project)
        request = NarrowRequest(
            names=[target.qualname or target.path for target in place],
            path=", ".join(dict.fromkeys(target.path for target in place)),
            code="\n".join(filter(None, (source_of(t, view) for t in (*helpers, *place)))),
            opening=opening,
            signature=signature,
            excerpts=[each for each in shown if view.may_show(each.path, self.access)],
            is_stub=anew or (view.parent is None and bool(self.to_write)),
            retry=view.parent is not None and not anew,
        )
        allowance = min(_LOCAL_ALLOWANCE if model.prefills else _SMALL_ALLOWANCE, self.share // 6)
        return prompts.for_code(
            request,
            feedback,
            self.hint,
            prefills=model.prefills,
            allowance=allowance,
            window=model.window,
        )

    def _other_files(self, view: View, shown: set[str], tokens: int) -> list[str]:
        """Those beside the files that are shown come first."""
        folders = {path.rpartition("/")[0] for path in shown}
        paths = [path for path in view.sources.files if path not in shown]
        paths.sort(key=lambda path: (path.rpartition("/")[0] not in folders, path))
        listed: list[str] = []
        for path in filter(self.access.is_project_code, paths):
            tokens -= estimate_tokens(path) + 1
            if tokens < 0 or len(listed) == _MOST_FILES:
                break
            listed.append(path)
        return listed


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


def _latest(readings: Sequence[Reading], tokens: int) -> list[Reading]:
    """The newest answers that fit. The very newest is cut to fit."""
    kept: list[Reading] = []
    for reading in reversed(readings):
        size = estimate_tokens(reading.answer)
        if size > tokens and not kept:
            cut = reading.answer[: len(reading.answer) * tokens // size]
            return [Reading(reading.request, f"{cut}\n# ... cut here, to fit the window.")]
        if size <= tokens:
            kept.insert(0, reading)
            tokens -= size
    return kept


def _opening(file: SourceFile, function: defs.Definition) -> str:
    """It runs on into the body's first line.

    A line's end is one token with the quotes or the colon before it. Left to write the end alone,
    a model puts spaces, a comment or an expression there.
    """
    unit = layout.unit_of(file.lines, [function.node])
    return f"{defs.header_of(file, function).rstrip()}\n{prompts.begun_line(unit)}"


def _signature(node: defs.Function) -> str:
    bare = copy.copy(node)
    bare.body, bare.decorator_list = [], []
    return ast.unparse(bare)
