"""Waiting, repeating, cancelling and deleting."""

from concurrent.futures import ThreadPoolExecutor

from propensa_store import tables
from tests.service.servers import (
    CHEAP,
    as_csv,
    count_rows,
    jobs_held,
    problem,
    project_of,
    student_table,
    students,
    until_running,
)
from tests.support.server import until


def test_a_long_poll_holds_until_the_job_ends(client, dataset, runner):
    with ThreadPoolExecutor(1) as pool:
        with jobs_held(runner):
            id = client.submit(dataset, CHEAP)
            until_running(client, id)
            path = f"/v1/analyses/{id}"
            waiting = pool.submit(client.fetch, path, params={"wait": 55})
            early = client.get(path, params={"wait": 0.2})
            assert early.json()["status"] == "running" and not waiting.done()
            known = {"If-None-Match": early.headers["etag"]}
            assert client.get(path, headers=known).status_code == 304
            for part in ("result", "balance", "rows", "report"):
                problem(client.get(f"{path}/{part}"), 409, "not_finished")
        assert waiting.result()["status"] == "succeeded"
    assert client.get(path, headers=known).status_code == 200


def test_a_job_with_no_estimate_fails_and_says_why(client, dataset):
    only_treated = {"where": [{"column": "tutoring", "op": "in", "values": ["yes"]}]}
    analysis = client.wait(client.submit(dataset, CHEAP | only_treated))
    assert analysis["status"] == "failed" and "tutoring" in analysis["error"]["message"]
    problem(client.get(f"/v1/analyses/{analysis['id']}/result"), 409, "failed")
    problem(client.get(f"/v1/analyses/{analysis['id']}/rows?format=csv"), 409, "failed")


def test_a_full_queue_refuses_only_its_own_project_until_a_job_is_cancelled(server, client, dataset, runner):
    neighbour = project_of(server)
    theirs = neighbour.upload(students())
    with jobs_held(runner):
        ids = [client.submit(dataset, CHEAP) for _ in range(2)]
        for id in ids:
            until_running(client, id)
        ids += [client.submit(dataset, CHEAP) for _ in range(5)]
        refused = client.post("/v1/analyses", json=CHEAP | {"dataset_id": dataset})
        problem(refused, 429, "queue_full")
        assert int(refused.headers["retry-after"]) > 0
        late = neighbour.submit(theirs, CHEAP)

        path = f"/v1/analyses/{ids.pop()}"
        cancelled = client.fetch(f"{path}/cancel", "POST")
        assert cancelled["status"] == "cancelled" and client.fetch(f"{path}/cancel", "POST") == cancelled
        problem(client.get(f"{path}/result"), 409, "cancelled")
        ids.append(client.submit(dataset, CHEAP))
    # The neighbour came after this project's backlog, and is served before it.
    assert neighbour.wait(late)["started_at"] < min(client.wait(id)["started_at"] for id in ids[2:])


def test_a_job_that_cannot_finish_is_refused_at_submission(client):
    table = student_table(4000)
    outcomes, subgroups = [f"grade_{n}" for n in range(50)], [f"group_{n}" for n in range(20)]
    table = table.assign(**dict.fromkeys(outcomes, table.gpa), **dict.fromkeys(subgroups, table.major))
    spec = {
        "dataset_id": client.upload(as_csv(table)),
        "outcomes": [{"column": name} for name in outcomes],
        "methods": [{"type": "doubly_robust", "name": f"run {n}"} for n in range(30)],
        "subgroups": subgroups,
    }
    problem(client.post("/v1/analyses", json=CHEAP | spec), 422, "analysis_too_large")
    assert client.fetch("/v1/analyses")["items"] == []


def test_cancelling_a_finished_analysis_changes_nothing(client, study):
    assert client.fetch(f"{study.path}/cancel", "POST")["status"] == "succeeded"
    assert client.fetch(f"{study.path}/result") == study.result


def test_deleting_an_analysis_erases_its_output_and_can_be_repeated(server, client, study):
    assert [client.delete(study.path).status_code for _ in range(2)] == [204, 204]
    problem(client.get(study.path), 404, "not_found")
    assert client.fetch("/v1/estimates")["items"] == []
    for table in (tables.results, tables.row_chunks):
        assert count_rows(server, table, analysis_id=study.id) == 0


def test_deleting_a_dataset_cancels_its_jobs_and_erases_rows_but_keeps_results(server, client, study, runner):
    path = f"/v1/datasets/{study.dataset}"
    with jobs_held(runner):
        active = client.submit(study.dataset, CHEAP)
        until_running(client, active)
        assert [client.delete(path).status_code for _ in range(2)] == [204, 204]
        assert client.analysis(active)["status"] == "cancelled"
    until(lambda: runner.events("job ended", analysis_id=active, recorded=False))
    problem(client.get(path), 404, "not_found")
    for format in ("json", "csv", "parquet"):
        problem(client.get(f"{study.path}/rows", params={"format": format}), 410, "rows_erased")
    assert client.fetch(f"{study.path}/result") == study.result
    assert count_rows(server, tables.dataset_chunks, dataset_id=study.dataset) == 0
    problem(client.post("/v1/analyses", json=CHEAP | {"dataset_id": study.dataset}), 404, "not_found")


def test_a_repeated_submission_gets_the_first_answer(server, client, dataset):
    def post(client, dataset, **changes):
        body = CHEAP | {"dataset_id": dataset} | changes
        return client.post("/v1/analyses", json=body, headers={"Idempotency-Key": "night run"})

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: post(client, dataset), range(6)))
    client.wait(answers[0].json()["id"])
    answers.append(post(client, dataset))
    assert len({(answer.status_code, answer.text, answer.headers["location"]) for answer in answers}) == 1
    assert len(client.fetch("/v1/analyses")["items"]) == 1
    problem(post(client, dataset, seed=1), 409, "idempotency_conflict")
    neighbour = project_of(server)
    assert post(neighbour, neighbour.upload(students())).status_code == 202


def test_a_repeated_upload_gets_the_first_answer(client):
    def post(content):
        return client.post("/v1/datasets", files={"file": ("a.csv", content)}, headers={"Idempotency-Key": "1"})

    with ThreadPoolExecutor(2) as pool:
        answers = [*pool.map(post, [students()] * 2), post(students())]
    assert {(answer.status_code, answer.text) for answer in answers} == {(201, answers[0].text)}
    assert len(client.fetch("/v1/datasets")["items"]) == 1
    problem(post(as_csv(student_table().head(399))), 409, "idempotency_conflict")
