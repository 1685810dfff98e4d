"""Where a fault is likely to be, and which failures share one."""


def line_scores(files, failing, passing):  # type: ignore[no-untyped-def]
    from pytest_lats.tasks.plan import old_line_scores

    return old_line_scores(files, failing, passing)
