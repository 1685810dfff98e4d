"""A test's name: its subject, how the call ends, and how its input differs from the typical one."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, chain, cycle

from pytest_lats.probes.suite.cases import Case, snake_case
from pytest_lats.probes.suite.record.isolation import OWN_ENVIRONMENT

_LONGEST = 76  # characters, so that the `def` fits on its line
_EFFECTS = {"pytest.warns(": "warns", "capsys": "prints", "caplog.messages": "logs"}
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_SCAFFOLDING = re.compile(r"(?m)^(monkeypatch|caplog)\..*|\.write_text\(|pytest\.\w+")
# What a case's statements may show, and the words for it. The most telling come first.
_CIRCUMSTANCES = {
    r"(\w+)=(?:False|None)\b": "without_{}",
    r"(\w+)=(?!=|False|None)": "with_{}",
    r"[(=]tmp_path()[,)]": "with_a_folder",
    r"(?m)^\w+\.(\w+)\(.*\n": "after_{}",
    r"\b([A-Z]\w+)\(": "with_{}",
}


def name_for(
    cases: Sequence[Case], first: Case, options: Sequence[str], taken: Collection[str]
) -> str:
    """For one test's cases. ``first`` is that of the subject's first test, which needs no more.

    ``options`` are the parameters that these cases give and ``first`` does not.
    """
    case, outcomes = cases[0], set(map(_outcome, cases))
    name = f"test_{snake_case(case.subject)}"
    if len(outcomes) == 1 and (
        case.raises or case.unchanged or not (case is first or case.documented)
    ):
        name += outcomes.pop().replace("docstring", "doc")  # only a promise has that in its name
    usual = _circumstances(first)
    own = [*_circumstances(case), *(f"with_{option}" for option in options)]
    new = [each for each in dict.fromkeys(own) if each not in usual and "docstring" not in each]
    if case.documented:
        name, new = name + ("_as_in_its_docstring" if case.raises else "_matches_its_docstring"), []
    plain = [f"{name}_{each}" for each in new if len(name) + len(each) < _LONGEST] or [name]
    return next(
        each for each in chain(plain, _variants(plain[0], case, first)) if each not in taken
    )


def _variants(name: str, case: Case, first: Case) -> Iterator[str]:
    """The name with what else sets the case apart, since a number would say nothing."""
    if case is first:  # the file has a test of this name already
        yield f"{name}_in_typical_use"
    own, usual = _words(case), _words(first)
    words = [word for word in own if word not in usual and f"_{word}" not in name]
    joint = "and" if "_with_" in name else "with"
    yield from (f"{name}_{joint}_{word}" for word in words)
    if len(case.setup) != len(first.setup):
        yield f"{name}_in_{'more' if len(case.setup) > len(first.setup) else 'fewer'}_steps"
    yield from (f"{name}_without_{word}" for word in usual if word not in own)
    for several in accumulate(cycle([*words, *own, "input"]), "{}_and_{}".format):
        yield f"{name}_with_{several}"


def _circumstances(case: Case) -> list[str]:
    text, called = "\n".join([*case.setup, case.call]), case.subject.rpartition(".")[2]
    found = [f"with_{name}_set" for name in re.findall(r"setenv\('(\w+)'", text)]
    files = re.findall(r"(\w+) = tmp_path / ", text)
    found += [f"when_{name}_is_missing" for name in files if f"{name}.write_text(" not in text]
    code = re.sub(r"\[.*\]", "", _SCAFFOLDING.sub("", _STRING.sub("''", text)))
    for pattern, words in _CIRCUMSTANCES.items():
        found += [words.format(name) for name in re.findall(pattern, code) if name != called]
    if len(re.findall(rf"\b{called}\(", code)) > 1:
        found.append("after_an_earlier_call")
    if ".write_text(" in text:
        found.append("with_a_file")
    return list(map(_in_words, found))


def _words(case: Case) -> list[str]:
    """Its error's message, its short strings, and then every name that it uses or checks."""
    text = _SCAFFOLDING.sub("", "\n".join([*case.setup, case.call, *dict(case.also)]))
    strings = [each if each != "''" else "empty_text" for each in _STRING.findall(text)]
    found = ["_".join(case.message.split()[:3]), *(each for each in strings if len(each) < 20)]
    if OWN_ENVIRONMENT in case.setup:
        found.insert(0, "an_empty_environment")
    found += re.findall(r"\w+", _STRING.sub("", text))
    words = dict.fromkeys(map(_in_words, found))
    return [word for word in words if len(word) > 1 and word not in ("result", "docstring")]


def _in_words(text: str) -> str:
    return snake_case(text).rstrip("0123456789_")


def _outcome(case: Case) -> str:
    if case.raises:
        return f"_raises_{snake_case(case.raises)}"
    if case.unchanged:
        return f"_leaves_{snake_case(case.unchanged)}_unchanged"
    text = "\n".join(case.statements)
    for mark, effect in _EFFECTS.items():
        if mark in text:
            return f"_{effect}"
    is_returned = re.search(rf"\b{case.subject.rpartition('.')[2]}\(", case.call)
    answer = re.fullmatch(r"True|False|None|[\w.]+\.([A-Z_]+)", str(case.expected))
    return f"_returns_{snake_case(answer[1] or answer[0])}" if is_returned and answer else ""
