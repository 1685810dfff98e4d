"""Answers to a model's READ, GREP and VALUE requests."""

import ast
import difflib
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from pytest_lats.errors import LatsError, Rejected
from pytest_lats.patch.definitions import definitions
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.target import Target
from pytest_lats.probes.watch_value import ValueSeen, WatchValue, check_expression
from pytest_lats.proposers.model import spans
from pytest_lats.proposers.model.view import View
from pytest_lats.proposers.replies import Grep, Read, ReadRequest, Value
from pytest_lats.redact import redact
from pytest_lats.tasks.access import Access
from pytest_lats.tasks.libraries import library_file
from pytest_lats.worker.outcomes import Run

Watch = Callable[[View, WatchValue], Run]  # runs a view's failing tests with a probe

_MAX_LINES, _MAX_CHARACTERS = 400, 16_000  # of one answer
_MAX_MATCHES, _MAX_WIDTH = 40, 200
_MAX_PRIVATE_BYTES = 100_000  # of a file that may hold settings; a larger one is data
_WORD = re.compile(r"[\w+/-]{6,}")


@dataclass(frozen=True)
class Reading:
    request: ReadRequest
    answer: str


class Reader:
    def __init__(self, access: Access, watch: Watch, check_clock: Callable[[], None]) -> None:
        self._access, self._watch, self._check_clock = access, watch, check_clock

    def answer(self, request: ReadRequest, view: View) -> Reading:
        """The text as it stands in the view, or why there is none."""
        try:
            if isinstance(request, Read):
                text = self._read(request, view)
            elif isinstance(request, Grep):
                text = self._grep(request, view)
            elif isinstance(request, Value):
                text = self._value(request, view)
            else:
                text = request.answer
        except Rejected as refusal:
            text = str(refusal)
        if len(text) > _MAX_CHARACTERS:
            text = f"{text[:_MAX_CHARACTERS]}\n# ... cut here; READ a smaller range for the rest."
        return Reading(request, text)

    def _read(self, request: Read, view: View) -> str:
        file = self._file(request.path, view)
        if not spans.is_text(file):
            raise Rejected(f"{request.path} is empty, or is not text in a known encoding.")
        if request.first:
            if request.first > len(file.lines):
                raise Rejected(f"{request.path} has only {len(file.lines)} lines.")
            last = min(max(request.first, request.last), len(file.lines))
            span = spans.Span(file.path, request.first, last)
            return spans.listing(file, span.head(_MAX_LINES).numbers)
        if request.name:
            return _read_name(file, request.name, view)
        if _is_short(file, spans.whole(file)) or not (file.is_python and file.parses):
            return spans.listing(file, spans.whole(file).head(_MAX_LINES).numbers)
        plain = (s for s in file.tree.body if isinstance(s, ast.Assign | ast.AnnAssign))
        constants = [f"{s.lineno}-{s.end_lineno}: {_line(file, s.lineno)}" for s in plain]
        advice = f"It has {len(file.lines)} lines, so this is an outline. READ a name or a range."
        return "\n".join([advice, *constants, spans.outline(file, definitions(file))])

    def _file(self, path: str, view: View) -> SourceFile:
        if view.is_written(path, self._access.project):
            return view.sources[path]
        if path in self._access.project.sources and path not in view.sources.files:
            raise Rejected(f"{path} has been deleted or moved.")
        try:
            return SourceFile(path, self._access.read(path))
        except Rejected as refusal:
            if library := library_file(self._access.project, path):
                return SourceFile(library.name, library.read_bytes())
            name = path.rpartition("/")[2]
            alike = [each for each in self._access.readable() if each.rpartition("/")[2] == name]
            if alike:
                raise Rejected(f"{refusal} Did you mean {' or '.join(alike[:3])}?") from None
            raise

    def _grep(self, request: Grep, view: View) -> str:
        matches = list(self._matches(request.text, view))
        if not matches:
            return "No line of the project holds that text. GREP takes plain text, not a pattern."
        if len(matches) > _MAX_MATCHES:
            matches[_MAX_MATCHES:] = [f"... and {len(matches) - _MAX_MATCHES} more; be more exact."]
        return "\n".join(matches)

    def _matches(self, text: str, view: View) -> Iterator[str]:
        changed = [
            path for path in view.sources.files if view.is_written(path, self._access.project)
        ]
        paths = {*self._access.readable(), *changed}
        for path in sorted(paths, key=lambda path: (not view.sources.is_project_code(path), path)):
            self._check_clock()
            try:
                lines = self._file(path, view).lines
            except (LatsError, Rejected):
                continue
            for number, line in enumerate(lines, 1):
                if text in line:
                    yield f"{path}:{number}: {line.strip()[:_MAX_WIDTH]}"

    def _value(self, request: Value, view: View) -> str:
        check_expression(request.expression)
        self._file(request.path, view)  # what may not be read may not be watched
        if request.path not in view.sources:
            raise Rejected("VALUE needs a Python file of the project.")
        run = self._watch(view, WatchValue(request.path, request.line, request.expression))
        values = "\n".join(redact(event.text) for event in run.events_of(ValueSeen))
        return _WORD.sub(self._unless_private, values) or "The failing tests do not run that line."

    def _unless_private(self, word: re.Match[str]) -> str:
        """A value may have come from a file that may not be read."""
        return "[private]" if word[0].encode() in self._private_text else word[0]

    @cached_property
    def _private_text(self) -> bytes:
        project, texts = self._access.project, []
        for path in {*project.entries} - {*self._access.readable()}:
            self._check_clock()
            file = project.root / path
            with suppress(OSError):
                if file.is_file() and file.stat().st_size <= _MAX_PRIVATE_BYTES:
                    texts.append(file.read_bytes())
        return b"\n".join(texts)


def _read_name(file: SourceFile, name: str, view: View) -> str:
    if not (file.is_python and file.parses):
        raise Rejected(f"{file.path} is not valid Python, so READ it whole or by a range.")
    sources = view.sources.with_files({file.path: file.data})
    known = {each.qualname: each for each in definitions(file)}
    # A method may be asked for without its class.
    members = [qualname for qualname in known if qualname.endswith(f".{name}")]
    found = spans.of_target(Target(file.path, name), sources)
    for qualname in () if found else members:
        found += spans.of_target(Target(file.path, qualname), sources)
    if not found:
        close = difflib.get_close_matches(name, known, n=3)
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise Rejected(f"{file.path} has no {name}.{hint}")
    inner = [each for each in known.values() if each.parent and each.parent.qualname == name]
    if inner and isinstance(known[name].node, ast.ClassDef) and not _is_short(file, found[0]):
        head = spans.Span(file.path, found[0].first, inner[0].first - 1).head(_MAX_LINES // 2)
        advice = "It is long, so the rest is an outline. READ a member or a range."
        return "\n".join([spans.listing(file, head.numbers), advice, spans.outline(file, inner)])
    return spans.listing(file, {n for span in found for n in span.head(_MAX_LINES).numbers})


def _is_short(file: SourceFile, span: spans.Span) -> bool:
    size = sum(map(len, file.lines[span.first - 1 : span.last]))
    return len(span.numbers) <= _MAX_LINES and size <= _MAX_CHARACTERS


def _line(file: SourceFile, number: int) -> str:
    return file.lines[number - 1].rstrip()[:_MAX_WIDTH]
