"""What a viewer's key reads from a real server."""

import pytest

from tests.service.servers import CHEAP, as_csv, client_for, project_of, student_table

RARE, STRAY, OUTLIER = "Heraldry", "withdrawn-0000017", "98765"


def test_no_answer_holds_a_cell_value_or_a_small_count(server):
    table = student_table().assign(credits=lambda table: (table.index % 30).astype(object))
    table.loc[:2, "major"], table.loc[5, "sat"], table.loc[17, "credits"] = RARE, int(OUTLIER), STRAY
    analyst = project_of(server)
    dataset = analyst.upload(as_csv(table))
    where = {"where": [{"column": "student_id", "op": "not_in", "values": ["0000042"]}]}
    bounds = [{"column": "sat", "op": op, "value": 7654321} for op in ("gte", "lte")]
    analyst.wait(analyst.submit(dataset, CHEAP | {"where": bounds}))
    good = analyst.submit(dataset, CHEAP | where | {"subgroups": ["major"], "explain": True})
    bad = analyst.submit(dataset, CHEAP | where | {"covariates": ["credits"]})
    assert (analyst.wait(good)["status"], analyst.wait(bad)["error"]["code"]) == ("succeeded", "stray_value")

    viewer = client_for(server, analyst.project, "viewer")
    paths = ["datasets", f"datasets/{dataset}", "analyses", f"analyses/{bad}", "estimates"]
    paths += [f"analyses/{good}/{part}" for part in ("result", "balance", "balance?format=csv", "report")]

    def secrets_shown(client):
        text = "".join(client.get(f"/v1/{path}").raise_for_status().text for path in paths)
        return [secret for secret in (RARE, STRAY, f":{OUTLIER}.", '"0000042"', ":7654321") if secret in text]

    assert len(secrets_shown(analyst)) == 5
    assert secrets_shown(viewer) == []
    assert RARE not in analyst.get(f"/v1/analyses/{good}/report").text
    shown, full = (client.result(good)["outcomes"][0] for client in (viewer, analyst))
    assert shown["sample"]["treated"] == round(full["sample"]["treated"] + 0.1, -1)
    estimate, error = shown["headline"]["estimate"], full["estimates"][0]["std_error"]
    assert full["headline"]["estimate"] != estimate == pytest.approx(full["headline"]["estimate"], abs=error / 2)
    rows = viewer.fetch("/v1/estimates", params={"headline": True})["items"]
    assert [row["estimate"] for row in rows if row["analysis_id"] == good][0] == estimate
