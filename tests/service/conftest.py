from types import SimpleNamespace

import pytest

from tests.service.servers import CHEAP, embedded, project_of, students
from tests.support.cluster import cluster


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def deployment(request, tmp_path_factory):
    """The API, and the process that runs its jobs in two slots."""
    folder = tmp_path_factory.mktemp(request.param)
    settings = {"warm_up": False, "max_queued_jobs": 5, "metrics_key": "for-prometheus"}
    settings |= {"cors_origins": "https://dashboard.example.edu"}
    if request.param == "sqlite":
        with embedded(folder, **settings) as server:
            yield server, server
    else:
        with cluster(folder, *map(request.getfixturevalue, ["postgres", "broker"]), workers=1, **settings) as parts:
            yield parts.api, parts.workers[0]


@pytest.fixture(scope="package")
def server(deployment):
    return deployment[0]


@pytest.fixture(scope="package")
def runner(deployment):
    return deployment[1]


@pytest.fixture
def client(server):
    with project_of(server) as client:
        yield client


@pytest.fixture
def dataset(client):
    return client.upload(students())


@pytest.fixture
def study(client, dataset):
    """A finished analysis."""
    id = client.submit(dataset, CHEAP)
    return SimpleNamespace(id=id, path=f"/v1/analyses/{id}", dataset=dataset, result=client.result(id))
