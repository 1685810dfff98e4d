"""Find, fetch or convert the embedded model's weights. Only the server's process imports this."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import filelock
import huggingface_hub as hub
from huggingface_hub import constants

from pytest_lats.errors import LatsError
from pytest_lats.llm.embedded import convert

DEFAULT = "Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF"
# The best first. The two SmolLM3 are one model, ready-made and as its makers' checkpoint.
FALLBACKS = (
    "ggml-org/SmolLM3-3B-GGUF",
    "HuggingFaceTB/SmolLM3-3B",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
)
# Native code parses a GGUF file, so those that we choose for the user come from a fixed commit. A
# checkpoint is only read as numbers, and is the last resort for a mirror that has only `main`.
_REVISIONS = {
    DEFAULT: "f86cb2c1fa58255f8052cc32aeede1b7482d4361",
    FALLBACKS[0]: "4965cb60b150737b68a0408c36aeefb65078f894",
}
_DEFAULT_FILE = "qwen2.5-coder-1.5b-instruct-q4_k_m.gguf"
_QUANTISATIONS = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")  # the most wanted first
_SHARD = re.compile(r"(.*)-\d{5}-of-(\d{5})\.gguf")

Notify = Callable[[str], None]


class NotOnHub(LatsError):
    def __init__(self, repository: str, file: str, cause: Exception) -> None:
        super().__init__(
            f"The model hub did not supply {file} of {repository} ({type(cause).__name__}); check "
            "the name, the network and the free disk space, or use --lats-model=local:FILE.gguf."
        )
        self.repository = repository


def find(source: str, cache: Path, notify: Notify) -> tuple[str, Path]:
    """The name and GGUF file of ``source``: a file, a hub repository, or "" for the default."""
    if Path(source).is_file():
        return _name(Path(source).name), Path(source)
    if source:
        return _name(source), _fetch(source, cache, notify)
    try:
        return _name(DEFAULT), _fetch_gguf(DEFAULT, _DEFAULT_FILE, notify)
    except NotOnHub as error:
        refusal = error
    # Weights that were converted earlier come before a new download.
    for fallback in sorted(FALLBACKS, key=lambda each: not _converted(each, cache).is_file()):
        notify(f"The model hub did not supply {refusal.repository}; falling back to {fallback}.")
        try:
            return _name(fallback), _fetch(fallback, cache, notify)
        except NotOnHub as error:
            refusal = error
    raise refusal


def _converted(source: str, cache: Path) -> Path:
    return cache / "models" / f"{source.replace('/', '--')}.gguf"


def _name(source: str) -> str:
    return re.sub(r"(?i)[-.]gguf$", "", source.rpartition("/")[2])


def _fetch(source: str, cache: Path, notify: Notify) -> Path:
    if source.lower().endswith(".gguf"):
        owner, name, file = source.split("/", 2)
        return _fetch_gguf(f"{owner}/{name}", file, notify)
    converted = _converted(source, cache)
    if converted.is_file():
        return converted
    models = _models_among(_cached_files(source)) or _models_among(_listed_files(source))
    if models:
        return _fetch_gguf(source, min(models, key=_preference), notify)
    converted.parent.mkdir(parents=True, exist_ok=True)
    # A second run waits for the first, and the lock ends with the process that holds it.
    with filelock.FileLock(converted.with_suffix(".lock")):
        if not converted.is_file():
            _convert(source, converted, notify)
    return converted


def _cached_files(repository: str) -> list[str]:
    """The files already fetched, so that a second run needs no network."""
    revision = _REVISIONS.get(repository)
    try:
        folder = Path(hub.snapshot_download(repository, revision=revision, local_files_only=True))
    except Exception:
        return []
    return [file.relative_to(folder).as_posix() for file in folder.rglob("*.gguf")]


def _listed_files(repository: str) -> list[str]:
    try:
        return list(hub.list_repo_files(repository, revision=_REVISIONS.get(repository)))
    except Exception:
        return []  # Some mirrors serve files and no listing. A real fault shows in the download.


def _models_among(files: list[str]) -> list[str]:
    """The GGUF files that are a model, or a shard of one whose other shards are there too."""
    weights = [file for file in files if file.endswith(".gguf") and "mmproj" not in file]
    return [file for file in weights if set(_shards(file)) <= set(weights)]


def _shards(file: str) -> list[str]:
    """Every file of the model that ``file`` is, or is part of. llama.cpp is given the first."""
    shard = _SHARD.fullmatch(file)
    if shard is None:
        return [file]
    stem, total = shard.groups()
    return [f"{stem}-{number:05}-of-{total}.gguf" for number in range(1, max(int(total), 1) + 1)]


def _preference(file: str) -> tuple[int, str]:
    for rank, quantisation in enumerate(_QUANTISATIONS):
        if quantisation in file.lower():
            return rank, file
    return len(_QUANTISATIONS), file


def _fetch_gguf(repository: str, file: str, notify: Notify) -> Path:
    shards = _shards(file)
    size = _size_to_download(repository, shards)
    if size:
        _check_memory(repository, size)
        _announce_download(repository, shards, size, notify)
    paths = [_download(repository, shard) for shard in shards]
    return paths[0]


def _convert(repository: str, output: Path, notify: Notify) -> None:
    files = [_download(repository, file) for file in convert.CONFIG_FILES]
    folder = files[0].parent
    family = convert.family_of(folder)
    if family is None:
        raise LatsError(
            f"{repository} has no GGUF file, and only SmolLM2's and SmolLM3's chat models are "
            "converted; name a repository of GGUF files, whose name usually ends in -GGUF."
        )
    names = ["model.safetensors"]
    if family.is_sharded:
        index = json.loads(_download(repository, "model.safetensors.index.json").read_bytes())
        names = sorted(set(index["weight_map"].values()))
    size = _size_to_download(repository, names)
    if size:
        _check_memory(repository, convert.converted_size(size))
        _check_disk(output.parent, convert.converted_size(size), "--lats-cache-dir")
        _announce_download(repository, names, size, notify)
    checkpoints = [_download(repository, name) for name in names]
    size = sum(file.stat().st_size for file in checkpoints)
    _check_disk(output.parent, convert.converted_size(size), "--lats-cache-dir")
    notify(f"Converting {repository} to {output}, once.")
    partial = output.with_suffix(".partial")
    try:
        convert.convert(family, folder, checkpoints, partial)
        with partial.open("r+b") as written:
            os.fsync(written)
        partial.replace(output)
    finally:
        partial.unlink(missing_ok=True)


def _size_to_download(repository: str, files: Sequence[str]) -> int:
    size = 0
    for file in files:
        if _cached(repository, file):
            continue
        url = hub.hf_hub_url(repository, file, revision=_REVISIONS.get(repository))
        try:
            size += hub.get_hf_file_metadata(url).size or 0
        except Exception as error:  # the hub's client raises its HTTP library's errors too
            raise NotOnHub(repository, file, error) from error
    return size


def _announce_download(repository: str, files: Sequence[str], size: int, notify: Notify) -> None:
    folder = Path(constants.HF_HUB_CACHE)
    _check_disk(folder, size, "HF_HOME")
    what = files[0] if len(files) == 1 else f"{files[0]} and {len(files) - 1} more"
    notify(f"Downloading {_in_words(size)} to {folder}, once: {what} of {repository}.")


def _check_memory(repository: str, size: int) -> None:
    if sys.platform == "win32":  # it has no sysconf
        return
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if size > memory:
        raise LatsError(
            f"The weights of {repository} take {_in_words(size)}, and this machine has "
            f"{_in_words(memory)} of memory; choose a smaller model with --lats-model."
        )


def _check_disk(folder: Path, size: int, setting: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(folder).free
    if size > free:
        raise LatsError(
            f"The embedded model needs {_in_words(size)} in {folder}, which has "
            f"{_in_words(free)} free; make room there, or set {setting} to another folder."
        )


def _in_words(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _cached(repository: str, file: str) -> Path | None:
    found = hub.try_to_load_from_cache(repository, file, revision=_REVISIONS.get(repository))
    return Path(found) if isinstance(found, str) else None


def _download(repository: str, file: str) -> Path:
    revision = _REVISIONS.get(repository)
    try:
        return _cached(repository, file) or Path(
            hub.hf_hub_download(repository, file, revision=revision)
        )
    except Exception as error:
        raise NotOnHub(repository, file, error) from error
