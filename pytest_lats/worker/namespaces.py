"""Give a worker its own view of a Linux machine.

It sees only its own processes and its own loopback. Every file system is read-only but for its own
folders, which also stops what Landlock lets through, such as chmod. /dev/shm is its own, and the
user's credentials and the sockets of running servers are covered. Last, it gives up the
capabilities that came with the namespace, so that file modes bind it and it can undo nothing.
"""

import ctypes
import fcntl
import os
import signal
import socket
import stat
import struct
from contextlib import suppress
from glob import glob
from pathlib import Path

from pytest_lats.worker.messages import Confinement, Setup

# From sched.h, mount.h, prctl.h and capability.h.
_NEW_MOUNT, _NEW_USER, _NEW_PID, _NEW_NET = 0x20000, 0x10000000, 0x20000000, 0x40000000
_READ_ONLY, _NO_SUID_DEV_EXEC, _BIND_RECURSIVELY = 0x1, 0xE, 0x5000
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE = 442, -100, 0x8000
_SET_PDEATHSIG = 1
_CAPABILITIES_VERSION, _CAP_SYS_ADMIN = 0x20080522, 1 << 21
_SET_INTERFACE_FLAGS, _UP_LOOPBACK_RUNNING = 0x8914, 0x1 | 0x8 | 0x40

_SHARED_MEMORY = Path("/dev/shm")
# The C library asks these who the user is, and nothing can be changed through them.
_NAME_SERVICES = ("/run/nscd", "/run/systemd/userdb", "/var/lib/sss/pipes")

# Why there is no namespace, by the exit status of the process that tried.
_REFUSED, _NOT_SET_UP = 1, 2
_REMEDIES = {
    _REFUSED: "The kernel refused a user namespace. A container's default seccomp profile does "
    "that, and so does the setting user.max_user_namespaces=0.",
    _NOT_SET_UP: "A user namespace was granted and could not be set up. On Ubuntu, run "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`.",
}


def enter_namespaces(libc: ctypes.CDLL, setup: Setup, credentials: list[Path]) -> Confinement:
    """Returns in a new process, which is the first of its namespace, if there can be one."""
    flags = _NEW_USER | _NEW_PID | _NEW_MOUNT | (0 if setup.network else _NEW_NET)
    # Some systems grant a namespace and then refuse to set it up. There is no way back from
    # that, so a throwaway process goes first.
    if (scout := os.fork()) == 0:
        try:
            os._exit(0 if _unshare(libc, flags) else _REFUSED)
        finally:
            os._exit(_NOT_SET_UP)
    if status := os.waitstatus_to_exitcode(os.waitpid(scout, 0)[1]):
        return Confinement(why_no_namespaces=_REMEDIES.get(status, _REMEDIES[_REFUSED]))

    allowed = [Path(os.path.realpath(path)) for path in setup.allowed_paths]
    sockets = [] if setup.network else _outside_sockets(allowed)
    header = (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0)
    capabilities = (ctypes.c_uint32 * 6)()  # effective, permitted and inheritable, in two halves
    libc.capget(header, capabilities)
    _unshare(libc, flags)
    if first := os.fork():
        os._exit(1 if os.waitpid(first, 0)[1] else 0)
    # This is now process 1 of the namespace: when it ends, the kernel ends all the others.
    libc.prctl(_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)

    # One mount holds the copy and its temporary folder, since a rename cannot cross two.
    writable = [Path(os.path.commonpath(setup.own_folders)), *allowed]
    needed = (*writable, Path(setup.origin), Path(__file__))
    has_own_shm = not any(path.is_relative_to(_SHARED_MEMORY) for path in needed)
    is_read_only = _make_read_only(libc, writable if has_own_shm else [*writable, _SHARED_MEMORY])
    if has_own_shm:
        has_own_shm = libc.mount(b"tmpfs", bytes(_SHARED_MEMORY), b"tmpfs", 0, None) == 0
    for path in (*credentials, *sockets):
        _cover(libc, path)
    libc.mount(b"proc", b"/proc", b"proc", _NO_SUID_DEV_EXEC, None)
    os.chdir(setup.folder)  # the old working folder lies under the new mount

    for place in range(3):  # back to the user's own, which for anyone but root are none
        capabilities[place] &= ~_CAP_SYS_ADMIN
    libc.capset(header, capabilities)
    return Confinement(
        limits_writes=is_read_only,
        blocks_network=not setup.network,
        has_namespaces=True,
        has_own_shm=has_own_shm,
    )


def _unshare(libc: ctypes.CDLL, flags: int) -> bool:
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(flags):
        return False
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    if flags & _NEW_NET:
        with socket.socket() as sock:
            request = struct.pack("16sH22x", b"lo", _UP_LOOPBACK_RUNNING)
            fcntl.ioctl(sock, _SET_INTERFACE_FLAGS, request)
    return True


def _outside_sockets(allowed: list[Path]) -> list[Path]:
    """A socket with a path is reached through the file system, whatever the network namespace."""
    # The kernel lists those bound in our own network namespace. A container is given others.
    rows = (row.split(maxsplit=7) for row in Path("/proc/net/unix").read_bytes().splitlines())
    names = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7].startswith(b"/")}
    names.update(glob("/run/*"), glob("/run/*/*"))  # noqa: PTH207 - which passes over errors
    sockets = set()
    for name in names:
        with suppress(OSError):
            if stat.S_ISSOCK(Path(name).stat().st_mode):
                sockets.add(Path(name).resolve())
    kept = [*allowed, *map(Path, _NAME_SERVICES)]
    return [path for path in sockets if not any(map(path.is_relative_to, kept))]


def _make_read_only(libc: ctypes.CDLL, writable: list[Path]) -> bool:
    """False before Linux 5.12, which cannot change a whole tree of mounts."""

    def change(path: Path, add: int, remove: int, flags: int) -> bool:
        attributes = struct.pack("QQQQ", add, remove, 0, 0)
        size = ctypes.c_size_t(len(attributes))
        return not libc.syscall(_MOUNT_SETATTR, _AT_FDCWD, bytes(path), flags, attributes, size)

    if Path("/") in writable:
        return False
    for path in writable:
        if libc.mount(bytes(path), bytes(path), None, _BIND_RECURSIVELY, None) and path.exists():
            return False
    if not change(Path("/"), _READ_ONLY, 0, _AT_RECURSIVE):
        return False
    for path in writable:
        # The recursive form fails whole if one mount below was read-only from the start.
        if not change(path, 0, _READ_ONLY, _AT_RECURSIVE):
            change(path, 0, _READ_ONLY, 0)
    return True


def _cover(libc: ctypes.CDLL, path: Path) -> None:
    if path.is_dir():
        libc.mount(b"tmpfs", bytes(path), b"tmpfs", _READ_ONLY, None)
    else:
        libc.mount(b"/dev/null", bytes(path), None, _BIND_RECURSIVELY, None)
