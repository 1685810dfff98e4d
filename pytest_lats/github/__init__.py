"""`pytest-lats propose`: post the fix in a report on GitHub.

It runs in a job that can write to the repository, on a report that a stranger's tests may have
written. So it has no checkout, runs none of the project's code, and trusts nothing in the report.

1. `proposal.py` and `patch.py` check the report's diff, and write it anew.
2. `event.py` takes the pull request and the commit from the workflow's event.
3. `publish.py` picks the form: one-click `suggestions.py` where they give the patch's exact bytes,
   a pull request from `branch.py` if one was asked for, and otherwise a comment.
4. `render.py` words it, through `text.py`, which keeps foreign text from acting as Markdown.
5. `thread.py` posts it, and withdraws what earlier runs posted.
"""
