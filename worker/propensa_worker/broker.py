"""Celery over Redis. A message carries nothing and only wakes the workers; the database holds the queue."""

import logging
import os
import threading

from celery import Celery, signals
from kombu.common import Broadcast

from propensa_store.settings import Settings
from propensa_worker.runner import Runner

log = logging.getLogger(__name__)

QUEUE = "propensa"
WAKE = "propensa.wake"


def celery_app(settings: Settings) -> Celery:
    assert settings.broker_url
    app = Celery("propensa", broker=settings.broker_url.get_secret_value(), set_as_current=False)
    # Every worker hears every message, so a busy one cannot keep a job from an idle one.
    queue = Broadcast(QUEUE)
    app.conf.update(
        task_queues=[queue],
        task_default_queue=QUEUE,
        # Celery declares no broadcast's exchange, and the Redis transport drops what is sent to an undeclared one.
        task_routes={WAKE: {"queue": QUEUE, "declare": [queue.exchange]}},
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # A lost message does no harm, whereas a worker crashes if Redis goes away while it acknowledges one.
        broker_transport_options={"ack_emulation": False, "socket_connect_timeout": 2, "socket_timeout": 5},
        worker_hijack_root_logger=False,
    )
    return app


class Waker:
    """The API's side. It publishes from a thread, so that a submission never waits for the broker."""

    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings)
        self._wanted = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._publish, name="waker", daemon=True).start()

    def wake(self) -> None:
        self._wanted.set()

    def stop(self) -> None:
        self._app.close()

    def reachable(self) -> bool:
        try:
            with self._app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
        except Exception:
            return False
        return True

    def _publish(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            try:
                self._app.send_task(WAKE, ignore_result=True)
            except Exception:
                log.warning("broker unavailable; workers will find the job by themselves")


def run_worker(settings: Settings, runner: Runner) -> int:
    """Serve until SIGTERM or Ctrl-C, and give the exit status."""
    app = celery_app(settings)

    @app.task(name=WAKE, lazy=False)
    def wake() -> None:
        log.debug("woken")
        runner.wake()

    # A receiver, even an idle one, keeps Celery from replacing the log's format.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(lambda **_: log.info("worker ready"), weak=False)
    # Jobs run in the runner's children, so Celery needs no pool of processes.
    worker = app.Worker(
        hostname=f"propensa-{os.getpid()}@{os.uname().nodename}",
        pool="solo",
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    runner.start()
    try:
        worker.start()
    finally:
        runner.stop()
    return worker.exitcode or 0
