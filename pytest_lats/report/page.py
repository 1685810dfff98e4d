"""``--lats-html``: one file that shows the patch and each task's search, and needs no network."""

import base64
import hashlib
import json
from dataclasses import asdict
from importlib.resources import files
from string import Template

from pytest_lats.report import suites, wording
from pytest_lats.report.document import redacted, with_texts
from pytest_lats.report.escaping import visible
from pytest_lats.report.lines import diff_lines
from pytest_lats.report.steps import step
from pytest_lats.result import NodeResult, Result, TaskResult

_SCRIPTS = ("elements.js", "node.js", "tree.js", "chart.js", "page.js")


def render(result: Result) -> str:
    """The page. The result goes in as data, which the script only ever shows as text."""
    style = _asset("page.css")
    script = '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))
    shown = with_texts(_run(redacted(result)), visible)
    # With no "<" in it, the data cannot end its script element.
    data = json.dumps(shown, separators=(",", ":")).replace("<", "\\u003c")
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    shell = Template(_asset("page.html"))
    return shell.substitute(policy=policy, style=style, script=script, data=data)


def _run(result: Result) -> dict[str, object]:
    facts = {
        "Model": wording.spending(result),
        "Strategy": result.strategy,
        "Confinement": result.confinement,
    }
    left = wording.not_reached(result)
    return {
        "title": wording.tally(result) or "Nothing to fix or fill",
        "facts": [fact for fact in facts.items() if fact[1]],
        "notes": result.notes,
        "error": result.error,
        "diff": _patch(result.diff),
        "patch": wording.shell_word(result.patch) if result.patch else None,
        "applied": result.applied,
        "tasks": [_task(task) for task in result.tasks if wording.was_reached(task)],
        "not_reached": [wording.task_name(task) for task in left],
        "why_not_reached": wording.how_to_go_on(result),
        "suite_columns": suites.COLUMNS,
        "suite_rows": suites.table(result.tasks),
    }


def _task(task: TaskResult) -> dict[str, object]:
    """Every field of the task, and what is derived from them."""
    diffs: dict[int | None, str] = {node.id: node.diff for node in task.nodes}
    suite = suites.figures(task)
    return asdict(task) | {
        "name": wording.task_name(task),
        "applies": task.is_in_patch,
        "effort": wording.effort(task),
        "caution": wording.caution(task),
        "diff": _patch(task.diff),
        "alternatives": [_patch(diff) for diff in task.alternatives],
        "suite": asdict(suite) if suite else None,
        "path": [node.id for node in wording.best_path(task)],
        "nodes": [_node(node, diffs.get(node.parent, "")) for node in task.nodes],
    }


def _node(node: NodeResult, parent_diff: str) -> dict[str, object]:
    from_parent = step(parent_diff, node.diff) if parent_diff and node.diff else ""
    return asdict(node) | {
        "diff": _diff(node.diff),
        "step": _diff(from_parent),
        "score": wording.reward(node.reward),
    }


def _diff(text: str) -> dict[str, object] | None:
    return {"lines": list(diff_lines(text))} if text else None


def _patch(text: str) -> dict[str, object] | None:
    """A diff with its exact bytes, as its lines lose carriage returns and gain escapes."""
    if not text:
        return None
    exact = base64.b64encode(text.encode("utf-8", "surrogateescape")).decode()
    return {"lines": list(diff_lines(text)), "base64": exact}


def _asset(name: str) -> str:
    return (files("pytest_lats.report") / "assets" / name).read_text("utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
