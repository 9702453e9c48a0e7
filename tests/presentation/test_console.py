"""The console in Chromium, against a real server."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.presentation.manual import shell
from tests.service.servers import CHEAP, as_csv, client_for, jobs_held, project_of, student_table

ODD = """<img src=x onerror="document.title='ran'"> it's $HOME `id`"""
expect.set_options(timeout=120_000)


@pytest.fixture
def client(server):
    return project_of(server)


def key_of(client):
    return client.headers["Authorization"].removeprefix("Bearer ")


def upload(page, content, name="students.csv"):
    page.get_by_label("Upload a file").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def ask(page, server, client, table):
    """As a new user: the link, a file, the treatment, an outcome and the rest as covariates."""
    page.goto(f"{server.url}/#key={key_of(client)}")
    upload(page, as_csv(table))
    page.get_by_label("Treatment column").select_option("tutoring")
    page.get_by_label("gpa is an outcome", exact=True).check()
    page.get_by_role("button", name="Tick the rest as covariates").click()


def test_a_file_becomes_a_report_and_tables(page, server, client):
    requested = []
    page.context.on("request", lambda request: requested.append(request.url))
    ask(page, server, client, student_table().assign(student_id=lambda table: "S" + table.student_id))
    assert page.url == f"{server.url}/"
    expect(page.locator("#chosen")).to_have_text("1 outcome, 3 covariates")
    page.get_by_role("button", name="Run the analysis").click()
    expect(page.locator(".finding")).to_contain_text("the estimated effect of 'tutoring' is to raise 'gpa'")

    with page.context.expect_page() as opened:
        page.get_by_role("button", name="Open the report").click()
    expect(opened.value.get_by_role("heading", level=1)).to_have_text("The effect of tutoring on gpa")
    expect(opened.value.get_by_role("img", name="Love plot")).to_be_visible()
    for button, start in [("Balance CSV", "outcome"), ("Student rows CSV", "row"), ("Save report", "<!doctype")]:
        with page.expect_download() as saved:
            page.get_by_role("button", name=button).click()
        assert start in Path(saved.value.path()).read_text()[:20]

    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.reload()
    expect(page.get_by_role("button", name="Open the report")).to_be_visible()
    assert all(url.removeprefix("blob:").startswith(server.url) and key_of(client) not in url for url in requested)


def test_odd_names_stay_text_in_the_page_and_in_the_copied_curl(page, server, client, tmp_path):
    ask(page, server, client, student_table().drop(columns="student_id").rename(columns={"sat": ODD}))
    expect(page.get_by_role("rowheader").filter(has_text=ODD)).to_be_visible()
    page.get_by_text("More options").click()
    page.get_by_label("Report title").fill(ODD)
    page.get_by_label("Propensity model").select_option("logistic")
    page.get_by_label("Method").select_option("weighting")
    page.get_by_text("The same request as curl").click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()

    command = page.evaluate("navigator.clipboard.readText()")
    analysis = json.loads(shell(f"PROPENSA_API_KEY={key_of(client)}\n{command}", tmp_path))
    assert (analysis["name"], analysis["spec"]["covariates"]) == (ODD, ["hs_gpa", ODD, "major"])
    page.evaluate("dispatchEvent(new Event('focus'))")  # as on coming back from the terminal
    expect(page.get_by_role("heading", level=3)).to_have_text(ODD)
    assert page.title() == "Propensa" and not page.locator("img").count()


def test_a_running_analysis_shows_progress_and_can_be_cancelled(page, server, client):
    ask(page, server, client, student_table().drop(columns="student_id"))
    with jobs_held(server):
        page.get_by_role("button", name="Run the analysis").click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator(".badge")).to_have_text("cancelled")
    assert client.fetch("/v1/analyses")["items"][0]["status"] == "cancelled"


def test_refusals_are_shown_in_words_and_lose_no_choice(page, server, client):
    ask(page, server, client, student_table().drop(columns="student_id"))
    page.get_by_label("Treatment column").select_option("major")
    page.get_by_role("button", name="Run the analysis").click()
    expect(page.get_by_role("alert")).to_contain_text("'major' holds")
    expect(page.get_by_label("sat is a covariate")).to_be_checked()
    upload(page, b"", "empty.csv")
    expect(page.get_by_role("alert")).to_contain_text("no rows")


def test_rows_can_be_skipped_and_those_left_out_are_named(page, server, client):
    ask(page, server, client, student_table())
    page.get_by_text("Was it read wrongly?").click()
    page.get_by_label("Rows to skip").fill("[2, 5]")
    page.get_by_label("Codes for a gap").fill('{"sat": [999]}')
    page.get_by_role("button", name="Read it again").click()
    expect(page.locator("#data-status")).to_contain_text("398 rows, 6 columns. Left out: row 2 (skipped), row 5")


def test_reading_again_replaces_an_unused_copy_and_a_dataset_can_be_deleted(page, server, client):
    def stored():
        return [dataset["id"] for dataset in client.fetch("/v1/datasets")["items"]]

    def read_again():
        with page.expect_response("**/analyses?limit=5"):  # the last step of an upload
            page.get_by_role("button", name="Read it again").click()
        return page.get_by_label("Or use an earlier upload").input_value()

    ask(page, server, client, student_table())
    page.get_by_text("Was it read wrongly?").click()
    used = read_again()
    assert stored() == [used]
    client.submit(used, CHEAP)
    assert [read_again(), used] == stored()

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete this dataset").click()
    expect(page.locator("#data-status")).to_have_text("students.csv is deleted.")
    assert stored() == [used] and page.locator("#dataset option").count() == 2


def test_a_wrong_key_is_refused_and_a_viewer_signs_in_and_out(page, server, client):
    page.goto(f"{server.url}/#key=wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    page.get_by_label("API key").fill(key_of(client_for(server, client.project, "viewer")))
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0
