"""Real `propensa` processes, and a client for the main job. The benchmarks and the tests share them.

with serving() as server:
    dataset = server.client.upload(Path("students.csv"))
    result = server.client.analyze(dataset, spec)
"""

import json
import os
import re
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

import httpx
import psutil

T = TypeVar("T")
Json = dict[str, Any]

PROPENSA = Path(sysconfig.get_path("scripts"), "propensa")
CELERY = PROPENSA.with_name("celery")
FINAL = ("succeeded", "failed", "cancelled")


def until(condition: Callable[[], T | None], seconds: float = 120) -> T:
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} seconds")
        time.sleep(0.02)
    return value


def environment(**settings: object) -> dict[str, str]:
    """This process's, with only the given settings: `slots=1` is PROPENSA_SLOTS=1."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PROPENSA_")}
    return inherited | {f"PROPENSA_{name.upper()}": str(value) for name, value in settings.items()}


class Client(httpx.Client):
    def __init__(self, url: str, key: str | None) -> None:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=600, trust_env=False)

    def fetch(self, path: str, method: str = "GET", **arguments: Any) -> Json:
        """The JSON of an answer that must not be an error."""
        answer = self.request(method, path, **arguments)
        if answer.is_error:
            raise httpx.HTTPStatusError(answer.text, request=answer.request, response=answer)
        return answer.json()

    def upload(self, content: Path | bytes, file_name: str = "students.csv", **form: str) -> str:
        """The new dataset's id."""
        name, file = (content.name, content.open("rb")) if isinstance(content, Path) else (file_name, BytesIO(content))
        with file:
            return self.fetch("/v1/datasets", "POST", files={"file": (name, file)}, data=form)["id"]

    def submit(self, dataset_id: str, spec: Json) -> str:
        """The new analysis's id."""
        return self.fetch("/v1/analyses", "POST", json={**spec, "dataset_id": dataset_id})["id"]

    def analysis(self, id: str) -> Json:
        return self.fetch(f"/v1/analyses/{id}")

    def wait(self, id: str, seconds: float = 3600) -> Json:
        """The analysis, once it has ended."""

        def ended() -> Json | None:
            analysis = self.fetch(f"/v1/analyses/{id}", params={"wait": 10})
            return analysis if analysis["status"] in FINAL else None

        return until(ended, seconds)

    def result(self, id: str, seconds: float = 3600) -> Json:
        """The result, once there is one."""
        analysis = self.wait(id, seconds)
        if analysis["status"] != "succeeded":
            raise RuntimeError(f"The analysis is {analysis['status']}: {analysis['error']}")
        return self.fetch(f"/v1/analyses/{id}/result")

    def analyze(self, dataset_id: str, spec: Json) -> Json:
        return self.result(self.submit(dataset_id, spec))


class Command:
    """A command that keeps running. It works in `folder`, and can be started again after it has ended."""

    ready: str  # what it prints once it is of use

    def __init__(self, folder: Path, *arguments: str, **settings: object) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.arguments, self.settings = folder, list(arguments), settings
        self.program = PROPENSA
        self.process: subprocess.Popen[bytes]

    def start(self) -> Self:
        self.launch()
        self.expect(self.ready)
        return self

    def launch(self) -> None:
        with (self.folder / "output.log").open("w") as log:
            self.process = subprocess.Popen(
                [self.program, *self.arguments],
                cwd=self.folder,
                env=environment(**self.settings),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    @property
    def output(self) -> str:
        """All that it has printed and logged since it last started."""
        return (self.folder / "output.log").read_text()

    def events(self, event: str, **fields: object) -> list[Json]:
        """The log's entries of one kind that have these fields."""
        entries = map(json.loads, re.findall(r'^\{"time".*\}$', self.output, re.MULTILINE))
        return [entry for entry in entries if entry["event"] == event and fields.items() <= entry.items()]

    def expect(self, pattern: str, seconds: float = 600) -> re.Match[str]:
        """Wait for it to print something."""
        until(lambda: re.search(pattern, self.output) or not self.running, seconds)
        if found := re.search(pattern, self.output):
            return found
        raise RuntimeError(f"{self.arguments[0]} ended early:\n{self.output}")

    def children(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children() if self.running else []

    def command(self, *arguments: str) -> str:
        """What another `propensa` command prints, given the same settings."""
        options: Json = {"cwd": self.folder, "env": environment(**self.settings), "text": True}
        return subprocess.check_output([self.program, *arguments], **options).strip()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> int:
        """SIGTERM, and the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.kill()
            raise

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


class Server(Command):
    """`propensa serve` on a free port, which it keeps when started again."""

    ready = r"listening on (\S+:(\d+))\n +Console +(\S+)\n"

    def __init__(self, folder: Path, *arguments: str, **settings: object) -> None:
        super().__init__(folder, "serve", *arguments, "--port", "0", **settings)
        self.data_dir = folder / "propensa-data"

    def start(self) -> Self:
        self.launch()
        self.url, self.arguments[-1], self.console_link = self.expect(self.ready).groups()
        self.key = str(self.settings.get("api_key") or self.console_link.partition("#key=")[2])
        self.client = Client(self.url, self.key)
        return self

    def warm(self) -> None:
        """Wait until the embedded server has loaded its kernels and come to rest."""
        self.expect("kernels compiled")
        at_rest(self)


class Worker(Command):
    ready = "worker ready"

    def __init__(self, folder: Path, **settings: object) -> None:
        super().__init__(folder, "worker", **settings)


class CeleryWorker(Worker):
    """As Celery's own documentation starts one."""

    def __init__(self, folder: Path, **settings: object) -> None:
        super().__init__(folder, **settings)
        self.program, self.arguments = CELERY, ["-A", "propensa_worker", "worker"]


def at_rest(*commands: Command) -> None:
    """Wait until their children use no CPU."""

    def used() -> float:
        return sum(sum(child.cpu_times()[:2]) for command in commands for child in command.children())

    def resting() -> bool:
        with suppress(psutil.NoSuchProcess):
            before = used()
            time.sleep(1)
            return abs(used() - before) < 0.02
        return False

    until(resting, 600)


@contextmanager
def serving(**settings: object) -> Iterator[Server]:
    """A warm embedded server with a data folder of its own."""
    with TemporaryDirectory() as folder, Server(Path(folder), **settings) as server:
        server.warm()
        yield server
