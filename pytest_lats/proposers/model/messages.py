"""The facts that go into each message to a large model. ``prompts.py`` words them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pytest_lats.llm.model import estimate_tokens
from pytest_lats.patch.diff import diff
from pytest_lats.patch.touched import touched
from pytest_lats.proposers import prompts, reflections
from pytest_lats.proposers.model.history import recent_change
from pytest_lats.proposers.model.packing import pack
from pytest_lats.proposers.model.questions import Feedback
from pytest_lats.proposers.model.view import View
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.sources import Sources
from pytest_lats.worker.outcomes import Status

# Tokens of code, by our estimate, which is about a third over four characters a token. A short
# prompt and a cheap second turn cost less than a long prompt: see docs/benchmarks.md.
_FIRST_ALLOWANCE = 2600
_LATER_ALLOWANCE = 1200  # for each further cause of failure, and for a later message
_LONGEST_DIFF = 2000  # characters; a longer change is given by the names of what it touches


@dataclass(frozen=True)
class Messages:
    start: Sources
    access: Access
    hint: str | None
    check_clock: Callable[[], None]
    _situations: dict[tuple[View, int], prompts.Situation] = field(default_factory=dict)

    def first(self, view: View, feedback: Feedback, room: int, window: int) -> str:
        """All that a model needs to start on this node. Raises Rejected if that passes ``room``."""
        allowance = _FIRST_ALLOWANCE + _LATER_ALLOWANCE * (view.causes - 1)
        while True:
            message = prompts.first_message(self._situation(view, allowance), feedback)
            if estimate_tokens(message) <= room:
                return message
            if not allowance:
                what = ", ".join(target.qualname for target in view.unwritten)
                raise prompts.too_long(what or "The failing test", window)
            allowance //= 4

    def _situation(self, view: View, allowance: int) -> prompts.Situation:
        """Each try at a node starts from the same facts, and finding them means running git."""
        if (view, allowance) not in self._situations:
            change = diff(self.start.files, view.patch.files)
            if len(change) > _LONGEST_DIFF:
                names = [target.qualname for target in touched(self.start.files, view.patch)]
                change = reflections.listed([name for name in names if name])
            self._situations[view, allowance] = prompts.Situation(
                only=self.access.named,
                open_tests=sorted(self.access.open_tests),
                hint=self.hint,
                failures=reflections.failures_by_cause(view.run, view.sources, view.causes),
                shown=pack(view, allowance, self.access, self.check_clock),
                recent_change=recent_change(view, self.access),
                own_change=change,
            )
        return self._situations[view, allowance]

    def what_happened(self, view: View, feedback: Feedback) -> str:
        """What the last reply's edits did, with any code that has only now come into question."""
        if feedback.objection:
            return prompts.objection(feedback)
        assert view.parent
        passed_before = view.parent.run.having(Status.PASSED)
        passing, failing = view.run.having(Status.PASSED), view.run.having(Status.FAILED)
        said = "\n".join(turn.message + turn.reply for turn in view.turns)
        return prompts.outcome(
            mended=[test for test in passing if test not in passed_before],
            broken=[test for test in failing if test in passed_before],
            reflection=feedback.reflections[-1],
            failures=reflections.failures_by_cause(view.run, view.sources, view.causes),
            shown=pack(view, _LATER_ALLOWANCE, self.access, self.check_clock, said),
        )
