"""Asking an executor for one run."""

from pytest_lats.worker.protocol import RunRequest, Selection


def run(executor, files=None, tests=Selection.WHOLE_SUITE, *, timeout=120, **more):
    return executor.submit(RunRequest(files or {}, tests, timeout, **more)).result()


def failures(done):
    """Why each test failed, for an assertion to show."""
    return {test: done.outcomes[test].failure.message for test in done.having("failed")}
