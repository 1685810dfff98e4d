"""Reading patches, requests, asserts and ratings out of replies as models really write them."""

from pytest_lats.proposers.replies.asserts import read_asserts
from pytest_lats.proposers.replies.patches import Contradiction, NoEdit, read_patch
from pytest_lats.proposers.replies.ratings import read_rating
from pytest_lats.proposers.replies.requests import Grep, Read, Value, read_intent, read_requests
from pytest_lats.proposers.replies.text import MAX_CHARACTERS, without_thinking

__all__ = [
    "MAX_CHARACTERS",
    "Contradiction",
    "Grep",
    "NoEdit",
    "Read",
    "Value",
    "read_asserts",
    "read_intent",
    "read_patch",
    "read_rating",
    "read_requests",
    "without_thinking",
]
