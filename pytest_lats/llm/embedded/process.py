"""Start and stop the embedded model's process."""

import contextlib
import importlib.util
import json
import os
import re
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from pytest_lats.errors import SettingsError, Stop, StopReason
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.redact import model_key_variables

WINDOW = 4096  # tokens; a processor takes minutes to read even this many
INSTALL = 'pip install "pytest-lats[local]"'  # cmd.exe would keep single quotes
# Unlike `-m`, this lets none of the project's own modules shadow a library.
_SERVE = """
import sys
sys.path[:] = filter(None, sys.path)
from pytest_lats.llm.serve import main
sys.exit(main())
"""


def installed() -> bool:
    return all(map(importlib.util.find_spec, ("xllamacpp", "huggingface_hub", "gguf")))


def checked_source(source: str) -> str:
    """What follows ``local:``, as a GGUF file's absolute path or a name on the hub."""
    file = Path(os.path.expanduser(source))  # noqa: PTH111 - leaves an unknown ~user alone
    if source and os.path.isfile(file):  # noqa: PTH113 - false for a name that is too long
        try:
            with file.open("rb") as weights:
                if weights.read(4) == b"GGUF":
                    return str(file.absolute())
        except OSError as error:
            raise SettingsError(f"--lats-model names {file}: {error.strerror}.") from None
        raise SettingsError(f"--lats-model names {file}, which is not a GGUF file; name one.")
    on_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+(?<!\.gguf)(/[\w./-]+\.gguf)?", source)
    if source and not on_hub:
        raise SettingsError(
            f"--lats-model names {source!r}, which is no file here; after local: give a GGUF "
            "file's path, or OWNER/REPOSITORY or OWNER/REPOSITORY/FILE.gguf on Hugging Face."
        )
    return source


class EmbeddedServer:
    """One child process, which ends when this process does, however that happens."""

    def __init__(
        self, source: str, window: int | None, cache: Path, notify: Callable[[str], None]
    ) -> None:
        self.model = f"local:{source}" if source else "local"
        self._command = [sys.executable, "-c", _SERVE, "--tethered"]
        self._command += [f"--window={window or WINDOW}", f"--cache-dir={cache}", "--", source]
        self._notify = notify
        self._process: subprocess.Popen[bytes] | None = None
        # Without a key, any web page or other user of this machine could use the server.
        self._key = secrets.token_hex(16)
        self._fields: dict[str, str] = {}  # of the child's messages, less its notes
        self._closed = False
        self._reading = threading.Lock()
        self._spawning = threading.Lock()

    def fetch(self) -> None:
        """Wait until the weights are on disk, which on first use takes a download.

        A fault is left for ``start`` to report.
        """
        with contextlib.suppress(Stop):
            self._wait_for("weights")

    def start(self) -> Endpoint:
        """Wait until the server answers."""
        self._wait_for("url")
        self.check()
        return Endpoint(self._fields["url"], self._fields["name"], self._key)

    def check(self) -> None:
        if self._process and self._process.poll() is not None:
            raise Stop(StopReason.MODEL_ERROR, _ended(self._process.returncode))

    def close(self) -> None:
        with self._spawning:
            self._closed = True
        if self._process and self._process.stdin:
            self._process.kill()
            self._process.wait()
            self._process.stdin.close()

    def _wait_for(self, field: str) -> None:
        while field not in self._fields:
            with self._reading:
                if "error" in self._fields:
                    raise Stop(StopReason.MODEL_ERROR, self._fields["error"])
                if field not in self._fields:
                    self._read_message(self._process or self._spawn())

    def _read_message(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout
        line = process.stdout.readline()
        message = json.loads(line) if line.startswith(b'{"') else {}
        if not line:
            message = {"error": _ended(process.wait())}
        if "note" in message:
            self._notify(message.pop("note"))
        if "url" in message or "error" in message:
            process.stdout.close()
        self._fields |= message

    def _spawn(self) -> "subprocess.Popen[bytes]":
        hidden = model_key_variables(os.environ)
        with self._spawning:
            if self._closed:
                raise Stop(StopReason.MODEL_ERROR, "The embedded model was closed.")
            process = self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                env={name: value for name, value in os.environ.items() if name not in hidden},
                # Ctrl-C is the run's to handle.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
            assert process.stdin
            with contextlib.suppress(BrokenPipeError):  # its exit status will say why
                process.stdin.write(f"{self._key}\n".encode())
        return process


def _ended(status: int) -> str:
    return (
        f"The embedded model's process ended with status {status}; if memory is short, "
        "lower --lats-window or choose a smaller model."
    )
