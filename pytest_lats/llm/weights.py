"""Find, fetch or convert the embedded model's weights. Only the server's process imports this."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import filelock
import huggingface_hub as hub

from pytest_lats.errors import LatsError
from pytest_lats.llm import convert

DEFAULT = "Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF"
FALLBACK = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_DEFAULT_FILE = "qwen2.5-coder-1.5b-instruct-q4_k_m.gguf"
_QUANTISATIONS = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")

Notify = Callable[[str], None]


def find(source: str, cache: Path, notify: Notify) -> tuple[str, Path]:
    """The name and GGUF file of ``source``: a file, a hub repository, or "" for the default."""
    if Path(source).is_file():
        return _name(Path(source).name), Path(source)
    if source:
        return _name(source), _fetch(source, cache, notify)
    try:
        return _name(DEFAULT), _download(DEFAULT, _DEFAULT_FILE)
    except LatsError:
        notify(f"The model hub did not supply {DEFAULT}, so the model is {FALLBACK}.")
        return _name(FALLBACK), _fetch(FALLBACK, cache, notify)


def _name(source: str) -> str:
    return re.sub(r"(?i)[-.]gguf$", "", source.rpartition("/")[2])


def _fetch(source: str, cache: Path, notify: Notify) -> Path:
    if source.lower().endswith(".gguf"):
        owner, name, file = source.split("/", 2)
        return _download(f"{owner}/{name}", file)
    converted = cache / "models" / f"{source.replace('/', '--')}.gguf"
    if converted.is_file():
        return converted
    files = _cached_files(source) or _listed_files(source)
    if files:
        return _download(source, min(files, key=_preference))
    converted.parent.mkdir(parents=True, exist_ok=True)
    # A second run waits for the first, and the lock ends with the process that holds it.
    with filelock.FileLock(converted.with_suffix(".lock")):
        if not converted.is_file():
            _convert(source, converted, notify)
    return converted


def _cached_files(repository: str) -> list[str]:
    """The GGUF files already fetched, so that a second run needs no network."""
    try:
        folder = Path(hub.snapshot_download(repository, local_files_only=True))
    except Exception:
        return []
    return _whole([file.name for file in folder.glob("*.gguf")])


def _listed_files(repository: str) -> list[str]:
    try:
        return _whole(hub.list_repo_files(repository))
    except Exception:
        return []  # Some mirrors serve files and no listing. A real fault shows in the download.


def _whole(files: list[str]) -> list[str]:
    return [file for file in files if file.endswith(".gguf") and not re.search("-of-|mmproj", file)]


def _preference(file: str) -> tuple[list[bool], str]:
    return [kind not in file.lower() for kind in _QUANTISATIONS], file


def _download(repository: str, file: str) -> Path:
    cached = hub.try_to_load_from_cache(repository, file)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hub.hf_hub_download(repository, file))
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        raise LatsError(
            f"The model hub did not supply {file} of {repository} ({type(error).__name__}); check "
            "the name, the network and the free disk space, or use --lats-model=local:FILE.gguf."
        ) from error


def _convert(repository: str, output: Path, notify: Notify) -> None:
    files = [_download(repository, file) for file in convert.CONFIG_FILES]
    folder = files[0].parent
    if not convert.convertible(folder):
        raise LatsError(
            f"{repository} has no GGUF file, and only SmolLM2's chat models are converted; "
            "name a repository of GGUF files, whose name usually ends in -GGUF."
        )
    _download(repository, convert.WEIGHTS_FILE)
    notify(f"Converting {repository} to {output}, once.")
    partial = output.with_suffix(".partial")
    try:
        convert.convert(folder, partial)
        with partial.open("r+b") as written:
            os.fsync(written)
        partial.replace(output)
    finally:
        partial.unlink(missing_ok=True)
