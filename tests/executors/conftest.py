import pytest

from tests.support.cluster import Cluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Shared by the tests that leave it whole."""
    pytest.importorskip("distributed")
    with Cluster(tmp_path_factory.mktemp("cluster"), workers=2) as cluster:
        yield cluster
