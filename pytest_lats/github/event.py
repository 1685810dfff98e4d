"""Where a proposal belongs. This comes from the workflow's event, and never from the report."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_lats.errors import LatsError


@dataclass(frozen=True)
class WorkflowEvent:
    head: str  # the commit that the run was for
    branch: str
    origin: str  # the repository that holds the branch; another than ours for a fork
    number: int | None = None  # the pull request, where the event names it


def read_event(environ: Mapping[str, str]) -> WorkflowEvent | None:
    """The event, or None where it is for no branch: a tag, say, or a deleted fork."""
    try:
        payload = json.loads(Path(environ["GITHUB_EVENT_PATH"]).read_bytes())
        if pull := payload.get("pull_request"):
            head = pull["head"]
            origin = (head.get("repo") or {}).get("full_name", "")
            return WorkflowEvent(head["sha"], head.get("ref", ""), origin, int(pull["number"]))
        # Under workflow_run, GITHUB_SHA and GITHUB_REF are those of the default branch.
        if run := payload.get("workflow_run"):
            if not run["head_repository"] or not run["head_branch"]:
                return None
            return WorkflowEvent(
                run["head_sha"], run["head_branch"], run["head_repository"]["full_name"]
            )
        ref = environ.get("GITHUB_REF", "")
        if not ref.startswith("refs/heads/"):
            return None
        branch = ref.removeprefix("refs/heads/")
        return WorkflowEvent(environ["GITHUB_SHA"], branch, environ["GITHUB_REPOSITORY"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise LatsError(
            f"Cannot read the workflow's event ({type(error).__name__}: {error}): "
            "leave GITHUB_EVENT_PATH and GITHUB_SHA as Actions sets them."
        ) from None
