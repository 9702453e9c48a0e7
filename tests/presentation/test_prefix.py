"""Under a path prefix: the API, the console and the API's own docs."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from tests.service.servers import CHEAP, embedded, problem, students

PREFIX = "/v1-tools/propensa"  # it begins as a guarded path does
FILE = {"name": "students.csv", "mimeType": "text/csv", "buffer": students()}
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with embedded(tmp_path_factory.mktemp("prefix"), root_path=PREFIX) as running:
        yield running


@pytest.fixture(scope="module", params=["kept", "stripped"])
def site(request, server):
    """The address of a proxy that passes on only what is under the prefix."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(PREFIX):
                return self.send_error(404)
            path = self.path.removeprefix(PREFIX) if request.param == "stripped" else self.path
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            answer = upstream.request(self.command, path, headers=self.headers.items(), content=body)
            self.send_response(answer.status_code)
            for header in answer.headers.items():
                self.send_header(*header)
            self.end_headers()
            return self.wfile.write(answer.content)

        do_POST = do_GET

    with (
        httpx.Client(base_url=server.url, timeout=120, trust_env=False) as upstream,
        ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy,
    ):
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{proxy.server_port}{PREFIX}"
        proxy.shutdown()


def test_the_printed_link_has_the_prefix(server):
    assert server.console_link.startswith(f"{server.url}{PREFIX}/#key=")


@pytest.mark.parametrize("path", ["/v1/datasets", "/metrics"])
def test_no_spelling_of_the_prefix_gets_past_the_key(server, path):
    with httpx.Client(base_url=server.url, trust_env=False) as stranger:
        for start in ("", PREFIX, PREFIX.replace("p", "%70")):
            problem(stranger.get(start + path), 401, "unauthorized")
            assert server.client.get(start + path).status_code == 200
        for start in (PREFIX * 2, PREFIX + "/", PREFIX + "x"):
            assert stranger.get(start + path).status_code in (401, 404)
            problem(server.client.get(start + path), 404, "not_found")


def test_locations_lead_back_through_the_proxy(server, site):
    dataset = server.client.post(f"{site}/v1/datasets", files={"file": ("a.csv", students())})
    analysis = server.client.post(f"{site}/v1/analyses", json=CHEAP | {"dataset_id": dataset.json()["id"]})
    for created in (dataset, analysis):
        assert server.client.fetch(created.url.join(created.headers["location"]))["id"] == created.json()["id"]
    assert server.client.put(f"{PREFIX}/v1/analyses").headers["allow"] == "GET, POST"


def test_the_console_works_even_without_a_last_slash(page, server, site):
    page.goto(f"{site}#key={server.key}")
    page.get_by_label("Upload a file").set_input_files(FILE)
    expect(page.locator("#data-status")).to_contain_text("400 rows")
    assert page.get_by_role("link", name="API docs").get_attribute("href") == f"{PREFIX}/docs"


@pytest.mark.parametrize("site", ["stripped"], indirect=True)
def test_the_docs_upload_a_file_with_the_form_as_it_is_prefilled(page, server, site):
    page.goto(f"{site}/docs")
    page.get_by_text("Upload Dataset").click()
    page.evaluate("key => ui.preauthorizeApiKey('key', key)", server.key)
    page.get_by_role("button", name="Try it out").click()
    page.locator("input[type=file]").set_input_files(FILE)
    with page.expect_response(f"{site}/v1/datasets") as answer:
        page.get_by_role("button", name="Execute").click()
    assert answer.value.status == 201, answer.value.text()
    assert (answer.value.json()["name"], answer.value.json()["rows"]) == ("students.csv", 400)
