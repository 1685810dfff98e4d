"""Turn a challenge's rows into evidence. ``compare`` decides, and this puts it into words."""

from collections.abc import Sequence

from pytest_lats.judge.challenge import compare, showing
from pytest_lats.judge.challenge.rows import Row, simplest_first
from pytest_lats.judge.challenge.run import Challenge
from pytest_lats.judge.evidence import Comparison, Dispute, Objection
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import only_leaves_out
from pytest_lats.phrases import some
from pytest_lats.probes.challenge.messages import CallResult
from pytest_lats.result import ChangedResult

_MOST_SHOWN = 3  # changed results or names: as many as a reader takes in


def broken_hints(challenge: Challenge) -> tuple[Objection, ...]:
    rows = compare.broken_hints(challenge.rows, challenge.stub_hints)
    if not rows:
        return ()
    given, result = rows[0].input, rows[0].new
    gives, _ = _contrast(challenge, result, result)
    sentence = (
        f"It breaks the return hint `{result.broken_hint}`: {showing.call(given)} "
        f"gives {gives}, which is {result.kind}."
    )
    return (Objection(sentence),)


def regressions(challenge: Challenge) -> tuple[Objection, ...]:
    found = []
    for worse, row in compare.regressions(challenge.rows, challenge.trial.failing):
        before, after = _contrast(challenge, row.old, row.new)
        what = worse.value
        if worse is compare.Worse.KIND:
            what += f", from {row.old.kind} to {row.new.kind}"
        now = _did(row.new, after)
        sentence = f"{what}: {showing.call(row.input)} gave {before}, and now {now}."
        test = ""
        if worse is compare.Worse.CRASH:  # the value may be wrong in the other two
            test = _test(challenge, row, row.old, row.new, "The code gave this before the patch.")
        found.append(Objection(sentence, f"{worse.name} {row.input.callee.qualname}", test))
    return tuple(found)


def dispute(challenge: Challenge, rivals: int) -> Dispute | None:
    """The simplest input on which the patch and the first program that differs disagree.

    The challenge's first ``rivals`` programs are edits of the starting code, and the rest mutants.
    """
    for at, rival in enumerate(challenge.rivals):
        for row in compare.disagreements(challenge.rows, at, challenge.trial.failing):
            ours, theirs = _contrast(challenge, row.new, row.rivals[at])
            ours, theirs = _did(row.new, ours), _did(row.rivals[at], theirs)
            comment = f"Confirm this: with another patch that passes, it {theirs}."
            test = _test(challenge, row, row.new, row.rivals[at], comment)
            return Dispute(showing.call(row.input), ours, theirs, rival, at >= rivals, test)
    return None


def acting_alike(challenge: Challenge) -> list[Patch]:
    """The rivals that give the patch's result on every input, where that means something."""
    rows = challenge.rows
    return [
        rival
        for at, rival in enumerate(challenge.rivals)
        if compare.can_tell_apart(rows, at) and not any(r.differs_from(r.rivals[at]) for r in rows)
    ]


def open_rivalry(challenge: Challenge, rivals: int) -> str:
    """Why the first ``rivals`` are not ruled out, though no input shows a difference."""
    rows, trial = challenge.rows, challenge.trial
    for at, rival in enumerate(challenge.rivals[:rivals]):
        # Then the tests only show that the old code did harm, and not what belongs in its place.
        is_shorter = only_leaves_out(trial.before, rival, challenge.patch)
        if is_shorter and not compare.is_unfit(rows, at, trial.failing):
            return (
                "The tests pass with a part of the patched code left out, too. "
                "Add a test that needs that part."
            )
    if all(compare.can_tell_apart(rows, at) for at in range(rivals)):
        return ""
    return "Another edit passes too, and no generated input shows whether the two act alike."


def comparison(challenge: Challenge) -> Comparison:
    rows = challenge.rows
    answered = [row for row in rows if row.is_generated and row.new.key]
    changed = [row for row in answered if row.is_changed]
    crash = test = ""
    if crashes := compare.new_crashes(rows):
        crash = f"{showing.call(crashes[0].input)} {showing.text_of(crashes[0].new)}"
    if changed:
        row = simplest_first(changed)[0]
        before, _ = _contrast(challenge, row.old, row.new)
        comment = f"Confirm this: the old code {_did(row.old, before)}."
        test = _test(challenge, row, row.new, row.old, comment)
    # Two runs differ anyway where the code reads the clock.
    compared = [row for row in answered if row.old.key and not row.input.reads_clock]
    return Comparison(
        inputs=len(answered),
        compared=len(compared),
        changed=len(changed),
        gap=challenge.obstacle or _unreached(challenge, answered),
        crash=crash,
        changed_results=_changed_results(challenge),
        test=test,
    )


def _unreached(challenge: Challenge, answered: Sequence[Row]) -> str:
    reached = {name for row in answered for name in row.new.reached}
    # That a function reads a table does not show that it got to the new entry, and a table may be
    # read only at import. What shows it is a result that changed.
    has_effect = any(row.is_changed for row in challenge.rows)
    missed = []
    for place in challenge.changed.places:
        is_reached = place.name in reached
        if not place.lines and challenge.has_old_code:
            is_reached = has_effect
        if not is_reached:
            missed.append(place.name)
    return f"none of them reached the change to {some(missed, _MOST_SHOWN)}" if missed else ""


def _changed_results(challenge: Challenge) -> tuple[ChangedResult, ...]:
    """What is objected to, then one input of each sort, with the failing tests' own last."""
    rows, failing = challenge.rows, challenge.trial.failing
    mended = compare.mended_calls(rows, failing)
    # That a stub no longer raises is no news, where the same patch changes real results too.
    written = (row for row in rows if row.old.shown != NotImplementedError.__name__)
    changed = simplest_first(row for row in written if row.is_changed)
    changed.sort(key=lambda row: row in mended)
    by_sort: dict[object, Row] = {}
    for row in changed:
        sort = row.input.callee, row.old.ending, row.new.ending, row.old.kind, row.new.kind
        by_sort.setdefault(sort, row)
    worse = [row for _, row in compare.regressions(rows, failing)]
    found: dict[tuple[str, str], ChangedResult] = {}
    for row in [*worse, *by_sort.values(), *changed]:
        before, after = _contrast(challenge, row.old, row.new)
        if before != after:
            found.setdefault((before, after), ChangedResult(showing.call(row.input), before, after))
        if len(found) == _MOST_SHOWN:
            break
    return tuple(found.values())


def _did(result: CallResult, text: str) -> str:
    return f"gives {text}" if result.returned else text


def _contrast(challenge: Challenge, one: CallResult, other: CallResult) -> tuple[str, str]:
    return showing.contrast(challenge.shown(one), challenge.shown(other))


def _test(
    challenge: Challenge, row: Row, expected: CallResult, other: CallResult, comment: str
) -> str:
    """A test that tells ``expected`` from ``other``, if the value alone does.

    It is suggested only once it has passed: not every function can be imported.
    """
    if expected.shown == other.shown:
        return ""
    test = showing.as_test(row.input, challenge.shown(expected), comment)
    return test if test and challenge.passes(expected.program, test) else ""
