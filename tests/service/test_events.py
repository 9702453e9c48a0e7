"""Following a project's changes over HTTP."""

from concurrent.futures import ThreadPoolExecutor

from propensa_store import keys
from tests.service.servers import CHEAP, database_of, jobs_held, problem, project_of, students, until_running
from tests.support.server import Client


def test_the_feed_tells_each_change_in_order_to_its_own_project(server, client, study):
    client.delete(study.path), client.delete(f"/v1/datasets/{study.dataset}")
    pages = [client.fetch("/v1/events", params={"limit": 4})]
    while pages[-1]["items"]:
        pages.append(client.fetch("/v1/events", params={"limit": 4, "cursor": pages[-1]["next_cursor"]}))
    assert [(each["type"], each["dataset_id"], each["analysis_id"]) for page in pages for each in page["items"]] == [
        ("dataset.uploaded", study.dataset, None),
        *((f"analysis.{state}", study.dataset, study.id) for state in ("queued", "running", "succeeded", "deleted")),
        ("dataset.deleted", study.dataset, None),
    ]
    assert pages[-1]["next_cursor"] == pages[-2]["next_cursor"]
    neighbour = project_of(server)
    assert neighbour.fetch("/v1/events")["items"] == []
    problem(neighbour.get("/v1/events", params={"cursor": pages[0]["next_cursor"]}), 422, "unknown_cursor")


def test_a_long_poll_holds_until_something_happens(client):
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(client.fetch, "/v1/events", params={"wait": 55})
        empty = client.fetch("/v1/events", params={"wait": 0.2})
        assert empty["items"] == [] and not waiting.done()
        dataset = client.upload(students())
        assert [each["dataset_id"] for each in waiting.result(20)["items"]] == [dataset]
    assert client.fetch("/v1/events", params={"cursor": empty["next_cursor"]}) == waiting.result()


def test_a_long_poll_whose_key_is_revoked_gets_no_answer(server, client, dataset, runner):
    key_id, secret = keys.create(database_of(server), client.project, "analyst", "leaver")
    with ThreadPoolExecutor(2) as pool, jobs_held(runner), Client(server.url, secret) as leaver:
        id = client.submit(dataset, CHEAP)
        until_running(client, id)
        paths = [f"/v1/analyses/{id}?wait=55", f"/v1/events?wait=55&cursor={client.fetch('/v1/events')['next_cursor']}"]
        polls = [pool.submit(leaver.get, path) for path in paths]
        leaver.fetch(f"/v1/analyses/{id}?wait=0.3")
        keys.revoke(database_of(server), key_id)
        client.post(f"/v1/analyses/{id}/cancel")
        for poll in polls:
            problem(poll.result(20), 401, "unauthorized")


def test_a_change_behind_a_listings_cursor_shows_in_the_next_poll(client, dataset, runner):
    with jobs_held(runner):
        older, newer = (client.submit(dataset, CHEAP) for _ in range(2))
        until_running(client, newer)
        first = client.fetch("/v1/analyses", params={"limit": 1})
        for id in (newer, older):
            client.post(f"/v1/analyses/{id}/cancel")
    second = client.fetch("/v1/analyses", params={"cursor": first["next_cursor"]})
    seen = first["items"] + second["items"]
    assert [each["id"] for each in seen] == [newer, older]
    polled = client.fetch("/v1/analyses", params={"updated_after": max(each["updated_at"] for each in seen)})
    assert [(each["id"], each["status"]) for each in polled["items"]] == [(newer, "cancelled"), (older, "cancelled")]
