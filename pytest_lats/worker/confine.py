"""Take away from a worker, and so from its candidates, whatever this machine lets us.

There are three layers, and each is used wherever it can be had:

- Linux namespaces (``namespaces.py``) give it a read-only view of the machine, with no network.
- Landlock lets it write only in its own folders. Containers that refuse namespaces allow it.
- The guard (``guard.py``) refuses the same to Python's own calls, on every platform.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_lats.worker.guard import Guard
from pytest_lats.worker.messages import Confinement, Setup

MAX_FILE_BYTES = 256 * 2**20  # pytest captures output in a file, so this bounds that too
_THREADS_PER_PROCESS = 16  # the kernel's limit counts threads, and ours is on processes

# Where common tools keep keys and tokens, from the home folder.
_CREDENTIALS = """
    .ssh .gnupg .password-store .local/share/keyrings Library/Keychains
    .aws .azure .config/gcloud .kube .docker/config.json .oci .boto .s3cfg
    .terraform.d/credentials.tfrc.json .vault-token .netrc .pgpass .my.cnf
    .git-credentials .config/git/credentials .config/gh .config/glab-cli .config/github-copilot
    .pypirc .npmrc .cargo/credentials.toml .config/pypoetry/auth.toml
    .cache/huggingface/token .cache/huggingface/stored_tokens .huggingface .kaggle
    .claude.json .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json
    .config/io.datasette.llm/keys.json
"""

# From prctl(2) and landlock(7). Landlock's calls have the same numbers on every architecture.
_SET_SUBREAPER, _SET_NO_NEW_PRIVS = 36, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _MAKE_AND_REMOVE, _REFER, _TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNAL = 1 << 0, 1 << 1
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/shm", "/dev/pts", "/dev/ptmx")


def confine(setup: Setup) -> Confinement:
    """Confine this process, which must have one thread. Returns what is now in force."""
    writable = [Path(os.path.realpath(path)) for path in (*setup.own_folders, *setup.allowed_paths)]
    credentials = _credentials(setup, writable)
    confinement = Confinement()
    if sys.platform == "linux":
        from pytest_lats.worker.namespaces import enter_namespaces

        libc = ctypes.CDLL(None, use_errno=True)
        if hasattr(os, "fork"):
            confinement = enter_namespaces(libc, setup, credentials)
        libc.prctl(_SET_SUBREAPER, 1, 0, 0, 0)  # a candidate's orphans come to us, to be ended
        libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        if _landlock(libc, [*writable, *map(Path, _DEVICES)], network=setup.network):
            confinement = replace(confinement, limits_writes=True)
    Guard(writable, credentials, confinement, network=setup.network).install()
    return confinement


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
            limits[resource.RLIMIT_NPROC] = _THREADS_PER_PROCESS * processes
    for kind, value in limits.items():
        with suppress(ValueError):  # the user's own limit is lower already
            resource.setrlimit(kind, (value, value))


def _credentials(setup: Setup, writable: list[Path]) -> list[Path]:
    """The places to hide: not one that the user has allowed, or that holds the project."""
    homes = {os.path.expanduser(name) for name in ("~", f"~{os.environ.get('USER', '')}")}  # noqa: PTH111
    needed = [*writable, Path(setup.origin), Path(sys.prefix)]
    places = {Path(home, name) for home in homes for name in _CREDENTIALS.split()}
    found = [place.resolve() for place in places if os.path.exists(place)]  # noqa: PTH110
    return [place for place in found if not any(path.is_relative_to(place) for path in needed)]


def _landlock(libc: ctypes.CDLL, writable: Iterable[Path], *, network: bool) -> bool:
    abi = libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
    if abi < 2:  # the first version forbids moving a file between folders, which tests do
        return False
    on_files = _WRITE_FILE | (_TRUNCATE if abi >= 3 else 0)
    on_folders = on_files | _MAKE_AND_REMOVE | _REFER
    scopes = _SCOPE_SIGNAL if network else _SCOPE_SIGNAL | _SCOPE_ABSTRACT_SOCKETS
    handled = struct.pack("QQQ", on_folders, 0, scopes if abi >= 6 else 0)
    ruleset = libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    if ruleset < 0:
        return False
    for path in writable:
        if path.exists():
            fd = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", on_folders if path.is_dir() else on_files, fd)
            libc.syscall(_ADD_RULE, ruleset, 1, rule, 0)
            os.close(fd)
    restricted: bool = libc.syscall(_RESTRICT_SELF, ruleset, 0) == 0
    os.close(ruleset)
    return restricted
