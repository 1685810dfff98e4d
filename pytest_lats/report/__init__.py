"""Show and save a `Result`. Nothing here decides anything about a patch.

| Where it goes | Module |
|---|---|
| The terminal | `summary.py` says what, `lines.py` lays it out, and `terminal.py` writes it |
| The JSON report | `document.py` writes it, and `reading.py` reads it back |
| The page | `page.py` puts the result in one file with `assets/`, whose script draws it |
| Files on disk | `outputs.py`, which never overwrites a file that is not one of ours |
| The next run | `history.py` keeps the report that a rerun goes on from |

A result holds text from tests and models. On each of these ways it passes through `redact`, and
through `escaping.py`, so that it shows no secret and cannot steer a terminal or hide from a reader.
`wording.py` has the phrases that they share with the bot.
"""
