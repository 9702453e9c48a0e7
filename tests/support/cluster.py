"""A throwaway Postgres and Redis from installed programs, and an API with workers on top of them."""

import os
import secrets
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Self

import psycopg
import redis

from tests.support.server import Server, Worker, until


class NotInstalled(Exception):
    """The message names the package."""


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self) -> None:
        # Debian keeps the server's programs off the PATH.
        places = [os.environ["PATH"], *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
        initdb = shutil.which("initdb", path=os.pathsep.join(places))
        if not initdb:
            raise NotInstalled("Postgres is not installed: apt install postgresql")
        self.programs, self.port = Path(initdb).resolve().parent, _free_port()
        self._password = secrets.token_hex(12)
        self._user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root

    def __enter__(self) -> Self:
        self._folder = Path(mkdtemp(prefix="propensa-postgres-"))
        (self._folder / "password").write_text(self._password)
        if self._user:
            shutil.chown(self._folder, self._user)
            shutil.chown(self._folder / "password", self._user)
        self._run("initdb", "--username=propensa", "--pwfile=password", "--auth=password", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)

    def _run(self, program: str, *arguments: str) -> None:
        command = [str(self.programs / program), "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self) -> None:
        """As in a crash: it must recover when it starts again."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def _url(self, name: str) -> str:
        return f"postgresql://propensa:{self._password}@127.0.0.1:{self.port}/{name}"

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"propensa_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)


class Redis:
    """It keeps nothing on disk, so a restart loses every message."""

    def __init__(self) -> None:
        if not shutil.which("redis-server"):
            raise NotInstalled("Redis is not installed: apt install redis-server")
        self.port = _free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        command = ["redis-server", "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        until(self._answers)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _answers(self) -> bool:
        try:
            return bool(self.client.ping())
        except redis.ConnectionError:
            return False


@dataclass
class Cluster:
    postgres: Postgres
    redis: Redis
    api: Server
    workers: list[Worker]


@contextmanager
def cluster(folder: Path, postgres: Postgres, broker: Redis, workers: int, **settings: object) -> Iterator[Cluster]:
    """An API and its workers on a new database. They share no folder."""
    settings |= {"database_url": postgres.new_database(), "broker_url": broker.url}
    api = Server(folder / "api", api_key=secrets.token_hex(16), **settings)
    crew = [Worker(folder / f"worker-{number}", **settings) for number in range(workers)]
    with ExitStack() as running:
        for worker in crew:
            worker.launch()
            running.callback(worker.stop)
        running.enter_context(api)
        for worker in crew:
            worker.expect(worker.ready)
        yield Cluster(postgres, broker, api, crew)
