"""Replies on disk, one file each. A prompt is kept only as a hash."""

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
class Entry:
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


def read(file: Path) -> Entry | None:
    """The stored reply; None where it is missing, damaged or of another version."""
    try:
        stored = json.loads(file.read_bytes())
        entry = Entry(**stored["reply"])
        typed = all(type(getattr(entry, field.name)) is field.type for field in fields(Entry))
        sound = typed and min(entry.prompt_tokens, entry.completion_tokens, entry.seconds) >= 0
        return entry if sound and stored["version"] == _VERSION else None
    except (OSError, ValueError, TypeError, KeyError):
        return None


def write(file: Path, entry: Entry) -> None:
    """Store a reply whole or not at all, readable by its owner alone."""
    file.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=file.parent, suffix=".partial")
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as partial:
            json.dump({"version": _VERSION, "reply": asdict(entry)}, partial)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)
