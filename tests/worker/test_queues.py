"""Under default settings, with and without Celery: who waits for whom."""

import pytest

from tests.service.servers import CHEAP, embedded, jobs_held, project_of, students, until_running
from tests.support.cluster import cluster

LONG = CHEAP | {"methods": [{"type": "doubly_robust", "name": f"run {n}"} for n in range(20)], "subgroups": ["major"]}


@pytest.fixture(params=["embedded", "celery"])
def site(request, tmp_path):
    if request.param == "embedded":
        with embedded(tmp_path) as server:
            yield server, server
    else:
        with cluster(tmp_path, *map(request.getfixturevalue, ["postgres", "broker"]), 1, warm_up=False) as parts:
            yield parts.api, parts.workers[0]


def test_a_backlog_of_long_jobs_holds_up_neither_a_quick_job_nor_another_project(site):
    server, runner = site
    busy, neighbour, large = project_of(server), project_of(server), students(50_000)
    ours, theirs, small = busy.upload(large), neighbour.upload(large), busy.upload(students())
    with jobs_held(runner):
        backlog = [busy.submit(ours, LONG) for _ in range(4)]
        until_running(busy, backlog[1])
        late, quick = neighbour.submit(theirs, LONG), [busy.submit(small, CHEAP) for _ in range(2)]
        until_running(busy, quick[0])
        assert [busy.analysis(id)["status"] for id in backlog + quick[1:]] == ["running"] * 2 + ["queued"] * 3
        for id in (*quick, backlog[0]):
            busy.post(f"/v1/analyses/{id}/cancel")
        until_running(neighbour, late)
        assert [busy.analysis(id)["status"] for id in backlog[1:]] == ["running", "queued", "queued"]
