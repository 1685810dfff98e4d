"""Reading patches, requests, asserts and ratings out of a model's replies.

``markdown.parts`` cuts a reply, in order, into blocks, diffs, listings of code, prose, and lines
such as ``READ:``. Each reader takes the parts that concern it:

- ``patches.read_patch`` applies every edit in turn: ``changes`` places a block or a diff by its old
  lines, and ``fences`` finds the file for a listing and hands it to ``patch.splicing``.
- ``requests`` reads what the model asks to see.

A reply is applied whole or not at all. Markup is read leniently, but meaning is never guessed:
a reader raises Rejected, whose text is the model's next turn and says what to send instead.
"""

from pytest_lats.proposers.replies.asserts import read_asserts
from pytest_lats.proposers.replies.patches import Contradiction, NoEdit, read_patch
from pytest_lats.proposers.replies.ratings import read_rating
from pytest_lats.proposers.replies.requests import (
    Grep,
    Read,
    ReadRequest,
    Value,
    read_intent,
    read_requests,
)
from pytest_lats.proposers.replies.text import MAX_CHARACTERS, without_thinking

__all__ = [
    "MAX_CHARACTERS",
    "Contradiction",
    "Grep",
    "NoEdit",
    "Read",
    "ReadRequest",
    "Value",
    "read_asserts",
    "read_intent",
    "read_patch",
    "read_rating",
    "read_requests",
    "without_thinking",
]
