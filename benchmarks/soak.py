"""Jobs under random faults, on Postgres, Redis and two Celery workers. None may be lost, stuck or recorded twice."""

import argparse
import random
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil
import redis

from propensa.simulation.example import EXAMPLE_FILE, EXAMPLE_SPEC
from propensa_worker.broker import QUEUE_NAMES
from tests.support.cluster import Cluster, Postgres, Redis, cluster
from tests.support.server import FINAL, Client, Command, Json, until

# Heavy enough that a queue builds up, so that a fault finds the workers busy.
SPEC = EXAMPLE_SPEC | {
    "propensity": {"model": "random_forest"},
    "methods": [{"type": "weighting"}, {"type": "matching"}],
}
LEASE_SECONDS = 3
VARIANTS = 5  # specs with different answers, so that a result filed under the wrong job would show


class Faults:
    """Each method is one fault, and its repair where an operator or a supervisor would make one."""

    def __init__(self, site: Cluster, seed: int) -> None:
        self.site, self.random = site, random.Random(seed)
        self.dealt: Counter[str] = Counter()
        self.endings: list[Json] = []  # from the logs of workers that have since been replaced

    def _worker(self) -> Command:
        return self.random.choice(self.site.workers)

    def _replace(self, command: Command) -> None:
        self.endings += command.events("job ended")
        command.start()

    def kill_child(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for child in self._worker().children():
                child.kill()

    def kill_worker(self) -> None:
        (worker := self._worker()).kill()
        self._replace(worker)

    def stop_worker(self) -> None:
        (worker := self._worker()).stop()
        self._replace(worker)

    def freeze_worker(self) -> None:
        process = self._worker().process
        process.send_signal(signal.SIGSTOP)
        time.sleep(LEASE_SECONDS + 1)
        process.send_signal(signal.SIGCONT)

    def kill_api(self) -> None:
        self.site.api.kill()
        self.site.api.start()

    def restart_redis(self) -> None:
        self.site.redis.stop()
        self.site.redis.start()

    def _tamper(self, counted_as: str, copies: int) -> None:
        """For two seconds, take messages off the queues as a worker would, and put back this many of each."""
        broker, until_then = redis.Redis.from_url(str(self.site.api.settings["broker_url"])), time.monotonic() + 2
        while time.monotonic() < until_then:
            if taken := broker.brpop(list(QUEUE_NAMES.values()), 0.2):
                queue, message = taken
                if copies:
                    broker.rpush(queue, *[message] * copies)
                    time.sleep(0.3)  # for the workers to get them
                self.dealt[counted_as] += 1

    def drop_messages(self) -> None:
        self._tamper("messages_dropped", copies=0)

    def double_messages(self) -> None:
        self._tamper("messages_doubled", copies=2)

    def crash_postgres(self) -> None:
        self.site.postgres.stop()
        self.site.postgres.start()

    def deal(self, done: threading.Event, pause: float) -> None:
        faults = [self.kill_child, self.kill_worker, self.stop_worker, self.freeze_worker]
        faults += [self.kill_api, self.restart_redis, self.crash_postgres, self.drop_messages, self.double_messages]
        while True:
            for fault in self.random.sample(faults, len(faults)):
                if done.wait(self.random.uniform(0, 2 * pause)):
                    return
                fault()
                self.dealt[fault.__name__] += 1


def variant(number: int) -> Json:
    return SPEC | {"covariates": SPEC["covariates"][number % VARIANTS :]}


def persist(client: Client, path: str, method: str = "GET", **arguments: object) -> httpx.Response:
    """As a careful client does: again, until the service answers."""

    def answered() -> httpx.Response | None:
        with suppress(httpx.TransportError):
            answer = client.request(method, path, **arguments)
            return None if answer.status_code == 503 else answer
        return None

    return until(answered)


def submit_all(client: Client, dataset: str, jobs: int, pace: float) -> list[str]:
    ids = []
    for number in range(jobs):
        body, headers = variant(number) | {"dataset_id": dataset}, {"Idempotency-Key": str(number)}
        ids.append(persist(client, "/v1/analyses", "POST", json=body, headers=headers).raise_for_status().json()["id"])
        time.sleep(pace)
    return ids


def drain(client: Client) -> None:
    def active(status: str) -> bool:
        return bool(persist(client, "/v1/analyses", params={"status": status, "limit": 1}).json()["items"])

    with suppress(TimeoutError):
        until(lambda: not (active("queued") or active("running") or active("queued")), 600)


def soak(site: Cluster, jobs: int, pace: float, pause: float, seed: int) -> tuple[dict[str, int], dict[str, int]]:
    """What must be zero, and what happened."""
    client, faults, done = site.api.client, Faults(site, seed), threading.Event()
    dataset = client.upload(EXAMPLE_FILE)
    undisturbed = [client.analyze(dataset, variant(number))["outcomes"] for number in range(VARIANTS)]
    dealer = threading.Thread(target=faults.deal, args=[done, pause])
    dealer.start()
    try:
        ids = submit_all(client, dataset, jobs, pace)
        drain(client)
    finally:
        done.set()
        dealer.join()

    stored, cursor = {}, None
    while not stored or cursor:
        page = client.fetch("/v1/analyses", params={"limit": 1000} | ({"cursor": cursor} if cursor else {}))
        stored |= {analysis["id"]: analysis for analysis in page["items"]}
        cursor = page["next_cursor"]
    found = [stored[id] for id in ids if id in stored]
    endings = faults.endings + [event for worker in site.workers for event in worker.events("job ended")]
    recorded = Counter(
        event["analysis_id"] for event in endings if event["recorded"] and event["ending"] == "succeeded"
    )
    succeeded = [(number, id) for number, id in enumerate(ids) if stored.get(id, {}).get("status") == "succeeded"]
    wrong = {
        "lost": len(ids) - len(found),
        "stuck": sum(analysis["status"] not in FINAL for analysis in found),
        "recorded twice": sum(times > 1 for times in recorded.values()) + len(stored) - VARIANTS - len(found),
        "other numbers": sum(client.result(id)["outcomes"] != undisturbed[n % VARIANTS] for n, id in succeeded),
    }
    return wrong, {
        "submitted": len(ids),
        **Counter(analysis["error"]["code"] if analysis["error"] else analysis["status"] for analysis in found),
        "started more than once": sum(analysis["attempts"] > 1 for analysis in found),
        **faults.dealt,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--pace", type=float, default=0.05, help="seconds between submissions")
    parser.add_argument("--pause", type=float, default=2, help="mean seconds between faults")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    settings = {"slots": 1, "job_threads": 1, "warm_up": False, "lease_seconds": LEASE_SECONDS}
    with (
        TemporaryDirectory() as folder,
        Postgres() as postgres,
        Redis() as broker,
        cluster(Path(folder), postgres, broker, workers=2, **settings) as site,
    ):
        wrong, happened = soak(site, **vars(options))
    print("| | Count |\n| --- | --- |")
    for name, count in (wrong | happened).items():
        print(f"| {name.replace('_', ' ')} | {count} |")
    sys.exit(any(wrong.values()))


if __name__ == "__main__":
    main()
