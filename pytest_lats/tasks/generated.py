"""Files that nobody edits by hand: generated code, and migrations that may have been run.

An edit to either passes the tests and then does nothing. The next build overwrites the one, and a
database that has had the other never runs it again.
"""

import re
from pathlib import PurePosixPath

# The comments and the docstring that come before any code.
_HEADER = re.compile(rb"(?:\s*#.*)*(?:\s*[ru]?(\"{3}|'{3})(?s:.*?)\1)?(?:\s*#.*)*")
# Generators say so in their header, since nothing else marks their output.
_STAMP = re.compile(
    rb"@generated\b|^\W*((\w+ )?(file|code|module|contents) (is |was |has been )?)?"
    rb"(auto[- ]?|automatically )?generated (by|from|with|using|automatically|code|file)\b",
    re.IGNORECASE | re.MULTILINE,
)
_DO_NOT_EDIT = re.compile(rb"(do not|don't) (edit|modify|change)|will be (lost|overwritten)")
_DJANGO_OR_ALEMBIC = re.compile(rb"^(class Migration\(.*Migration\b|down_revision\b)", re.MULTILINE)


def has_generated_header(data: bytes) -> bool:
    match = _HEADER.match(data.removeprefix(b"\xef\xbb\xbf"))
    header = match[0].lower() if match else b""
    if b"generated" in header and _DO_NOT_EDIT.search(header):
        return True
    # A docstring may be about things that are generated, so a bare stamp counts only as a comment.
    comments = [line for line in header.splitlines() if line.startswith(b"#")]
    return any(map(_STAMP.search, comments))


def is_migration(path: str, data: bytes) -> bool:
    """Django's and Alembic's have a fixed form. Other tools number the files of one folder."""
    file = PurePosixPath(path)
    is_numbered = file.name[0].isdigit() and "migrations" in file.parts
    return is_numbered or _DJANGO_OR_ALEMBIC.search(data) is not None
