"""Ways to start: the example, the Compose file's commands, the wheel, and mistakes in settings."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest
import yaml

from propensa.simulation.example import TRUE_EFFECT
from propensa_store.settings import Settings
from tests.service.servers import CHEAP, embedded, students
from tests.support.server import PROPENSA, Client, Server, Worker, environment, until

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def refusal(folder, *arguments, **settings):
    options = {"cwd": folder, "env": environment(**settings), "capture_output": True, "text": True, "timeout": 120}
    ended = subprocess.run([PROPENSA, *arguments], **options)
    assert ended.returncode != 0 and "Traceback" not in ended.stderr
    return ended.stderr


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """As `make run` starts it."""
    with Server(tmp_path_factory.mktemp("example"), "--example") as server:
        server.result_url = server.expect(r'curl -H "[^"]+" (\S+)\n')[1]
        yield server


def test_the_example_prints_its_finding_and_how_to_fetch_it(example):
    result = example.client.fetch(example.result_url)
    assert result["summary"] in " ".join(example.output.split())
    assert result["outcomes"][0]["headline"]["estimate"] == pytest.approx(TRUE_EFFECT, abs=0.05)
    assert example.console_link == f"{example.url}/#key={example.key}"


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="apt install curl jq")
def test_the_api_pages_commands_go_from_a_file_to_a_result(example):
    script = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)[0]
    command = ["bash", "-ec", script.replace("http://127.0.0.1:8000", example.url)]
    variables = environment(api_key=example.key) | {"no_proxy": "*"}
    status, summary = subprocess.check_output(command, cwd=ROOT, env=variables, text=True).split("\n", 1)
    assert status == '"succeeded"' and "gpa" in summary


def test_the_api_process_loads_no_heavy_library(example):
    for part in ("report", "balance?format=csv", "rows", "rows?format=csv"):
        assert example.client.get(example.result_url.replace("result", part)).status_code == 200
    loaded = " ".join(region.path for region in psutil.Process(example.process.pid).memory_maps())
    assert "pydantic_core" in loaded
    assert not re.findall("numba|llvmlite|sklearn|matplotlib", loaded)


def test_the_api_docs_load_nothing_from_elsewhere(example):
    with Client(example.url, None) as browser:
        links = re.findall(r'(?:src|href)="([^"]+)"', browser.get("/docs").text)
        assert len(links) >= 2 and all(re.match(r"/\w", link) for link in links)
        assert {browser.get(link).status_code for link in links} == {200}


def test_a_second_server_is_refused_the_folder_and_the_port(example, tmp_path):
    assert "Another server is using" in refusal(example.folder, "serve", "--port", "0")
    assert "already in use" in refusal(tmp_path, "serve", "--port", str(example.client.base_url.port), warm_up=False)


@pytest.mark.parametrize(
    ("command", "settings", "words"),
    [
        ("worker", {}, "PROPENSA_BROKER_URL"),
        ("migrate", {"max_rows": "many"}, "PROPENSA_MAX_ROWS"),
        ("migrate", {"database_url": "mysql://user:hunter2@localhost/db"}, "postgresql://"),
    ],
)
def test_a_mistake_in_the_settings_is_named_without_its_secret(tmp_path, command, settings, words):
    message = refusal(tmp_path, command, **settings)
    assert words in message and "hunter2" not in message


def test_only_creating_a_key_makes_a_database_and_it_says_where(tmp_path):
    for command in (["list"], ["revoke", "an-id"]):
        assert "There is no database in" in refusal(tmp_path, "keys", *command, "--data-dir", "mistyped")
    assert not any(tmp_path.iterdir())
    created = subprocess.run([PROPENSA, "keys", "create"], env=environment(data_dir=tmp_path), capture_output=True)
    assert str(tmp_path / "propensa.db") in created.stderr.decode() and len(created.stdout.split()) == 1


def test_a_folder_that_holds_other_files_keeps_its_mode_and_a_chosen_key_is_not_printed(tmp_path):
    tmp_path.chmod(0o755)
    with embedded(tmp_path, "--data-dir", ".", api_key="chosen-by-the-operator") as server:
        assert server.client.get("/v1/datasets").status_code == 200
    assert server.key not in server.output
    assert (tmp_path.stat().st_mode & 0o777, (tmp_path / "propensa.db").stat().st_mode & 0o777) == (0o755, 0o600)


def test_compose_publishes_only_the_api_and_has_no_default_secret():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
    secrets = [
        value
        for service in SERVICES.values()
        for name, value in service.get("environment", {}).items()
        if re.search("PASSWORD|KEY", name)
    ]
    assert secrets and all(re.fullmatch(r"\$\{\w+:\?.+\}", value) for value in secrets)


@pytest.mark.parametrize("name", ["PROPENSA_DATABASE_URL", "PROPENSA_BROKER_URL"])
def test_compose_uses_its_own_servers_only_where_none_is_named(name):
    for service in ("migrate", "api", "worker"):
        assert SERVICES[service]["environment"][name].startswith(f"${{{name}:-")


def test_the_compose_files_commands_and_health_checks_work_as_plain_processes(tmp_path, postgres, broker):
    here = {
        "database_url": postgres.new_database(),
        "broker_url": broker.new_database(),
        "api_key": "a-key",
        "heartbeat_file": tmp_path / "heartbeat",
    }

    def settings(name):
        given = (key.removeprefix("PROPENSA_").lower() for key in SERVICES[name]["environment"] if key != "PGPASSWORD")
        return {key: here[key] for key in given} | {"warm_up": False}

    def arguments(name):
        program, *rest = SERVICES[name]["command"]
        assert program == "propensa"
        return [word.replace("0.0.0.0", "127.0.0.1") for word in rest]

    def healthy(name, port=0):
        kind, *words = (
            word.replace("$$", "$").replace(":8000", f":{port}") for word in SERVICES[name]["healthcheck"]["test"]
        )
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else [sys.executable, *words[1:]]
        variables = environment(**settings(name)) | {"no_proxy": "*"}
        return subprocess.run(command, env=variables, capture_output=True).returncode == 0

    subprocess.run([PROPENSA, *arguments("migrate")], env=environment(**settings("migrate")), check=True)
    api, worker = Server(tmp_path / "api", **settings("api")), Worker(tmp_path / "worker", **settings("worker"))
    api.arguments, worker.arguments = [*arguments("api"), "--port", "0"], arguments("worker")
    with api, worker:
        assert api.client.analyze(api.client.upload(students()), CHEAP)["outcomes"][0]["headline"]
        assert healthy("api", api.client.base_url.port) and until(lambda: healthy("worker"))
    os.utime(here["heartbeat_file"], (0, 0))
    assert not healthy("worker")


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    packages = [init.parent for init in (ROOT / "propensa/__init__.py", *ROOT.glob("*/propensa_*/__init__.py"))]
    files = {
        path.relative_to(package.parent).as_posix()
        for package in packages
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert len(packages) == 5 and files <= packed


def test_the_operations_page_lists_every_setting():
    listed = re.findall(r"^\| `PROPENSA_(\w+)`", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(name.upper() for name in Settings.model_fields)
