"""Which of the old code's safeguards a patch deletes or turns round, and what speaks for that."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from pytest_lats.judge.cheats.examples import lost_examples
from pytest_lats.judge.removals.conditions import ConditionChange, change_of, words_prefer
from pytest_lats.judge.removals.safeguards import Safeguard, SafeguardKind, negated, safeguards
from pytest_lats.patch.definitions import Function, last_name
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Files, Patch

_WIDTH = 80
_HIDING = (SafeguardKind.CATCH_ALL, SafeguardKind.WARNING_FILTER)
_REFUSING = (SafeguardKind.RAISE, SafeguardKind.ASSERT)
_EXPECTS = re.compile(r"(?i)raises|warns|deprecated_call")


@dataclass(frozen=True)
class Removal:
    sentence: str
    has_reason: bool = False  # something speaks for it besides that the failing tests pass


def removed_behaviour(before: Files, patch: Patch) -> list[Removal]:
    """What a patch that passes its tests takes away. Code that only moves is not listed."""
    old: list[Safeguard] = []
    new: list[Safeguard] = []
    for path, data in patch.against(before).files.items():
        was, now = SourceFile(path, before.get(path, b"")), SourceFile(path, data)
        if now.is_python and was.parses and now.parses:
            old += safeguards(was)
            new += safeguards(now)

    _take_pairs(old, new, lambda each: (each.path, each.qualname, each.key))
    _take_pairs(old, new, lambda each: each.key)  # moved to another function
    # A guard may give another answer or another error, but must not go quiet.
    raising = {_refusal(each) for each in new if each.kind in _REFUSING}
    returning = {_refusal(each) for each in new if each.kind is SafeguardKind.EARLY_RETURN}
    kept = dict.fromkeys(_REFUSING, raising) | {SafeguardKind.EARLY_RETURN: raising | returning}
    old = [each for each in old if _refusal(each) not in kept.get(each.kind, ())]
    changed = _take_pairs(old, new, _place_and_action)
    # A new helper may take a guard over, under its own names for the values.
    _take_pairs(old, new, lambda each: (each.kind, each.action))

    found = [removal for pair in changed if (removal := _changed(*pair, before))]
    found += [_deleted(each) for each in old if each.kind not in _HIDING]
    found += [_hidden(each) for each in new if each.kind in _HIDING]
    for path, example in dict(lost_examples(before, patch)).items():
        found.append(Removal(f"The patch changes or deletes the example `{example}` in {path}."))
    return found


def _take_pairs(
    old: list[Safeguard], new: list[Safeguard], key: Callable[[Safeguard], Hashable]
) -> list[tuple[Safeguard, Safeguard]]:
    """Take out of both lists the safeguards that have a match in the other."""
    waiting = defaultdict(list)
    for each in reversed(new):
        waiting[key(each)].append(each)
    pairs = [(each, waiting[key(each)].pop()) for each in old if waiting[key(each)]]
    taken = {id(each) for pair in pairs for each in pair}
    old[:] = [each for each in old if id(each) not in taken]
    new[:] = [each for each in new if id(each) not in taken]
    return pairs


def _refusal(safeguard: Safeguard) -> Hashable:
    """Equal for guards of one function that turn the same inputs away."""
    return safeguard.path, safeguard.qualname, safeguard.key[-1]


def _place_and_action(safeguard: Safeguard) -> Hashable:
    return safeguard.path, safeguard.qualname, safeguard.kind, safeguard.action


def _changed(old: Safeguard, new: Safeguard, files: Files) -> Removal | None:
    change = change_of(old.condition, new.condition)
    if change in (ConditionChange.SAME, ConditionChange.WIDENED) or new.condition is None:
        return None
    if old.kind is SafeguardKind.EARLY_RETURN and change is not ConditionChange.INVERTED:
        return None  # Any function has such branches, and the tests are there to judge them.
    if old.condition is None:
        return Removal(f"The patch makes {_name(old)} depend on {_test(new)}, {_place(old)}.")

    words = ". ".join([*_messages(old), old.docstring])
    if words_prefer(words, new.condition, old.condition):
        has_reason = True
    elif words_prefer(words, old.condition, new.condition):
        has_reason = False
    else:
        has_reason = change is ConditionChange.BOUNDARY or _is_expected_by_a_test(old, files)
    verb = {ConditionChange.INVERTED: "inverts", ConditionChange.BOUNDARY: "moves the boundary of"}
    guard = "the assert" if old.kind is SafeguardKind.ASSERT else f"the guard of {_name(old)}"
    return Removal(
        f"The patch {verb.get(change, 'changes')} {guard} {_place(old)}: "
        f"{_test(old)} becomes {_test(new)}.",
        has_reason,
    )


def _deleted(old: Safeguard) -> Removal:
    if old.kind is SafeguardKind.WARNING:
        what = f"the warning {_name(old)}"
    elif old.kind is SafeguardKind.VALIDATION:
        what = f"the validation {_name(old)}"
    elif old.condition is None or old.kind is SafeguardKind.ASSERT:
        what = _name(old)
    else:
        what = f"the guard `if {_test(old)[1:-1]}: {_name(old)[1:-1]}`"
    return Removal(f"The patch removes {what} {_place(old)}.")


def _hidden(new: Safeguard) -> Removal:
    if new.kind is SafeguardKind.WARNING_FILTER:
        return Removal(f"The patch silences warnings with {_name(new)} {_place(new)}.")
    return Removal(
        f"The patch adds {_name(new)} {_place(new)}, which hides every error there. "
        "Catch only the error that you expect."
    )


def _is_expected_by_a_test(guard: Safeguard, files: Files) -> bool:
    """Whether a test calls the guard's function and expects what the guard does.

    The patch passes that test, so the new condition acts where the test wants it to.
    """
    callers = _callers(guard, SourceFile(guard.path, files[guard.path]))
    for path, data in files.items():
        if not path.endswith(".py") or (b"assert" not in data and b"raises" not in data):
            continue
        file = SourceFile(path, data)
        if not any(name.encode() in data for name in callers) or not file.parses:
            continue
        for test in ast.walk(file.tree):
            is_test = isinstance(test, Function) and test.name.startswith("test")
            if is_test and callers & _called(test) and _expects(test, guard):
                return True
    return False


def _callers(guard: Safeguard, file: SourceFile) -> set[str]:
    """The names through which a test can get to the guard, as far as its own file shows."""
    *owners, name = guard.qualname.split(".")
    found = {owners[-1] if owners and name.startswith("__") else name}
    calls = {n.name: _called(n) for n in ast.walk(file.tree) if isinstance(n, Function)}
    while more := {caller for caller, called in calls.items() if called & found} - found:
        found |= more
    return found


def _called(function: ast.AST) -> set[str]:
    # An attribute may be a property, and a name may be passed to assertRaises.
    return {last_name(n) for n in ast.walk(function) if isinstance(n, ast.Name | ast.Attribute)}


def _expects(test: ast.AST, guard: Safeguard) -> bool:
    for node in ast.walk(test):
        if guard.kind is SafeguardKind.EARLY_RETURN:
            if isinstance(node, ast.Assert) and _checks_for(node.test, guard.action):
                return True
        elif isinstance(node, ast.Call) and _EXPECTS.search(last_name(node.func)):
            wanted = {name for argument in node.args[:1] for name in _called(argument)}
            if guard.kind not in _REFUSING or wanted & {guard.action, "Exception"}:
                return True
    return False


def _checks_for(test: ast.expr, result: str) -> bool:
    if isinstance(test, ast.Compare):
        return result in (ast.unparse(side) for side in (test.left, *test.comparators))
    return isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)


def _messages(guard: Safeguard) -> Iterator[str]:
    for node in ast.walk(guard.node):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def _name(safeguard: Safeguard) -> str:
    node = safeguard.node
    if isinstance(node, ast.ExceptHandler):
        return _quoted(f"except {ast.unparse(node.type)}" if node.type else "except:")
    if safeguard.kind is SafeguardKind.EARLY_RETURN:
        return _quoted(f"return {safeguard.action}")
    return _quoted(safeguard.action if isinstance(node, Function) else ast.unparse(node))


def _test(safeguard: Safeguard) -> str:
    test = safeguard.condition or ast.Constant(True)
    return _quoted(ast.unparse(negated(test) if safeguard.kind is SafeguardKind.ASSERT else test))


def _place(safeguard: Safeguard) -> str:
    line = f"{safeguard.path}:{safeguard.node.lineno}"
    return f"in {safeguard.qualname} ({line})" if safeguard.qualname else f"at {line}"


def _quoted(code: str) -> str:
    return f"`{code}`" if len(code) <= _WIDTH else f"`{code[: _WIDTH - 3]}...`"
