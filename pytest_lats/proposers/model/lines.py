"""Children smaller than a function: a small model writes one line of it at a time.

The model is shown the function only as far as that line, since it would copy what it saw. Each
request begins with the one before it, so the server reads the function once for the whole sweep.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from pytest_lats.errors import Rejected
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model, Prompt, TooLong
from pytest_lats.patch import definitions as defs
from pytest_lats.patch import layout
from pytest_lats.patch.files import LineEdit, SourceFile, check_compiles
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.target import Target
from pytest_lats.patch.touched import changes_nothing
from pytest_lats.proposers.candidate import Candidate
from pytest_lats.proposers.model.prompting import Prompter
from pytest_lats.proposers.model.view import View
from pytest_lats.proposers.prompts import Feedback, begun_line
from pytest_lats.result import Origin

_MOST_LINES = 12  # of one sweep
_LINE_TOKENS = 48
_BINDING = re.compile(r"\s*(for [\w, ()]+? in\b|\w[\w, .]* =(?!=))")
_JUMP = re.compile(r"\s*(return|raise|break|continue)\b")


@dataclass(frozen=True)
class Statement:
    """A simple statement, or the header of a block, as ``file.lines[start:end]``."""

    start: int
    end: int
    line: layout.LogicalLine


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
        suspects = suspect_statements(file, function, scores)
        start = self.prompter.start.files
        try:
            prompt = self.prompter.narrow(
                view, (target,), Feedback(number=number), self.model, anew=True
            )
            for statement in sorted(suspects, key=lambda each: each.start):
                above = file.lines[function.first - 1 : statement.start]
                written = self._write(prompt, above, statement.line)
                unlike = novelty(statement.line.text, "".join(written))
                for changed, note in with_lines(file, statement, written):
                    patch = view.patch.then(Patch({file.path: changed.data})).against(start)
                    if not changes_nothing(start, patch):
                        yield Candidate(patch, Origin.MODEL, note, novelty=unlike)
        except (Rejected, TooLong):
            return  # the function does not fit the window

    def _write(self, prompt: Prompt, above: Sequence[str], old: layout.LogicalLine) -> list[str]:
        """What the model would put there: one line, or a new block's header and its first line."""
        first = self._next_line(prompt, above, old.indent)
        ours, theirs = _BINDING.match(old.text), _BINDING.match(first)
        if ours and theirs and ours[0] != theirs[0]:  # the lines below need the old name
            first = self._next_line(prompt, above, old.indent, ours[0].strip())
        if not first:
            return []
        if _opens_block(first) and not _opens_block(old.rows[-1]):
            second = self._next_line(prompt, [*above, first], old.indent + old.unit)
            return [first, second] if second else []
        return [first]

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


def suspect_statements(
    file: SourceFile, function: defs.Definition, scores: Mapping[int, float]
) -> list[Statement]:
    """Those that have a score, or with no scores any. The most suspect come first."""
    code = defs.code_of(function.node)
    if not code:
        return []
    statements, end = [], function.first - 1
    for line in layout.logical_lines(file.lines[function.first - 1 : function.last]):
        start = end + len(line.lead)
        end = start + len(line.rows)
        if line.depth and start + 1 >= layout.first_line(file.lines, code[0]):
            statements.append(Statement(start, end, line))

    def score(statement: Statement) -> float:
        return max(scores.get(row + 1, 0) for row in range(statement.start, statement.end))

    suspects = [each for each in statements if score(each)] or statements
    return sorted(suspects, key=score, reverse=True)[:_MOST_LINES]


def with_lines(
    file: SourceFile, statement: Statement, written: Sequence[str]
) -> Iterator[tuple[SourceFile, str]]:
    """The file with ``written`` for the statement, and then before it, where that compiles."""
    if not written or written[0].split() == statement.line.text.split():
        return
    ends = {"rewritten": statement.end}
    if not _JUMP.match(written[0]):  # which would leave the statement as dead code
        ends["inserted"] = statement.start
    elif statement.line.depth == 1 and not _JUMP.match(statement.line.text):
        return  # it would leave the rest of the function so
    for how, end in ends.items():
        try:
            changed = file.edited([LineEdit(statement.start, end, written)])
            check_compiles(changed.text)
        except (Rejected, SyntaxError):
            continue
        yield changed, f"line {statement.start + 1} {how}"


def _opens_block(row: str) -> bool:
    return row.partition("  #")[0].rstrip().endswith(":")
