"""Failures that come from an environment variable that is not set."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from pytest_lats.tasks.diagnosis.finding import Experiments, Finding, fails_alike
from pytest_lats.tasks.planner import Planner
from pytest_lats.worker.outcomes import Outcome, Status

_TRIAL_VALUE = "1"  # true, a number, and a name
_MOST_VARIABLES = 8


def unset_variables(
    failing: Sequence[Outcome], planner: Planner, experiments: Experiments
) -> dict[str, Finding]:
    """A variable is the cause if setting it makes a test pass, or ends an error that names it."""
    by_variable = defaultdict(list)
    for outcome in failing:
        planner.check_clock()
        for name in _suspected(outcome, planner):
            by_variable[name].append(outcome)
    by_evidence = sorted(by_variable, key=lambda n: not any(_blames(o, n) for o in by_variable[n]))
    names = by_evidence[:_MOST_VARIABLES]
    trials = [[name] for name in names]
    if len(names) > 1:
        trials.append(names)  # as for `if not (user and password)`
    findings: dict[str, Finding] = {}
    for trial in trials:
        planner.check_clock()
        tests = {o.id: o for name in trial for o in by_variable[name] if o.id not in findings}
        if not tests:
            continue
        results = experiments.run([*tests.values()], env=dict.fromkeys(trial, _TRIAL_VALUE))
        for test, outcome in tests.items():
            own = [name for name in trial if name in outcome.unset_variables]
            if finding := _conclude(own, outcome, results[test], planner):
                findings[test] = finding
    return findings


def _suspected(outcome: Outcome, planner: Planner) -> list[str]:
    """Libraries look up many variables. Those count that the error or the project names."""
    if not outcome.unset_variables or outcome.hangs:
        return []
    # A name may be put together, as in f"{prefix}_TOKEN".
    words = set(re.findall(r"[^\W_]+", planner.text_used_by(outcome)))
    return [
        name
        for name in outcome.unset_variables
        if _blames(outcome, name) or name.rpartition("_")[2] in words
    ]


def _blames(outcome: Outcome, name: str) -> bool:
    message = outcome.failure.message if outcome.failure else ""
    # A settings library names DATABASE_URL as database_url, but HOME is not any "home".
    flags = re.IGNORECASE if "_" in name else 0
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", message, flags) is not None


def _conclude(
    names: Sequence[str], before: Outcome, after: Outcome, planner: Planner
) -> Finding | None:
    is_blamed = any(_blames(before, name) for name in names)
    is_mended = after.status == Status.PASSED
    is_assertion = before.failure is not None and before.failure.kind == "AssertionError"
    ends_the_error = is_blamed and not fails_alike(before, after)
    ends_the_none = _fails_on_none(before) and not _fails_on_none(after)
    if not (is_mended or ends_the_error or ends_the_none):
        return None
    listed = ", ".join(names)
    if is_assertion and not is_blamed and _set_by_other_tests(names, planner):
        return Finding(
            f"The test also passes when {listed} is set, as other tests set it: check that this "
            "one is meant to run without it.",
            clears_the_code=False,
        )
    result = "passes" if is_mended else "gets past this error"
    found = f"It reads the environment variable {listed}, which is not set, and {result} once it is"
    if withheld := [name for name in names if name in planner.project.command.environ]:
        return Finding(
            f"{found}. The tests' private copy is never given {', '.join(withheld)}: set a dummy "
            "value in the test, with monkeypatch.setenv."
        )
    return Finding(
        f"{found}: set it and run again. If the code should work without it, have the test "
        "remove it with monkeypatch.delenv."
    )


def _fails_on_none(outcome: Outcome) -> bool:
    """What ``os.environ.get`` leads to, some lines later."""
    return outcome.failure is not None and "NoneType" in outcome.failure.message


def _set_by_other_tests(names: Collection[str], planner: Planner) -> bool:
    """Then the suite knows of the variable, and a test that leaves it unset means to."""
    quoted = "|".join(map(re.escape, names))
    setting = re.compile(
        rf"""setenv\(\s*["']({quoted})["']|["']({quoted})["']\s*(:|\]\s*=[^=])""".encode()
    )
    tests = filter(planner.access.testware.is_test, planner.sources.files)
    return any(setting.search(planner.sources.files[path]) for path in tests)
