"""Ask Linux what changed in a copy, so that a large project is not scanned for each candidate."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable
from pathlib import Path

# From inotify(7).
_CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200  # modify, attrib, close, moves, new, gone
_FOLDER_MOVED = 0x800
_LOST = _FOLDER_MOVED | 0x4000 | 0x8000  # or the queue overflowed, or a watch ended
_EVENT = struct.Struct("iIII")


class Watch:
    def __init__(self, root: Path, folders: Iterable[str]) -> None:
        self._folders: dict[int, str] = {}
        self._fd = -1
        if sys.platform != "linux":
            return
        libc = ctypes.CDLL(None)
        self._fd = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        for folder in folders:
            path = os.fsencode(root / folder)
            watch = libc.inotify_add_watch(self._fd, path, _CHANGES | _FOLDER_MOVED)
            if watch < 0:
                self.close()
                return
            self._folders[watch] = f"{folder}/" if folder else ""

    def changes(self) -> set[str] | None:
        """The paths touched since the last call, or None where only a scan can tell."""
        if self._fd < 0:
            return None
        paths: set[str] = set()
        while True:
            try:
                data = os.read(self._fd, 1 << 16)
            except BlockingIOError:
                return paths
            while data:
                watch, mask, _, size = _EVENT.unpack_from(data)
                name, data = data[_EVENT.size : _EVENT.size + size], data[_EVENT.size + size :]
                if mask & _LOST or not size:
                    return None
                paths.add(self._folders[watch] + os.fsdecode(name.rstrip(b"\0")))

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1
