"""Real servers for tests, and a small study that is cheap to analyse.

with embedded(tmp_path) as server:  # server.url, server.key, server.console_link, server.client
    result = server.client.analyze(server.client.upload(students()), CHEAP)
"""

import secrets
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import psutil
from sqlalchemy import func, select

from propensa_store import keys
from propensa_store.database import open_database
from propensa_store.settings import Settings
from tests.support.server import Client, Server, until

EFFECT = 0.3
CHEAP = {
    "treatment": {"column": "tutoring"},
    "outcomes": [{"column": "gpa"}],
    "covariates": ["hs_gpa", "sat", "major"],
    "id_column": "student_id",
    "propensity": {"model": "logistic"},
    "methods": [{"type": "weighting"}],
}


def student_table(rows=400, seed=0):
    """Synthetic students, of whom the weaker more often choose tutoring."""
    rng = np.random.default_rng(seed)
    ability = rng.normal(size=rows)
    tutored = rng.random(rows) < 1 / (1 + np.exp(0.5 + 0.6 * ability))
    return pd.DataFrame(
        {
            "student_id": [f"{number:07d}" for number in range(rows)],
            "hs_gpa": (3 + 0.4 * ability).round(3),
            "sat": (1100 + 100 * rng.normal(size=rows)).astype(int),
            "major": rng.choice(["Arts", "Biology", "Chemistry"], rows),
            "tutoring": np.where(tutored, "yes", "no"),
            "gpa": (2.7 + 0.4 * ability + EFFECT * tutored + 0.2 * rng.normal(size=rows)).round(3),
        }
    )


def as_csv(table):
    return table.to_csv(index=False).encode()


def students(rows=400, seed=0):
    return as_csv(student_table(rows, seed))


def embedded(folder, *arguments, **settings):
    """`propensa serve` on SQLite; start it with `with`. It compiles only the kernels that its jobs use."""
    return Server(folder, *arguments, **{"warm_up": False, **settings})


def database_of(server):
    url = server.settings.get("database_url")
    return open_database(Settings(database_url=url, broker_url=None, data_dir=server.data_dir))


def client_for(server, project, role="analyst", name="tester"):
    """A client with a new key."""
    return Client(server.url, keys.create(database_of(server), project, role, name)[1])


def project_of(server):
    """A client of a new project, which sees nothing that another test left."""
    project = secrets.token_hex(4)
    client = client_for(server, project)
    client.project = project
    return client


@contextmanager
def jobs_held(*commands):
    """Freeze their child processes, and each new one while it starts. A job stays `running` until this ends."""
    frozen, done = set(), threading.Event()

    def freeze():
        for command in commands:
            with suppress(psutil.NoSuchProcess):
                for child in command.children():
                    # Until it has become the child's program, its parent is waiting for it.
                    if child not in frozen and "propensa_worker.child_main" in child.cmdline():
                        child.suspend()
                        frozen.add(child)

    def keep_freezing():
        while not done.wait(0.05):
            freeze()

    freeze()
    thread = threading.Thread(target=keep_freezing)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        for child in frozen:
            with suppress(psutil.NoSuchProcess):
                child.resume()


def until_running(client, id, attempts=1):
    until(lambda: {"status": "running", "attempts": attempts}.items() <= client.analysis(id).items())


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def problem(answer, status, code):
    """The problem document, checked to be this one."""
    assert (answer.status_code, answer.headers["content-type"]) == (status, "application/problem+json"), answer.text
    document = answer.json()
    assert (document["status"], document["code"]) == (status, code), document
    return document


def count_rows(server, table, **where):
    return database_of(server).first(select(func.count()).select_from(table).filter_by(**where))[0]
