"""What runs on a Dask worker: it keeps the project's files, and a local executor over them.

Dask carries only bytes to and from that executor, whose own confined process runs the tests.
"""

import os
import sys
import tempfile
import threading
import uuid
import weakref
from collections.abc import Mapping
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from distributed import Worker, get_worker

from pytest_lats.errors import LatsError, Stop
from pytest_lats.executors.cluster.shipment import Blob, Manifest, with_paths
from pytest_lats.executors.command import Command
from pytest_lats.executors.copies.copy import remove
from pytest_lats.executors.copies.tree import Entry, File, Folder, Tree
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.project import Project
from pytest_lats.worker import wire
from pytest_lats.worker.outcomes import Run
from pytest_lats.worker.protocol import RunRequest


@dataclass(frozen=True)
class RemoteRun:
    worker: str
    run: bytes | None  # encoded
    fault: str = ""  # why there is no run


class Lease:
    """Dask keeps it for as long as home wants it, so the run is cleaned up even if home dies.

    It is made as an actor. A plain result may be spilled to disk, which would finalise it early.
    """


class _Visit:
    """One run's stay on one worker."""

    def __init__(self, worker: Worker) -> None:
        self.store = Path(worker.local_directory, "lats-files")
        self.secrets = Path(worker.local_directory, f"lats-secrets-{uuid.uuid4().hex}")
        self.executor: LocalExecutor | None = None
        self.running: dict[str, Future[Run]] = {}
        self.cancelled: set[str] = set()
        self.cleanup = ExitStack()
        self.cleanup.callback(remove, self.secrets)

    def file_of(self, blob: Blob) -> Path:
        name = f"{blob.digest}.x" if blob.is_executable else blob.digest
        return (self.secrets if blob.is_secret else self.store) / name


_VISITS: dict[tuple[str, str], _Visit] = {}  # by worker and run: workers may share a process


def arrive(run_id: str) -> Lease:
    worker, lease = get_worker(), Lease()
    visit = _VISITS[worker.address, run_id] = _Visit(worker)
    weakref.finalize(lease, _leave, (worker.address, run_id), visit).atexit = False
    return lease


def find_missing(run_id: str, manifest: Manifest) -> list[Blob]:
    visit = _VISITS[get_worker().address, run_id]
    blobs = dict.fromkeys(each for each in manifest.entries.values() if isinstance(each, Blob))
    return [blob for blob in blobs if not visit.file_of(blob).exists()]


def store(run_id: str, bundle: Mapping[Blob, bytes]) -> None:
    visit = _VISITS[get_worker().address, run_id]
    for blob, data in bundle.items():
        file = visit.file_of(blob)
        file.parent.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as partial:
            partial.write(data)
        Path(partial.name).chmod(0o755 if blob.is_executable else 0o644)
        Path(partial.name).replace(file)


def open_project(run_id: str, manifest: Manifest) -> None:
    """Make the local executor, whose copies are made from the stored files."""
    worker = get_worker()
    visit = _VISITS[worker.address, run_id]
    name = manifest.root.name
    entries: dict[str, Entry] = {name: Folder()}
    sources = {}
    for path, entry in manifest.entries.items():
        if isinstance(entry, Blob):
            entries[f"{name}/{path}"] = File(visit.file_of(entry))
            if path.endswith(".py"):
                sources[path] = visit.file_of(entry).read_bytes()
        else:
            entries[f"{name}/{path}"] = entry
    project = Project(
        Path(manifest.root),
        _command_here(manifest.command),
        tuple(manifest.entries),
        sources,
        installed=with_paths(manifest.installation, Path),
    )
    settings = replace(with_paths(manifest.settings, Path), workers=worker.state.nthreads)
    executor = LocalExecutor(project, settings, Tree(name, entries))
    visit.executor = visit.cleanup.enter_context(executor)


def _command_here(sent: Command) -> Command:
    """The user's command, with this machine's environment and its way of writing paths."""
    # Dask's own variables may name its keys for TLS.
    environ = {name: value for name, value in os.environ.items() if not name.startswith("DASK_")}
    environ.update(sent.environ)
    if "PYTHONPATH" in sent.environ:
        folders = sent.environ["PYTHONPATH"].split(":")
        environ["PYTHONPATH"] = os.pathsep.join(map(os.path.normpath, folders))
    sys_path = (*map(os.path.normpath, sent.sys_path), *filter(None, sys.path))
    return replace(with_paths(sent, Path), environ=environ, sys_path=sys_path)


def run(run_id: str, number: str, request: bytes) -> RemoteRun:
    address = get_worker().address
    visit = _VISITS.get((address, run_id))
    if visit is None or visit.executor is None:
        return RemoteRun(address, None, "it no longer has the project")
    future = visit.executor.submit(wire.decode_as(RunRequest, request))
    visit.running[number] = future
    if number in visit.cancelled:
        future.cancel()
    try:
        return RemoteRun(address, wire.encode(future.result()))
    except (LatsError, Stop, CancelledError) as error:
        return RemoteRun(address, None, str(error))
    finally:
        del visit.running[number]


def get_confinement(run_id: str) -> str:
    executor = _VISITS[get_worker().address, run_id].executor
    return executor.confinement if executor else ""


def cancel(run_id: str, number: str, dask_worker: Worker) -> None:
    """Dask cannot stop a task that has begun."""
    if visit := _VISITS.get((dask_worker.address, run_id)):
        visit.cancelled.add(number)
        if future := visit.running.get(number):
            future.cancel()


def _leave(key: tuple[str, str], visit: _Visit) -> None:
    """Dask calls this from its event loop, which must not wait."""
    if _VISITS.get(key) is visit:  # else the run has come back for another trial
        del _VISITS[key]
    threading.Thread(target=visit.cleanup.close, daemon=False).start()
