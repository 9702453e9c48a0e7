from types import SimpleNamespace

import pytest

from propensa_store.settings import Settings
from tests.service.servers import CHEAP, embedded, project_of, students
from tests.support.cluster import NotInstalled, Postgres, Redis, cluster


def started(kind):
    try:
        return kind()
    except NotInstalled as missing:
        pytest.skip(str(missing))


@pytest.fixture(scope="package")
def postgres():
    with started(Postgres) as server:
        yield server


@pytest.fixture(scope="package")
def broker():
    with started(Redis) as server:
        yield server


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def deployment(request, tmp_path_factory):
    """The API, and the process that runs its jobs in two slots."""
    folder = tmp_path_factory.mktemp(request.param)
    settings = {"warm_up": False, "max_queued_jobs": 5, "cors_origins": "https://dashboard.example.edu"}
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


@pytest.fixture(params=["sqlite", "postgres"])
def empty_settings(request, tmp_path):
    """Those of a database with no tables yet."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    return Settings(database_url=url, broker_url=None, data_dir=tmp_path / "propensa-data")
