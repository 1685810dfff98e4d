"""Turn a run into a stranger's: the same project, on what looks like somebody else's machine.

The stranger has another name and an empty home. Each environment variable, each file that git
ignores and each file outside the project holds a decoy in place of its value. So a result that
differs between the user's run and the stranger's came from something private, whatever that is
called and however it was encoded on the way.

Files are replaced as Python opens them, since nobody knows beforehand which will be read.
"""

import builtins
import getpass
import io
import os
import platform
import re
import site
import socket
import sys
import tempfile
import zlib
from contextlib import suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from pytest_lats.redact import known_secrets
from pytest_lats.worker.decoys import Decoys
from pytest_lats.worker.messages import Setup, Stranger

_NAME = "stranger"
# Python, pytest, the system and libraries that choose a backend need these as they are.
_NEEDED_VARIABLE = re.compile(
    r"(PYTHON|PYTEST_|LC_|LD_|DYLD_|CONDA_|SSL_CERT_).*|.*_SETTINGS_MODULE"
    r"|.*BACKEND|(QT|SDL|JAX)_.*|DISPLAY"
    r"|PATH|PATHEXT|LANG|TZ|TERM|TMPDIR|TEMP|TMP|VIRTUAL_ENV|SYSTEMROOT|WINDIR|COMSPEC"
)
_SYSTEM_FOLDERS = ("/usr", "/lib", "/dev", "/proc", "/sys", "/etc/ssl", "/System", "C:/Windows")
_MAX_BYTES = 10**6  # a larger file is data, not settings, and the stranger goes without it


def become_stranger(setup: Setup, stranger: Stranger) -> None:
    """For the rest of this process."""
    decoys = Decoys(Path(stranger.public_text_file).read_text("utf-8", "replace"))
    files = _Files(setup, stranger, decoys)
    secrets = known_secrets()
    for name, value in os.environ.items():
        if not _is_needed(name, value, secrets) and setup.root not in value:
            os.environ[name] = files.decoy_path(value) or decoys.value(value)
    _change_user(str(files.home))
    files.install()


def _is_needed(name: str, value: str, secrets: frozenset[str]) -> bool:
    if name == "PYTEST_ADDOPTS":  # whatever it holds, pytest cannot start with other options
        return True
    # CELERY_RESULT_BACKEND is an address and LD_SDK_KEY a key, whatever their names suggest.
    is_private = "://" in value or value.strip() in secrets
    return not is_private and _NEEDED_VARIABLE.fullmatch(name) is not None


def _change_user(home: str) -> None:
    os.environ.update(HOME=home, USERPROFILE=home, USER=_NAME, LOGNAME=_NAME, USERNAME=_NAME)
    os.getlogin = getpass.getuser
    socket.gethostname = platform.node = lambda: _NAME
    if sys.platform != "win32":
        import pwd

        account = (_NAME, "x", os.getuid(), os.getgid(), _NAME, home, "/bin/sh")
        pwd.getpwuid = lambda _: pwd.struct_passwd(account)
        system, _, *rest = os.uname()
        os.uname = lambda: os.uname_result((system, _NAME, *rest))


class _Files:
    def __init__(self, setup: Setup, stranger: Stranger, decoys: Decoys) -> None:
        self._decoys = decoys
        self._open = io.open
        self._ignored = {Path(setup.root, path) for path in stranger.ignored}
        self._users_home = Path(os.path.expanduser("~"))  # noqa: PTH111 - which never raises
        self._folder = Path(tempfile.gettempdir(), "decoys")
        self.home = self._folder / _NAME
        self.home.mkdir(parents=True)
        # What the run writes itself is no secret, and neither is what is installed.
        ours = (*setup.own_folders, str(Path(__file__).parents[1]), *_SYSTEM_FOLDERS)
        installed = (sys.prefix, sys.base_prefix, site.getusersitepackages(), *sys.path)
        self._public = {Path(os.path.realpath(place)) for place in (*ours, *installed)}
        self._public -= {self._users_home, *self._users_home.parents}  # sys.path may hold it
        self._public.update(Path(arg) for arg in setup.args if arg.endswith((".ini", ".toml")))

    def install(self) -> None:
        get_code = SourceFileLoader.get_code

        def get_decoy_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            if not self._private_file(loader.path):
                return get_code(loader, name)
            tree = self._decoys.module(loader.get_data(loader.path))
            return compile(tree, loader.path, "exec", dont_inherit=True)

        def open_decoy(file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
            if "r" in mode and (private := self._private_file(file)):
                file = self._write_decoy(private)
            return self._open(file, mode, *args, **options)

        def refuse_databases(event: str, args: tuple[Any, ...]) -> None:
            if event == "sqlite3.connect" and self._private_file(args[0]):
                raise FileNotFoundError(args[0])

        SourceFileLoader.get_code = get_decoy_code  # type: ignore[method-assign, assignment]
        builtins.open = io.open = partial(open_decoy)  # like a built-in, it binds as no method
        if sys.version_info < (3, 11):  # pathlib then keeps io.open for itself
            vars(Path)["_accessor"].open = open_decoy
        sys.addaudithook(refuse_databases)

    def decoy_path(self, value: str) -> str | None:
        """Another name for the file or folder that a variable names, so that it is still found."""
        if not (os.path.isabs(value) and os.path.exists(value)):  # noqa: PTH110, PTH117
            return None
        link = self._folder / str(zlib.crc32(os.fsencode(value)))
        with suppress(OSError):  # two variables name one place, or Windows allows no links
            link.symlink_to(value)
        return str(link)

    def _private_file(self, name: object) -> Path | None:
        """The user's file that a name stands for, if it is a private one."""
        if not isinstance(name, str | bytes | os.PathLike):
            return None
        file = Path(os.path.realpath(os.fsdecode(name)))
        if file.is_relative_to(self.home) and not file.exists():
            file = self._users_home / file.relative_to(self.home)
        if file not in self._ignored and not self._public.isdisjoint([file, *file.parents]):
            return None
        # A package that is installed in editable mode may lie anywhere.
        if file not in self._ignored and any((up / "__init__.py").exists() for up in file.parents):
            return None
        return file if file.is_file() else None

    def _write_decoy(self, private: Path) -> Path:
        with self._open(private, "rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES or b"\0" in data:
            raise FileNotFoundError(private.name)
        text = self._decoys.settings(data.decode(errors="surrogateescape"))
        decoy = Path(tempfile.mkdtemp(dir=self._folder), private.name)
        decoy.write_bytes(text.encode(errors="surrogateescape"))
        return decoy
