"""Refuse Python's own writes and connections outside the copy, through an audit hook.

On macOS, on Windows and in many containers this is all the confinement that there is. It stops
mistakes, and cannot see a driver written in C or another program. Where the kernel confines the
worker too, the guard comes first, so a test fails in the same words everywhere.
"""

import errno
import os
import re
import socket
import sys
import threading
import zlib
from collections.abc import Callable
from functools import partial
from os.path import lexists, normcase, realpath  # as they were before any test's mock
from pathlib import Path
from typing import Any

from pytest_lats.worker.messages import Confinement

_DENIED = "Permission denied outside the private copy, without --lats-allow-write"
_HIDDEN = "pytest-lats hides credentials from tests"
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each event, the places of a path that it changes and of that path's dir_fd, in its arguments.
_CHANGES_AN_ENTRY = {
    "os.mkdir": [(0, 2)],
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.symlink": [(1, 2)],
    "os.chown": [(0, 3)],  # shutil and tarfile call these two on a link itself
    "os.utime": [(0, 3)],
}
# These follow a link, and have their dir_fd at this place.
_CHANGES_A_FILE = {"os.chmod": 2, "os.truncate": None}
# Devices, the process's own streams, and multiprocessing's memory, which it unlinks at once.
_HARMLESS = re.compile(
    r"/dev/(null|zero|full|tty\w*|ptmx|pts/\d+|std(out|err)|fd/\d+|shm/pym-.*)"
    r"|/proc/self/fd/\d+|(\\\\\.\\)?nul",
    re.IGNORECASE,
)
_NO_DATABASE_FILE = re.compile(r"$|(file:)?:memory:|file:.*[?&]mode=(ro|memory)\b")
_THIS_MACHINE = re.compile(r"|localhost|(::ffff:)?127(\.\d+){3}|0\.0\.0\.0|::1?")


class Guard:
    """It leaves out each check that the kernel makes better, as ``kernel`` says."""

    def __init__(
        self, writable: list[Path], credentials: list[Path], kernel: Confinement, *, network: bool
    ) -> None:
        """``writable`` starts with the copy and its temporary folder."""
        self._temp = writable[1]
        self._writable = _as_prefixes(writable)
        if kernel.has_own_shm:
            self._writable += ("/dev/shm/",)
        self._unreadable = () if kernel.has_namespaces else _as_prefixes(credentials)
        self._watches_ports = not (network or kernel.blocks_network)
        self._refusing = threading.local()
        self._checks: dict[str, Callable[..., None]] = {}
        self._checks["open"] = self._check_open
        for event, places in _CHANGES_AN_ENTRY.items():
            self._checks[event] = partial(self._check_entries, event, places)
        for event, place in _CHANGES_A_FILE.items():
            self._checks[event] = partial(self._check_file, place)
        if not kernel.limits_writes:  # or SQLite opens the file for reading only
            self._checks["sqlite3.connect"] = self._check_database
        if not network:
            for event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
                self._checks[event] = self._check_address

    def install(self) -> None:
        checks = self._checks

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in checks and not vars(self._refusing):
                try:
                    checks[event](*args)
                except OSError:
                    self._tell_later_hooks(event, args)
                    raise

        sys.addaudithook(audit)
        if self._watches_ports:
            self._wrap_sockets()

    def _tell_later_hooks(self, event: str, args: tuple[Any, ...]) -> None:
        """A refusal would hide the attempt from the probes that watch what code depends on."""
        self._refusing.event = event
        try:
            sys.audit(event, *args)
        finally:
            del self._refusing.event

    def _check_open(self, name: Any, _mode: object, flags: int) -> None:
        if isinstance(name, int):
            return
        if self._unreadable:
            real_path = realpath(os.fsdecode(name))
            if _as_prefix(real_path).startswith(self._unreadable):
                raise PermissionError(errno.EACCES, _HIDDEN, name)
        if flags & WRITING:
            self._check_file(None, name)

    def _check_file(self, dir_fd_at: int | None, name: Any, *rest: Any) -> None:
        if not isinstance(name, int):
            path = _located(name, rest[dir_fd_at - 1] if dir_fd_at else None)
            if not (_HARMLESS.fullmatch(path) or self._may_write(realpath(path))):
                raise PermissionError(errno.EACCES, _DENIED, path)

    def _check_entries(self, event: str, places: list[tuple[int, int]], *args: Any) -> None:
        if isinstance(args[0], int):
            return
        for name_at, dir_fd_at in places:
            path = _located(args[name_at], args[dir_fd_at])
            folder, name = os.path.split(path.rstrip(os.sep))
            entry = f"{realpath(folder)}{os.sep}{name}"  # a link is changed itself, not followed
            if self._may_write(entry) or _HARMLESS.fullmatch(path):
                continue
            # Making what exists, or removing what does not, has an error that callers expect.
            if event == "os.mkdir" and lexists(path):
                return
            if event != "os.mkdir" and name_at == 0 and not lexists(path):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
            raise PermissionError(errno.EACCES, _DENIED, entry)

    def _check_database(self, name: Any) -> None:
        text = os.fsdecode(name)
        if not _NO_DATABASE_FILE.match(text):
            self._check_file(None, text.removeprefix("file:"))

    def _may_write(self, real_path: str) -> bool:
        return _as_prefix(real_path).startswith(self._writable)

    def _check_address(self, sock: socket.socket, address: Any) -> None:
        if address is None:  # sendmsg on a socket that is connected already
            return
        if isinstance(address, tuple):
            if not self._watches_ports or sock.family not in (socket.AF_INET, socket.AF_INET6):
                return
            is_here = _THIS_MACHINE.fullmatch(str(address[0])) or address[0] == socket.gethostname()
            is_own = is_here and lexists(self._mark(address))
        elif os.fsencode(address).startswith(b"\0"):  # an abstract socket, which has no file
            is_own = not self._watches_ports or lexists(self._mark(address))
        else:
            path = realpath(os.fsdecode(address))
            is_own = not lexists(path) or self._may_write(path)
        if not is_own:
            message = f"Connection refused: a test needs --lats-allow-network to reach {address!r}"
            raise ConnectionRefusedError(errno.ECONNREFUSED, message)

    def _mark(self, address: Any) -> Path:
        """A file says that the run has bound a port, so that its forks know of each other's."""
        port = address[1] if isinstance(address, tuple) else zlib.crc32(os.fsencode(address))
        return self._temp / f".bound-{port}"

    def _wrap_sockets(self) -> None:
        bind, connect_ex = socket.socket.bind, socket.socket.connect_ex

        def bind_and_mark(sock: socket.socket, address: Any) -> None:
            bind(sock, address)  # the audit event comes too early to learn what port 0 became
            self._mark(sock.getsockname()).touch()

        def connect_or_return_error(sock: socket.socket, address: Any) -> int:
            try:
                return connect_ex(sock, address)
            except ConnectionRefusedError:
                return errno.ECONNREFUSED

        socket.socket.bind = bind_and_mark  # type: ignore[method-assign, assignment]
        socket.socket.connect_ex = connect_or_return_error  # type: ignore[method-assign, assignment]


def _located(name: Any, dir_fd: int | None) -> str:
    """A name that may be relative to an open folder, as shutil.rmtree gives, made whole."""
    path = os.fsdecode(name)
    if dir_fd is None or dir_fd < 0 or path.startswith("/"):
        return path
    if sys.platform == "darwin":
        import fcntl

        folder = os.fsdecode(fcntl.fcntl(dir_fd, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    else:
        folder = f"/proc/self/fd/{dir_fd}"
    return f"{folder}/{path}"


def _as_prefix(path: str | Path) -> str:
    return normcase(path).rstrip(os.sep) + os.sep


def _as_prefixes(paths: list[Path]) -> tuple[str, ...]:
    return tuple(map(_as_prefix, paths))
