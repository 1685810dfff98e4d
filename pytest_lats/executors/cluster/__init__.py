"""Running requests on the workers of a Dask scheduler. Dask loads only once it is asked for.

"Home" is the user's own machine. ``shipment.py`` packs the project there, less its secrets.
``admission.py`` gives it to each worker and runs the unchanged tests, and ``environment.py`` says
how a worker differs. ``executor.py`` then sends requests to the workers that passed, through the
client in ``connection.py``. On a worker, ``remote.py`` hands each to an ordinary local executor.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pytest_lats.errors import SettingsError
from pytest_lats.worker.protocol import RunRequest, Selection

if TYPE_CHECKING:
    from pytest_lats.executors.executor import Executor
    from pytest_lats.executors.local import LocalExecutor
    from pytest_lats.executors.project import Project
    from pytest_lats.settings import Settings

_PATIENCE = 10.0  # seconds of processor time, after which an unchanged test is taken to hang


def check_cluster(address: str) -> int:
    """How many threads the scheduler's workers have. Raises ``LatsError`` if it does not answer."""
    _require_dask()
    from pytest_lats.executors.cluster.connection import DaskConnection

    with DaskConnection(address) as connection:
        return sum(worker.threads for worker in connection.workers.values())


@contextmanager
def open_cluster(
    address: str,
    project: Project,
    settings: Settings,
    local: LocalExecutor,
    say: Callable[[str], None],
    tests: Sequence[str] | Selection = Selection.USERS,
) -> Iterator[Executor]:
    """An executor that uses each worker on which the unchanged ``tests`` end as they do here.

    ``local`` runs what no worker can, and cancelling it stops the cluster's work too.
    """
    _require_dask()
    from pytest_lats.executors.cluster.connection import DaskConnection
    from pytest_lats.executors.cluster.executor import ClusterExecutor
    from pytest_lats.executors.cluster.shipment import pack

    unchanged = RunRequest({}, tests, settings.max_time, settings.timeout or _PATIENCE)
    with DaskConnection(address) as connection:
        executor = ClusterExecutor(connection, pack(project, settings), unchanged, local, say)
        try:
            yield executor
        finally:
            executor.close()


def _require_dask() -> None:
    if find_spec("distributed") is None:
        raise SettingsError("--lats-cluster needs Dask: pip install distributed.")
