"""Replies on disk, one file each. A prompt is kept only as a hash.

A search asks the same question several times, to get several samples. So the files of one request
are numbered, and a rerun replays them in order before it draws a new one.
"""

import hashlib
import json
import os
import tempfile
import threading
from collections import Counter
from dataclasses import asdict, dataclass, fields
from pathlib import Path

_VERSION = 1


@dataclass(frozen=True)
class StoredReply:
    text: str
    cut: bool
    starved: bool  # cut because the budget ran low, so a larger budget should ask again
    prompt_tokens: int
    completion_tokens: int
    seconds: float

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


class Cache:
    def __init__(self, home: Path) -> None:
        self.folder = home / "replies"
        self._draws: Counter[str] = Counter()
        self._lock = threading.Lock()

    def next_draw(self, *request: object) -> Path:
        """The file for ``request``. Asking again is a new sample, and gets the next file."""
        digest = hashlib.sha256(json.dumps(request).encode()).hexdigest()
        with self._lock:
            self._draws[digest] += 1
            return self.folder / digest[:2] / f"{digest[2:]}-{self._draws[digest]}.json"


def read(file: Path) -> StoredReply | None:
    """The stored reply; None where it is missing, damaged or of another version."""
    try:
        stored = json.loads(file.read_bytes())
        reply = StoredReply(**stored["reply"])
        version = stored["version"]
    except (OSError, ValueError, TypeError, KeyError):
        return None
    if version != _VERSION:
        return None
    if any(type(getattr(reply, field.name)) is not field.type for field in fields(StoredReply)):
        return None
    if min(reply.prompt_tokens, reply.completion_tokens, reply.seconds) < 0:
        return None
    return reply


def write(file: Path, reply: StoredReply) -> None:
    """Store a reply whole or not at all, readable by its owner alone."""
    file.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=file.parent, suffix=".partial")
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as partial:
            json.dump({"version": _VERSION, "reply": asdict(reply)}, partial)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)
