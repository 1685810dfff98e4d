"""Children smaller than a function: a small model writes one line of it at a time.

The model is shown the function only as far as that line, since it would copy what it saw. Each
request begins with the one before it, so the server reads the function once for the whole sweep.
"""

import keyword
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from pytest_lats.errors import Rejected
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model, Prompt, TooLong
from pytest_lats.patch import definitions as defs
from pytest_lats.patch import layout
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import changes_nothing
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model.prompting import Prompter
from pytest_lats.proposers.model.statements import (
    Statement,
    head_of,
    statements_around,
    suspect_statements,
    with_lines,
    with_lines_before,
)
from pytest_lats.proposers.model.unset import unset_variable
from pytest_lats.proposers.model.view import View
from pytest_lats.proposers.prompts import STAND_IN_DOCSTRING, Feedback, begun_line
from pytest_lats.proposers.reflections import brief_traceback
from pytest_lats.result import Origin

_LINE_TOKENS = 48


@dataclass
class Sweeper:
    model: Model
    prompter: Prompter
    budget: Budget
    tokens: int = 0  # that its replies have taken

    def candidates(
        self, view: View, target: Target, scores: Mapping[int, float], number: int
    ) -> Iterator[Candidate]:
        """The function with one line rewritten or inserted, from the top down.

        ``scores`` says how suspect each line is, and ``number`` counts the sweeps of this function.
        """
        file, function = view.sources[target.path], function_at(target, view, self.prompter)
        if function is None:
            return
        try:
            yield from self._assignments(view, target, function, number)
            prompt = self.prompter.narrow(
                view, (target,), Feedback(number=number), self.model, anew=True
            )
            suspects = suspect_statements(file, function, scores)
            for statement in sorted(suspects, key=lambda each: each.start):
                above = _lines_above(file, function, statement)
                for written in self._versions(prompt, above, statement.line):
                    unlike = novelty(statement.line.text, "".join(written))
                    for changed, note in with_lines(file, statement, written):
                        yield from self._candidate(view, changed, note, unlike)
        except (Rejected, TooLong):
            return  # the function does not fit the window

    def _assignments(
        self, view: View, target: Target, function: defs.Definition, number: int
    ) -> Iterator[Candidate]:
        """A line that sets a variable which is read unset. The model sees how it is used."""
        file = view.sources[target.path]
        unset = unset_variable(view.failing, file, function)
        if unset is None:
            return
        feedback = Feedback(failure=brief_traceback(view.run, view.sources), number=number)
        prompt = self.prompter.narrow(view, (target,), feedback, self.model)
        for statement in statements_around(file, function, unset.line):
            above = _lines_above(file, function, statement)
            written = self._next_line(prompt, above, statement.line.indent, f"{unset.name} =")
            value = written.partition("=")[2].strip()
            is_alias = value.isidentifier() and not keyword.iskeyword(value)
            if written and not is_alias:  # which would hide a misspelt name, and not mend it
                for changed, note in with_lines_before(file, statement, [written]):
                    yield from self._candidate(view, changed, note, 0.0)

    def _candidate(
        self, view: View, changed: SourceFile, note: str, unlike: float
    ) -> Iterator[Candidate]:
        start = self.prompter.start.files
        patch = view.patch.then(Patch({changed.path: changed.data})).against(start)
        if not changes_nothing(start, patch):
            yield Candidate(patch, Origin.MODEL, note, novelty=unlike)

    def _versions(
        self, prompt: Prompt, above: Sequence[str], old: layout.LogicalLine
    ) -> Iterator[list[str]]:
        """What the model would put there, and if that is about something else, the old line anew.

        A version is one line, or a new block's header and its first line.
        """
        first = self._next_line(prompt, above, old.indent)
        if _opens_block(first) and not _opens_block(old.rows[-1]):
            if second := self._next_line(prompt, [*above, first], old.indent + old.unit):
                yield [first, second]
        elif first:
            yield [first]
        head = head_of(old.text)
        if not head or head == head_of(first):
            return
        if again := self._next_line(prompt, above, old.indent, head):
            yield [again]

    def _next_line(self, prompt: Prompt, above: Sequence[str], indent: str, begun: str = "") -> str:
        start = prefill(above, indent, begun)
        prompt = replace(prompt, prefill=start, stop=("\n",), max_tokens=_LINE_TOKENS)
        reply = self.model.ask(prompt, self.budget)
        self.tokens += reply.tokens
        code = reply.text.rpartition("\n")[2].strip()
        if reply.cut or not code or code.startswith("#"):
            return ""
        return f"{indent}{code}\n"


def function_at(target: Target, view: View, prompter: Prompter) -> defs.Definition | None:
    """The target's definition, if it is a function that may be edited."""
    found = view.sources.find(target)
    if found and isinstance(found.node, defs.Function) and prompter.access.allows(target):
        return found
    return None


def prefill(above: Sequence[str], indent: str, begun: str = "") -> str:
    """A reply that has got as far as the next line of a function, or ``begun`` of that line."""
    inner = indent.removeprefix(layout.indent_of(above[0]))
    return f"```python\n{layout.at_margin(above)}{inner + begun if begun else begun_line(inner)}"


def novelty(old: str, new: str) -> float:
    return 1 - SequenceMatcher(None, old, new).ratio()


def _lines_above(file: SourceFile, function: defs.Definition, statement: Statement) -> list[str]:
    """With a docstring, since the model would otherwise write one in place of the first line."""
    above = list(file.lines[function.first - 1 : statement.start])
    if not defs.has_docstring(function.node):
        body = defs.signature_end(file, function.node) - function.first + 1
        indent = layout.indent_of(file.lines[function.node.body[0].lineno - 1])
        above.insert(body, f"{indent}{STAND_IN_DOCSTRING}\n")
    return above


def _opens_block(row: str) -> bool:
    return row.partition("  #")[0].rstrip().endswith(":")
