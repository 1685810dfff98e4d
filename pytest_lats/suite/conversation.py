"""A large model writes a module's tests, and hears what failed and what is still untested."""

import ast
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Model
from pytest_lats.llm.prompt import Prompt, Turn
from pytest_lats.llm.tokens import estimate_tokens
from pytest_lats.patch.definitions import definitions, find, header_of, source_of
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.imports import absolute, imports_in
from pytest_lats.phrases import count
from pytest_lats.probes.suite.cases import Snippet, line_of
from pytest_lats.suite import prompts
from pytest_lats.suite.draft import Draft
from pytest_lats.suite.measurements import SuiteScore
from pytest_lats.suite.module_suite import ModuleSuite
from pytest_lats.suite.summary import gaps
from pytest_lats.suite.vetting import Uncollectable, Vetting
from pytest_lats.suite.writing.render import WrittenTest

# The first reply does most of the work, and each later request pays again for all before it.
MOST_REQUESTS = 5

_REPLY_TOKENS = 12_000  # about a thousand lines of tests
_MOST_GAPS = 80  # lines in one message: about as many as one reply can answer
_MOST_CALLS = 20  # from the project's docs and tests
_FIRST_LINES = 40  # of the existing test file, which show its imports and its style
# Characters of the definitions that the module imports, in all. One may take a quarter.
_ROOM_FOR_IMPORTED = 6000


class Conversation:
    def __init__(
        self, model: Model, suite: ModuleSuite, snippets: Sequence[Snippet], hint: str | None
    ) -> None:
        self._model, self._suite, self._snippets, self._hint = model, suite, snippets, hint
        self._measured, self._file = suite.measured, suite.measured.scope.file
        defined = {each.qualname for each in definitions(self._file) if not each.parent}
        self._draft = Draft(self._measured.address.name, defined, suite.names.keys())
        self._vetting = Vetting(suite)
        self._kept: list[WrittenTest] = []

    def suites(self, requests: int, budget: Budget) -> Iterator[list[WrittenTest]]:
        """The tests that are kept after each reply. Raises Stop if the model cannot be asked."""
        self._model.fetch(budget)
        turns: list[Turn] = []
        faults: list[str] = []
        best = self._score.reward
        for _ in range(requests):
            prompt = Prompt(self._outcome(faults), max_tokens=_REPLY_TOKENS, earlier=tuple(turns))
            room = min(self._model.prompt_room(_REPLY_TOKENS), budget.tokens_left * 2 // 3)
            if not turns or estimate_tokens(prompt.as_one_text) > room:
                # A long conversation starts afresh, with the code that is still untested.
                prompt, turns = Prompt(self._opening(room, faults), max_tokens=_REPLY_TOKENS), []
            reply = self._model.ask(prompt, budget)
            turns.append(Turn(prompt.text, reply.text))
            before = self._draft.tests()
            self._draft.read(reply.text, is_cut=reply.cut)
            if self._draft.tests() == before:
                return
            faults = [*self._vet(budget), *([prompts.CUT_OFF] if reply.cut else [])]
            yield self._kept
            score = self._score
            if score.reward == 1 or (score.reward <= best and len(turns) > 2):
                return
            best = max(best, score.reward)

    @property
    def _score(self) -> SuiteScore:
        return self._measured.score(self._kept)

    def _vet(self, budget: Budget) -> list[str]:
        """Returns what the model should hear of its faults."""
        try:
            self._kept, reasons = self._vetting.vet(self._draft.tests(), budget)
        except Uncollectable as error:
            return [prompts.NOT_COLLECTED.format(error=error)]
        listed = "\n".join(f"- {name}: {reason}" for name, reason in reasons.items())
        return [prompts.LEFT_OUT.format(reasons=listed)] if reasons else []

    def _outcome(self, faults: Sequence[str]) -> str:
        score = self._score
        return prompts.OUTCOME.format(
            kept=count(len(self._kept), "test"),
            coverage=score.coverage,
            killed=score.killed,
            notes=_paragraphs([*faults, self._gaps()]),
        )

    def _gaps(self) -> str:
        listed = gaps(self._file, self._score, most=_MOST_GAPS)
        return prompts.GAPS.format(gaps=listed) if listed else ""

    def _opening(self, room: int, faults: Sequence[str]) -> str:
        measured, scope = self._measured, self._measured.scope
        wanted = f"the module `{measured.address.name}`"
        if scope.name or scope.lines is not None:
            wanted = f"{', '.join(f'`{name}`' for name in measured.subjects)} in {wanted}"
        code = prompts.CODE.format(path=self._file.path, code=self._code(room // 2).strip())
        notes = _paragraphs([*self._notes(), *faults])
        return prompts.WRITE_TESTS.format(wanted=wanted, code=code, notes=notes)

    def _code(self, room: int) -> str:
        """The module. If it is too long, the bodies go first that have nothing left to test."""
        score, lines = self._score, list(self._file.lines)
        untested = {*map(line_of, score.missed), *(mutant.line for mutant in score.survivors)}
        bodies = [
            range(each.node.body[0].lineno, each.last + 1)
            for each in reversed(self._measured.scope.functions)
            if each.node.body[0].lineno > each.node.lineno
        ]
        for body in sorted(bodies, key=lambda body: not untested.isdisjoint(body)):
            if estimate_tokens("".join(lines)) <= room:
                break
            first = lines[body.start - 1]
            elided = first.removesuffix(first.lstrip()) + "...\n"
            lines[body.start - 1 : body.stop - 1] = [elided] + [""] * (len(body) - 1)
        return "".join(lines)

    def _notes(self) -> Iterator[str]:
        suite, measured = self._suite, self._measured
        if imported := "\n".join(self._imported()).strip():
            yield prompts.IMPORTED.format(code=imported)
        names = [f"{subject.node.name}(" for subject in measured.scope.subjects.values()]
        calls = [s.source for s in self._snippets if any(name in s.source for name in names)]
        if calls:
            yield prompts.USAGE.format(calls="\n".join(calls[:_MOST_CALLS]))
        if start := "".join(suite.place.lines[:_FIRST_LINES]).strip():
            yield prompts.EXISTING.format(path=suite.place.path, code=start)
        if defined := [*suite.names, *(test.name for test in self._kept)]:
            yield prompts.DEFINED.format(names=", ".join(defined))
        if fixtures := [name for file in measured.address.fixture_files for name in file.fixtures]:
            yield prompts.FIXTURES.format(names=", ".join(fixtures))
        if measured.possible_bugs:
            yield prompts.CONTRADICTED.format(calls=", ".join(measured.possible_bugs))
        if measured.covered or self._kept:
            yield self._gaps()
        if self._hint:
            yield prompts.HINT.format(hint=self._hint)

    def _imported(self) -> Iterator[str]:
        """The definitions that the module takes from the project, whole where they are short."""
        sources, address = self._suite.project.sources, self._measured.address
        room = _ROOM_FOR_IMPORTED
        for each in (found for node in ast.walk(self._file.tree) for found in imports_in(node)):
            base = "" if each.module.startswith(".") else address.base
            path = str(PurePosixPath(base, *absolute(address.path, each.module))) + ".py"
            file = SourceFile(path, sources.get(path, b""))
            if file.parses and each.member and (definition := find(file, each.member)):
                text = source_of(file, definition)
                if len(text) > min(room, _ROOM_FOR_IMPORTED // 4):
                    text = header_of(file, definition)
                if len(text) <= room:
                    room -= len(text)
                    yield f"# {path}\n{text}"


def _paragraphs(notes: Sequence[str]) -> str:
    return "".join(f"\n{note}\n" for note in notes if note)
