"""``--lats-html``: one file that draws each task's search and needs no network."""

import base64
import hashlib
import json
from dataclasses import asdict
from importlib.resources import files
from string import Template

from pytest_lats.report import wording
from pytest_lats.report.document import redacted
from pytest_lats.report.escaping import visible
from pytest_lats.report.lines import diff_lines
from pytest_lats.result import NodeResult, Result, TaskResult


def render(result: Result) -> str:
    """The page. The result goes in as data, which the script only ever shows as text."""
    assets = files(__package__)
    style, script, shell = (
        assets.joinpath(f"page.{kind}").read_text("utf-8") for kind in ("css", "js", "html")
    )
    # With no "<" in it, the data cannot end its script element.
    data = json.dumps(_shown(_run(redacted(result))), separators=(",", ":")).replace("<", "\\u003c")
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return Template(shell).substitute(policy=policy, style=style, script=script, data=data)


def _run(result: Result) -> dict[str, object]:
    patch = result.patch and f"{result.patch} ({'applied' if result.applied else 'not applied'})"
    facts = {
        "Model": wording.spending(result),
        "Strategy": result.strategy,
        "Confinement": result.confinement,
        "Patch": patch,
    }
    return {
        "title": wording.tally(result) or "Nothing to fix or fill",
        "facts": [fact for fact in facts.items() if fact[1]],
        "notes": result.notes,
        "error": result.error,
        "diff": _diff(result.diff),
        "tasks": [_task(task) for task in result.tasks],
    }


def _task(task: TaskResult) -> dict[str, object]:
    return {
        "name": ", ".join(task.targets or task.tests[:1]),
        "verdict": task.verdict,
        "applies": task.verdict.applies,
        "reason": task.reason,
        "effort": wording.effort(task),
        "tests": task.tests,
        "evidence": task.evidence,
        "suggested": task.suggested_tests,
        "suspects": [asdict(suspect) for suspect in task.suspects],
        "caution": wording.NOT_FIXES.get(task.verdict),
        "patch": task.patch,
        "diff": _diff(task.diff),
        "alternatives": [_diff(diff) for diff in task.alternatives],
        "path": [node.id for node in wording.best_path(task)],
        "nodes": [_node(node) for node in task.nodes],
    }


def _node(node: NodeResult) -> dict[str, object]:
    return asdict(node) | {"diff": _diff(node.diff), "score": wording.reward(node.reward)}


def _diff(text: str) -> list[tuple[str, str]]:
    return list(diff_lines(text))


def _shown(value: object) -> object:
    if isinstance(value, dict):
        return {key: _shown(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_shown(item) for item in value]
    return visible(value) if isinstance(value, str) else value


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
