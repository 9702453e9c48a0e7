"""Datasets and jobs put straight into a database, with no server."""

from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select

from propensa.spec import Spec
from propensa.table.profile import TableProfile
from propensa_store import analyses, datasets, jobs
from propensa_store.idempotency import Idempotency
from propensa_store.keys import Actor
from tests.service.servers import CHEAP

ONCE = Idempotency(None, "")
ROWS = [jobs.RowChunk(0, 1, b"rows")]
EXPIRED = -1


def analyst(project="north"):
    return Actor(project, "analyst", "tester")


def new_dataset(database, project="north", cells=b"cells"):
    new = datasets.NewDataset("a", {}, "", 1, ONCE)
    return datasets.create(database, analyst(project), new, TableProfile(rows=1, columns=[]), [memoryview(cells)])


def submit(database, project="north", dataset=None, queue="quick", max_queued=100):
    new = analyses.NewAnalysis(dataset or new_dataset(database, project), None, {}, Spec(**CHEAP), ONCE, queue)
    return analyses.create(database, analyst(project), new, max_queued).id


def state(database, id):
    return analyses.get(database, "north", id)


def stored(database, table, id):
    return len(database.all(select(table).filter_by(analysis_id=id)))


def at_once(*deeds):
    with ThreadPoolExecutor(len(deeds)) as pool:
        return list(pool.map(lambda deed: deed(), deeds))


def claim(database, seconds=60, queue="quick"):
    """The job whose turn it is, if any waits."""
    while id := jobs.next_in_turn(database, queue):
        if lease := jobs.claim(database, id, seconds):
            return lease
    return None
