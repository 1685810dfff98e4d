"""Take away from a worker, and so from its candidates, whatever this machine lets us."""

import ctypes
import os
import socket
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MAX_FILE_BYTES = 256 * 2**20  # pytest captures output in a file, so this bounds that too

_NEW_MOUNT, _NEW_USER, _NEW_PID, _NEW_NET = 0x20000, 0x10000000, 0x20000000, 0x40000000
_SET_PDEATHSIG, _SET_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 36, 38
# Landlock's system calls have the same numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _MAKE_AND_REMOVE, _REFER, _TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14
_SCOPE_SIGNAL = 1 << 1
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/shm", "/dev/pts", "/dev/ptmx")


@dataclass(frozen=True)
class Confinement:
    namespaces: bool = False
    landlock: bool = False


def confine(writable: Iterable[str], *, network: bool) -> Confinement:
    """Confine this process, which must have one thread. Returns what is now in force."""
    if sys.platform != "linux":
        return Confinement()
    libc = ctypes.CDLL(None, use_errno=True)
    namespaces = hasattr(os, "fork") and _enter_namespaces(libc, network)
    libc.prctl(_SET_SUBREAPER, 1, 0, 0, 0)  # a candidate's orphans come to us, to be ended
    return Confinement(namespaces, _landlock(libc, [*writable, *_DEVICES]))


def limit_resources(megabytes: int, processes: int) -> None:
    """The limits that the kernel can hold a candidate to. The supervisor watches the rest."""
    if sys.platform == "win32":
        return
    import resource

    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: MAX_FILE_BYTES}
    if sys.platform == "linux":
        # RLIMIT_AS would count the address space that some runtimes reserve and never use.
        limits[resource.RLIMIT_DATA] = megabytes * 2**20
        if os.getppid() == 1:  # in our own namespace, where only our own tasks count
            limits[resource.RLIMIT_NPROC] = 16 * processes
    for kind, value in limits.items():
        with suppress(ValueError):  # the user's own limit is lower already
            resource.setrlimit(kind, (value, value))


def _enter_namespaces(libc: ctypes.CDLL, network: bool) -> bool:
    # Some systems grant a namespace and then refuse to set it up. There is no way back from
    # that, so a throwaway process goes first.
    if (scout := os.fork()) == 0:
        try:
            _unshare(libc, network)
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(scout, 0)[1]:
        return False
    _unshare(libc, network)
    if first := os.fork():
        os._exit(1 if os.waitpid(first, 0)[1] else 0)
    # This is now process 1 of the namespace: when it ends, the kernel ends all the others.
    libc.prctl(_SET_PDEATHSIG, 9, 0, 0, 0)
    libc.mount(b"proc", b"/proc", b"proc", 0xE, None)  # nosuid, nodev, noexec
    return True


def _unshare(libc: ctypes.CDLL, network: bool) -> None:
    import fcntl

    user, group = os.geteuid(), os.getegid()
    if libc.unshare(_NEW_USER | _NEW_PID | _NEW_MOUNT | (0 if network else _NEW_NET)):
        raise OSError(ctypes.get_errno(), "unshare")
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    if not network:
        with socket.socket() as sock:  # SIOCSIFFLAGS: bring the private loopback up
            fcntl.ioctl(sock, 0x8914, struct.pack("16sH22x", b"lo", 0x1 | 0x8 | 0x40))


def _landlock(libc: ctypes.CDLL, writable: Iterable[str]) -> bool:
    abi = libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
    if abi < 2:  # the first version forbids moving a file between folders, which tests do
        return False
    on_files = _WRITE_FILE | (_TRUNCATE if abi >= 3 else 0)
    on_folders = on_files | _MAKE_AND_REMOVE | _REFER
    handled = struct.pack("QQQ", on_folders, 0, _SCOPE_SIGNAL if abi >= 6 else 0)
    ruleset = libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    if ruleset < 0:
        return False
    for path in map(Path, writable):
        if path.exists():
            fd = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", on_folders if path.is_dir() else on_files, fd)
            libc.syscall(_ADD_RULE, ruleset, 1, rule, 0)
            os.close(fd)
    libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    restricted: bool = libc.syscall(_RESTRICT_SELF, ruleset, 0) == 0
    os.close(ruleset)
    return restricted
