"""Try the candidates that pass the tests on inputs that the tests do not have."""

import time
from collections.abc import Sequence
from typing import Any

from pytest_lats.errors import LatsError
from pytest_lats.executors.pool import Files, Probe, Runner
from pytest_lats.worker.outcomes import Run
from pytest_lats.worker.released_challenge.findings import Finding, ranking

__all__ = ["Finding", "challenge", "ranking"]


_MOST_TESTS = 40
_MOST_WITNESSES = 8
_LEAST_SECONDS = 0.3


def challenge(
    runner: Runner,
    target: str,
    tests: Sequence[str],
    candidates: Sequence[Files],
    *,
    original: bool,
    witnesses: Sequence[Files] = (),
    seconds: float,
) -> list[Finding]:
    """One finding for each candidate, in order, within ``seconds``.

    ``target`` is ``path::qualname``, and every candidate passes ``tests``. ``original`` says that
    the project's own code is being repaired. ``witnesses`` fail some test, but may vote.
    """
    deadline = time.monotonic() + seconds
    findings = [Finding(note="there was no time left for a challenge")] * len(candidates)
    entered = list(range(len(candidates)))
    others: list[Files | None] = [*witnesses[:_MOST_WITNESSES], *([{}] if original else [])]
    while entered and (left := deadline - time.monotonic()) > _LEAST_SECONDS:
        programs = [*(candidates[at] for at in entered), *others]
        # Part is kept back, for a second run without a program that takes the first one down.
        timeout = left * 0.6 if len(programs) > 1 and left > 2 else left - _LEAST_SECONDS / 2
        try:
            payload = _payload(runner, target, programs, timeout)
            payload |= {"candidates": len(entered), "repair": original}
            run = _run(runner, candidates[entered[0]], tests, payload, timeout)
            said = {key: value for event in run.events for key, value in event.items()}
            found = [Finding(**fields) for fields in said.get("findings", ())]
        except (LatsError, OSError) as error:
            said, found = {"note": f"the challenge could not run: {error}"}, []
        culprit = said.get("running")
        if found or "note" in said or culprit is None:
            note = said.get("note") or (
                None if found else f"the challenge ended early ({run.ending})"
            )
            for place, at in enumerate(entered):
                findings[at] = found[place] if found else Finding(note=note)
            break
        if culprit < len(entered):
            findings[entered.pop(culprit)] = Finding(
                note=f"a new input ended its run ({run.ending})"
            )
        else:
            others[culprit - len(entered)] = None
    return findings


def _payload(
    runner: Runner, target: str, programs: Sequence[Files | None], timeout: float
) -> dict[str, Any]:
    path, _, qualname = target.partition("::")
    project = runner.project
    # The target's module comes last, so that it imports this program's version of the others.
    changed = {each for files in programs for each in files or () if each.endswith(".py")}
    paths = [*sorted(changed - {path}), path]

    def sources(files: Files) -> dict[str, tuple[str, str]]:
        texts = {each: files.get(each, project.sources.get(each, b"")) for each in paths}
        return {project.module(each): (each, texts[each].decode("latin-1")) for each in paths}

    return {
        "path": path,
        "module": project.module(path),
        "qualname": qualname,
        "programs": [None if files is None else sources(files) for files in programs],
        "seconds": timeout * 0.7,
    }


def _run(
    runner: Runner, files: Files, tests: Sequence[str], payload: dict[str, Any], timeout: float
) -> Run:
    if not tests:
        return runner.call(
            files,
            Probe("pytest_lats.worker.released_challenge.probes:from_hints", payload),
            timeout=timeout,
        )
    probe = Probe("pytest_lats.worker.released_challenge.probes:AfterTests", payload)
    return runner.run(files, tests[:_MOST_TESTS], timeout=timeout, probe=probe)
