"""Children that keep a function's lines up to a doubtful one, and are written again from there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pytest_lats.errors import Rejected
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model, TooLong
from pytest_lats.patch.target import Target
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model import lines
from pytest_lats.proposers.model.prompting import Prompter
from pytest_lats.proposers.model.proposer import patch_in
from pytest_lats.proposers.model.statements import suspect_statements
from pytest_lats.proposers.model.view import View
from pytest_lats.proposers.prompts import Feedback
from pytest_lats.proposers.replies import Contradiction, NoEdit
from pytest_lats.result import Origin

_LONGEST_TAIL = 20  # lines, since the model does not see those that it replaces


@dataclass
class TailWriter:
    model: Model
    prompter: Prompter
    budget: Budget
    tokens: int = 0  # that its replies have taken

    def candidates(
        self, view: View, target: Target, scores: Mapping[int, float], number: int
    ) -> Iterator[Candidate]:
        """The first tail starts at the first of the most suspect lines, and later ones at the next.

        ``scores`` says how suspect each line is, and ``number`` counts the tails of this function.
        """
        file, function = view.sources[target.path], lines.function_at(target, view, self.prompter)
        if function is None:
            return
        suspects = suspect_statements(file, function, scores)
        starts = [each for each in suspects if function.last - each.start <= _LONGEST_TAIL]
        if not starts:
            return
        start = starts[(number - 1) % len(starts)]
        prefill = lines.prefill(file.lines[function.first - 1 : start.start], start.line.indent)
        feedback = Feedback(number=number)
        try:
            prompt = self.prompter.narrow(view, (target,), feedback, self.model, anew=True)
            reply = self.model.ask(replace(prompt, prefill=prefill), self.budget)
            self.tokens += reply.tokens
            patch = patch_in(reply, view, [target], self.prompter, small=True)
        except (Rejected, NoEdit, Contradiction, TooLong):
            return
        old = "".join(file.lines[start.start : function.last])
        novelty = lines.novelty(old, reply.text.removeprefix(prefill))
        yield Candidate(patch, Origin.MODEL, f"from line {start.start + 1} on", novelty=novelty)
