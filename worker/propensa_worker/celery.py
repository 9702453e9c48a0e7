"""The Celery worker, where `celery -A propensa_worker` looks for it."""

import logging
import os
import sys
from contextlib import suppress
from typing import Any

from celery import bootsteps, signals
from kombu.utils.scheduling import round_robin_cycle

from propensa_store import jobs
from propensa_worker.broker import QUEUE_NAMES, TASK, Publisher, celery_app
from propensa_worker.logs import fields, surviving
from propensa_worker.slots import Slots, open_queues
from propensa_worker.startup import load_settings, migrated_database
from propensa_worker.upkeep import Upkeep

log = logging.getLogger(__name__)

settings = load_settings()
if settings.embedded:
    sys.exit("Error: A worker needs PROPENSA_DATABASE_URL and PROPENSA_BROKER_URL. Without them, `serve` runs jobs.")

app = celery_app(settings)
app.conf.update(
    worker_concurrency=settings.slots,
    worker_prefetch_multiplier=0,  # no limit of Celery's: `QueuesWithRoom` takes no task that cannot start
    worker_send_task_events=True,  # for Flower
    worker_cancel_long_running_tasks_on_connection_loss=True,  # concerns only late acknowledgements; else it warns
)
app.conf.broker_transport_options["queue_order_strategy"] = f"{__name__}:QueuesWithRoom"

_QUEUES = {name: queue for queue, name in QUEUE_NAMES.items()}
_taken: list[jobs.Queue] = []  # the queue of each task that this worker has received and not ended


class QueuesWithRoom(round_robin_cycle):
    """The queues that Celery reads its next task from. The rest are left to other workers."""

    def consume(self, n: int) -> list[str]:
        with_room = open_queues(_taken.copy(), settings.slots)
        return [name for name in super().consume(n) if name not in _QUEUES or _QUEUES[name] in with_room]


class Jobs(bootsteps.StartStopStep):
    """The slots, their upkeep and the publisher, for as long as the worker runs."""

    requires = ("celery.worker.components:Pool",)
    current: "Jobs"

    def __init__(self, worker: Any, **_: Any) -> None:
        self.slots = Slots(settings, migrated_database(settings))
        self.publisher = Publisher(app, self.slots.database, sweeping=True)
        self._bell, self._rope = os.pipe()
        os.set_blocking(self._rope, False)
        Jobs.current = self

    def start(self, worker: Any) -> None:
        Upkeep(self.slots).start()
        self.publisher.start()

    def register_with_event_loop(self, worker: Any, hub: Any) -> None:
        hub.add_reader(self._bell, os.read, self._bell, 4096)

    def free(self, queue: jobs.Queue) -> None:
        _taken.remove(queue)
        with suppress(BlockingIOError):
            os.write(self._rope, b".")  # Celery's loop would sleep for a second before it read the queue again

    def close(self, worker: Any) -> None:
        self.slots.stopping.set()

    def stop(self, worker: Any) -> None:
        self.publisher.stop()
        self.slots.stop()

    terminate = stop


app.steps["worker"].add(Jobs)


def _queue_of(request: Any) -> jobs.Queue:
    return _QUEUES.get(request.delivery_info["routing_key"], "long")


@app.task(name=TASK, bind=True)
def analyze(task: Any, analysis_id: str) -> str | None:
    """One attempt, whose ending is the task's result. A second or an outdated message is skipped."""
    here, attempt = Jobs.current, None
    with surviving("claim"):
        if jobs.next_in_turn(here.slots.database, _queue_of(task.request)) == analysis_id:
            attempt = here.slots.claim(analysis_id)
    if attempt is None:
        log.debug("task skipped", extra=fields(analysis_id=analysis_id))
        return "skipped"
    # Only a start or an end changes whose turn it is. After a failed claim, publishing at once would loop without rest.
    here.publisher.wake()
    ending = here.slots.run(attempt)
    here.publisher.wake()
    return ending


@signals.task_received.connect
def _take(request: Any, **_: Any) -> None:
    if request.name == TASK:
        _taken.append(_queue_of(request))


@signals.task_postrun.connect
def _free(task: Any, **_: Any) -> None:
    if task.name == TASK:
        Jobs.current.free(_queue_of(task.request))


@signals.worker_init.connect
def _configure(sender: Any, **_: Any) -> None:
    """A task only supervises a child process, so whatever pool was asked for, it is a thread."""
    if isinstance(sender.concurrency, int):
        settings.slots = sender.concurrency
    sender.pool_cls, sender.concurrency = "threads", settings.slots + 1
    sender.options.update(without_gossip=True, without_mingle=True)


# A receiver, even an idle one, keeps Celery from replacing the log's format.
signals.setup_logging.connect(lambda **_: None, weak=False)
signals.worker_ready.connect(lambda **_: log.info("worker ready"), weak=False)
