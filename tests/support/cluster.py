"""A throwaway Postgres and Redis from installed programs, and an API with workers on top of them."""

import os
import secrets
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Self
from urllib.parse import urlsplit

import psutil
import psycopg
import redis

from tests.support.server import CeleryWorker, Server, Worker, until

USER = "nobody" if os.geteuid() == 0 else None  # Postgres and PgBouncer refuse to run as root


class NotInstalled(Exception):
    """The message names the package."""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self) -> None:
        # Debian keeps the server's programs off the PATH.
        places = [os.environ["PATH"], *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
        initdb = shutil.which("initdb", path=os.pathsep.join(places))
        if not initdb:
            raise NotInstalled("Postgres is not installed: apt install postgresql")
        self.programs, self.port = Path(initdb).resolve().parent, free_port()
        self._password = secrets.token_hex(12)

    def __enter__(self) -> Self:
        self._folder = Path(mkdtemp(prefix="propensa-postgres-"))
        (self._folder / "password").write_text(self._password)
        if USER:
            shutil.chown(self._folder, USER)
            shutil.chown(self._folder / "password", USER)
        self._run("initdb", "--username=propensa", "--pwfile=password", "--auth=password", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)

    def _run(self, program: str, *arguments: str) -> None:
        command = [str(self.programs / program), "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=USER, check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self) -> None:
        """As in a crash: it must recover when it starts again."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def _url(self, name: str) -> str:
        return f"postgresql://propensa:{self._password}@127.0.0.1:{self.port}/{name}"

    def new_database(self, options: str = "") -> str:
        """The URL of an empty database."""
        name = f"propensa_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self._url(name)


class Redis:
    """It keeps nothing on disk, so a restart loses every message."""

    def __init__(self, *options: object) -> None:
        if not shutil.which("redis-server"):
            raise NotInstalled("Redis is not installed: apt install redis-server")
        self.port, self._options, self._numbers = free_port(), options, count(1)
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def new_database(self) -> str:
        """The URL of an empty database, since two deployments must not take each other's tasks."""
        return f"redis://127.0.0.1:{self.port}/{next(self._numbers)}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        command = ["redis-server", "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        command += ["--databases", "256", *map(str, self._options)]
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


@contextmanager
def pooled(url: str) -> Iterator[str]:
    """The same database through PgBouncer in transaction mode, which goes round its sessions."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        raise NotInstalled("PgBouncer is not installed: apt install pgbouncer")
    direct, port = urlsplit(url), free_port()
    with TemporaryDirectory() as folder:
        Path(folder, "users").write_text(f'"{direct.username}" "{direct.password}"\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={direct.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        )
        if USER:
            shutil.chown(folder, USER)
        process = subprocess.Popen([program, "--quiet", "pgbouncer.ini"], cwd=folder, user=USER)
        try:
            until(lambda: any(each.status == "LISTEN" for each in psutil.Process(process.pid).net_connections()), 10)
            yield url.replace(f":{direct.port}/", f":{port}/")
        finally:
            process.kill()
            process.wait()


@dataclass
class Cluster:
    postgres: Postgres
    redis: Redis
    api: Server
    workers: list[Worker]


@contextmanager
def cluster(folder: Path, postgres: Postgres, broker: Redis, workers: int, **settings: object) -> Iterator[Cluster]:
    """An API and its workers on a new database. They share no folder; `celery` starts every second worker."""
    settings = {"database_url": postgres.new_database(), "broker_url": broker.new_database()} | settings
    api = Server(folder / "api", api_key=secrets.token_hex(16), **settings)
    crew = [(CeleryWorker if n % 2 else Worker)(folder / f"worker-{n}", **settings) for n in range(workers)]
    with ExitStack() as running:
        for worker in crew:
            worker.launch()
            running.callback(worker.stop)
        running.enter_context(api)
        for worker in crew:
            worker.expect(worker.ready)
        yield Cluster(postgres, broker, api, crew)
