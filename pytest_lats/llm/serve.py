"""The embedded model's process: fetch the weights, then run llama.cpp's server on loopback.

``python -m pytest_lats.llm.serve`` starts one by hand, for many runs to share. It prints JSON
lines: any ``note``, then one ``error``, or the server's ``url`` and ``name`` once it answers.
"""

import argparse
import http.client
import json
import os
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pytest_lats.errors import LatsError
from pytest_lats.llm.embedded import templates
from pytest_lats.llm.embedded.process import INSTALL, WINDOW
from pytest_lats.settings import Settings


def main() -> int:
    options = _parser().parse_args()
    key = _tether() if options.tethered else ""
    try:
        from pytest_lats.llm.embedded import weights

        name, file = weights.find(options.source, options.cache_dir, lambda note: _say(note=note))
        if options.tethered:
            _say(weights=str(file))
        server = _start(file, name, key, options)
        _wait_until_it_answers(server.listening_address)
    except LatsError as error:
        _say(error=str(error))
        return 1
    except ImportError as error:
        _say(error=f"The embedded model did not start ({error}); run `{INSTALL}`.")
        return 1
    except (OSError, ValueError) as error:
        _say(error=f"The embedded model did not start: {error}.")
        return 1
    _say(url=f"{server.listening_address}/v1", name=name)
    try:
        threading.Event().wait()
    finally:
        os._exit(0)  # llama.cpp's own shutdown waits for every request under way


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m pytest_lats.llm.serve", description="Serve a local model on loopback."
    )
    add = parser.add_argument
    add("source", nargs="?", default="", help="a hub repository or a GGUF file")
    add("--port", type=int, default=0, help="default: any free one")
    add("--threads", type=int, help="default: one for each core")
    add("--window", type=int, default=WINDOW, help="tokens for each slot (%(default)s)")
    add("--slots", type=int, default=1, help="requests answered at once (%(default)s)")
    add("--cache-dir", type=Path, default=Settings().cache_home, help="for converted weights")
    add("--tethered", action="store_true", help="read a key from stdin, and end when it closes")
    return parser


def _say(**message: str) -> None:
    print(json.dumps(message), flush=True)


def _tether() -> str:
    """Read the key, and arrange to end when the run does."""
    key = sys.stdin.readline().strip()
    # On Windows, loading a library such as numpy hangs while a thread is reading standard input.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_pipe, args=[pipe], daemon=True).start()
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    return key


def _end_with_pipe(pipe: int) -> None:
    """The pipe closes however the run ends, SIGKILL included."""
    with open(pipe, "rb", buffering=0) as stream:
        stream.read()
    os._exit(0)


def _end_with(parent: int) -> None:
    """A process that the run forked may keep the pipe open."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)


def _start(file: Path, name: str, key: str, options: argparse.Namespace) -> Any:
    # By default OpenMP's threads spin long while they wait for each other. Tests run on the same
    # cores, so a spinning thread takes the time of the very thread that it waits for.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = str(file)
    params.model_alias = {name}
    if "smollm3" in name.lower():  # a ready-made file has the makers' template
        params.chat_template = templates.SMOLLM3
    params.hostnames, params.port = ["127.0.0.1"], options.port
    params.api_keys = [key] if key else []
    params.ui = params.endpoint_slots = params.warmup = False
    params.n_ctx, params.n_parallel = options.window * options.slots, options.slots
    # One slot gains from keeping prompts that it comes back to. Several keep their own.
    params.cache_ram_mib = 1024 if options.slots == 1 else 0
    params.verbosity = 1  # errors
    threads = options.threads or _allowed_cores()
    if threads:
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    with tempfile.TemporaryFile() as log:
        if options.tethered:  # the terminal was lent for the download's progress bar alone
            os.dup2(log.fileno(), 2)
        try:
            return xllamacpp.Server(params)
        except RuntimeError as error:
            log.seek(0)
            cause = log.readline().decode(errors="replace").strip() or error
            raise LatsError(
                f"llama.cpp could not serve {file} ({cause}); if the file is damaged, delete it."
            ) from error


def _wait_until_it_answers(address: str) -> None:
    """The server listens while it is still loading the weights, and answers 503."""
    while True:
        with closing(http.client.HTTPConnection(urlsplit(address).netloc)) as connection:
            connection.request("GET", "/health")
            if connection.getresponse().status != http.HTTPStatus.SERVICE_UNAVAILABLE:
                return
        time.sleep(0.05)


def _allowed_cores() -> int | None:
    """llama.cpp counts the machine's cores, and crawls where it may use only some of them."""
    if sys.platform == "linux" and len(os.sched_getaffinity(0)) < (os.cpu_count() or 1):
        return len(os.sched_getaffinity(0))
    return None


if __name__ == "__main__":
    sys.exit(main())
