"""Failures that come from an environment variable that is not set."""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pytest_lats.patch import layout
from pytest_lats.patch.names import members, mentioned
from pytest_lats.tasks.diagnosis.trial import Explanation, Rerun, Trial, Trials
from pytest_lats.tasks.planner import Planner
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.suspects.spectrum import places_in
from pytest_lats.worker.outcomes import Outcome

_MOST_VARIABLES = 8  # for one test, so that other trials get their turn


def unset_variables(failing: Sequence[Outcome], planner: Planner) -> Trials:
    for outcome in failing:
        planner.check_clock()
        names = _suspected(outcome, planner)
        # Each alone first, since one that is beside the point may spoil the trial of them all.
        for name in names:
            yield _WithVariables((name,)), outcome
        if len(names) > 1:
            yield _WithVariables(names), outcome


@dataclass(frozen=True)
class _WithVariables(Trial):
    def explain(self, rerun: Rerun, planner: Planner) -> Explanation | None:
        names, before = self.variables, rerun.before
        ends_the_error = _blames(before, names) and (
            rerun.fails_elsewhere or not _blames(rerun.after, names)
        )
        ends_the_none = _trips_on_none(before, planner) and not _trips_on_none(rerun.after, planner)
        if not (rerun.passes or ends_the_error or ends_the_none):
            return None
        listed, result = ", ".join(names), "passes" if rerun.passes else "gets past this error"
        if not ends_the_error and _is_optional(names, rerun, planner):
            return Explanation(
                f"The test also {result} when the environment variable {listed} is set: check "
                "that it is meant to run without it.",
                clears_the_code=False,
            )
        found = f"It reads the environment variable {listed}, which is not set, and {result}"
        if withheld := [name for name in names if name in planner.project.command.environ]:
            return Explanation(
                f"{found} once it is. The tests' private copy is never given "
                f"{', '.join(withheld)}: set a dummy value in the test, with monkeypatch.setenv."
            )
        return Explanation(
            f"{found} once it is: set it and run again. If the code should work without it, have "
            "the test remove it with monkeypatch.delenv."
        )

    def next_trial(self, rerun: Rerun, planner: Planner) -> Trial | None:
        """With one variable set, the code may go on to ask for another."""
        known = {*rerun.before.unset_variables, *self.variables}
        further = [name for name in _suspected(rerun.after, planner) if name not in known]
        return _WithVariables((*self.variables, *further)) if further else None


def _suspected(outcome: Outcome, planner: Planner) -> tuple[str, ...]:
    """Libraries look up many variables. Those count that the error or the project names."""
    if not outcome.unset_variables or outcome.hangs:
        return ()
    # A name may be put together, as in f"{prefix}_TOKEN".
    words = set(re.findall(r"[^\W_]+", _text_used_by(outcome, planner)))
    blamed = [name for name in outcome.unset_variables if _blames(outcome, [name])]
    named = [name for name in outcome.unset_variables if name.rpartition("_")[2] in words]
    return tuple(dict.fromkeys(blamed + named))[:_MOST_VARIABLES]


def _text_used_by(outcome: Outcome, planner: Planner) -> str:
    """The lines that a test ran or stopped at, and those of the constants that it used."""
    places = list(places_in(outcome.lines))
    if outcome.failure:
        places += [(frame.path, frame.line) for frame in outcome.failure.frames]
    for target in planner.ranker.finder.used_by(outcome):
        lines = planner.sources.outline(target.path).lines.get(target.qualname, ())
        places += [(target.path, line) for line in lines]
    return "".join(planner.sources.line(*place) for place in places)


def _blames(outcome: Outcome, names: Collection[str]) -> bool:
    """Whether an error names a variable. What a test merely compares does not count."""
    message = outcome.failure.message if outcome.failure else ""
    words = set(re.findall(r"\w+", re.split(r"(?m)(?:^|: )assert ", message)[0]))
    # A settings library names DATABASE_URL as database_url, but HOME is not any "home".
    return any(name in words or ("_" in name and name.lower() in words) for name in names)


def _trips_on_none(outcome: Outcome, planner: Planner) -> bool:
    """What ``os.environ.get`` leads to, some lines later in the code under test."""
    failure = outcome.failure
    if failure is None or "NoneType" not in failure.message:
        return False
    return any(planner.sources.is_project_code(frame.path) for frame in failure.frames)


def _is_optional(names: Sequence[str], rerun: Rerun, planner: Planner) -> bool:
    """Whether the code is meant to work without the variables, so that they only hide a bug."""
    before = rerun.before
    statements = _only_run_before(before, rerun.after, planner.sources)
    if not all(map(_gives_up, statements)):
        return True
    if any(isinstance(statement, ast.Raise) for statement in statements):
        return False
    if not before.failure or before.failure.kind != "AssertionError":
        return False
    quoted = "[\"'](?:" + "|".join(map(re.escape, names)) + ")[\"']"
    # A lookup with a default of its own, as in `getenv("NAME", "3")`, is meant to find nothing.
    default = rf"""{quoted}(?:\s*,|\)\s*or)\s*(?!\s|None|""|''|os\.)"""
    if not statements and re.search(default, _text_used_by(before, planner)):
        return True
    # Where other tests set it, one that leaves it unset means to.
    setting = re.compile(rf"setenv\(\s*{quoted}|{quoted}\s*(:|\]\s*=[^=])".encode())
    tests = filter(planner.access.testware.is_test, planner.sources.files)
    return any(setting.search(planner.sources.files[path]) for path in tests)


def _only_run_before(before: Outcome, after: Outcome, sources: Sources) -> list[ast.stmt]:
    """The simple statements that ran only while the variables were unset."""
    found = []
    for target, function in sources.functions_in(before.lines).items():
        lines = before.lines[target.path] - after.lines.get(target.path, frozenset())
        for node in members(function.node.body):
            own_lines = range(node.lineno, layout.last_line(node) + 1)
            if not hasattr(node, "body") and lines.intersection(own_lines):
                found.append(node)
    return found


def _gives_up(statement: ast.stmt) -> bool:
    """Whether a statement only reports that something is missing, and computes nothing."""
    if isinstance(statement, ast.Return | ast.Assign):
        value = statement.value or ast.Constant(None)
        is_text = isinstance(statement, ast.Assign) and isinstance(value, ast.JoinedStr)
        return is_text or not mentioned([value])
    return isinstance(statement, ast.Raise | ast.Expr | ast.Pass)
