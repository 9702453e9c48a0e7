"""Analyses as Celery tasks on Redis. The database stays the record, so a message may be lost or come twice."""

import logging
import os
import threading
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode, urlsplit

from celery import Celery
from kombu import Queue

from propensa_store import jobs
from propensa_store.database import Database
from propensa_store.settings import Settings
from propensa_worker.logs import fields, surviving
from propensa_worker.upkeep import BEAT_SECONDS, in_background

log = logging.getLogger(__name__)

TASK = "propensa.analyze"
QUEUE_NAMES = {queue: f"propensa.{queue}" for queue in jobs.QUEUES}


def _verifying(url: str) -> str:
    """Celery would accept any certificate."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    options = {"ssl_cert_reqs": "required"} | dict(parse_qsl(parts.query))
    if options["ssl_cert_reqs"] not in ("none", "CERT_NONE"):
        options.setdefault("ssl_check_hostname", "true")
    return parts._replace(query=urlencode(options)).geturl()


def celery_app(settings: Settings) -> Celery:
    assert settings.broker_url
    # Celery prefers these to its configuration, and they may be meant for another program on this machine.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("propensa", broker=_verifying(settings.broker_url.get_secret_value()), fixups=[])
    app.conf.update(
        task_queues=[Queue(name, routing_key=name) for name in QUEUE_NAMES.values()],
        task_default_queue=QUEUE_NAMES["long"],
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # Leases bring back a dead worker's jobs. Redis's visibility timeout would start long ones twice.
        broker_transport_options={"ack_emulation": False, "socket_connect_timeout": 2, "socket_timeout": 5},
    )
    return app


class Publisher:
    """Keeps the task of each queue's next job in Redis.

    Redis serves first come, first served, so a backlog waits in the database and is published as its turn comes.
    It works in a thread, so that a submission never waits for the broker.
    """

    def __init__(self, app: Celery, database: Database, sweeping: bool) -> None:
        self._app, self._database = app, database
        self._patience = BEAT_SECONDS if sweeping else None
        self._woken = threading.Event()
        self._stopped = self._failing = False

    def start(self) -> None:
        in_background(self._serve)

    def wake(self) -> None:
        """Another job may be next."""
        self._woken.set()

    def stop(self) -> None:
        self._stopped = True
        self.wake()

    def reachable(self, seconds: float) -> bool:
        """Whether the broker answers in this time."""
        answered = threading.Event()

        def probe() -> None:
            with suppress(Exception), self._app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
                answered.set()

        in_background(probe).join(seconds)
        return answered.is_set()

    def _serve(self) -> None:
        while not self._stopped:
            self._woken.clear()
            with surviving("publish"):
                for queue, name in QUEUE_NAMES.items():
                    if id := jobs.next_in_turn(self._database, queue):
                        self._publish(id, name)
            self._woken.wait(self._patience)

    def _publish(self, analysis_id: str, queue_name: str) -> None:
        try:
            with self._app.producer_or_acquire() as producer:
                producer.connection.ensure_connection(max_retries=0)
                waiting = producer.channel.client.lrange(queue_name, 0, -1)
                if not any(analysis_id.encode() in message for message in waiting):
                    self._app.send_task(TASK, [analysis_id], queue=queue_name, producer=producer, ignore_result=True)
            self._failing = False
        except Exception as error:
            if not self._failing:
                log.warning("broker unavailable", extra=fields(error=type(error).__name__))
            self._failing = True
