"""`serve --example`: the bundled synthetic dataset, sent the way that any other would be."""

import hashlib
import math

from anyio import to_thread
from fastapi import UploadFile

import propensa
from propensa.simulation.example import EXAMPLE_FILE, EXAMPLE_SPEC, TRUE_EFFECT
from propensa_service.access import OWN_KEY
from propensa_service.api.analyses import AnalysisRequest, await_ending, enqueue
from propensa_service.api.datasets import Upload, store_upload
from propensa_service.reading import result_for
from propensa_service.runtime import Runtime
from propensa_store import analyses
from propensa_store.idempotency import Idempotency


async def run_example(runtime: Runtime) -> tuple[str, str]:
    """The analysis's id, and what to tell of it. A later start finds the same dataset and analysis again."""
    labels = {"example": "synthetic"}
    key = f"example {propensa.__version__} {hashlib.sha256(EXAMPLE_FILE.read_bytes()).hexdigest()}"
    with EXAMPLE_FILE.open("rb") as file:
        upload = Upload(file=UploadFile(file, filename="synthetic-students.csv"), labels=labels)
        dataset = await store_upload(runtime, OWN_KEY, upload, key)
    request = AnalysisRequest.model_validate(
        {**EXAMPLE_SPEC, "dataset_id": dataset.id, "name": "Example: synthetic students", "labels": labels}
    )
    key = f"example {dataset.id} {Idempotency.of(None, request.model_dump(mode='json')).fingerprint}"
    analysis = await to_thread.run_sync(enqueue, runtime, OWN_KEY, request, key)
    if analysis.status in ("failed", "cancelled"):
        await to_thread.run_sync(analyses.erase, runtime.database, OWN_KEY, analysis.id)
        analysis = await to_thread.run_sync(enqueue, runtime, OWN_KEY, request, key)
    analysis = await await_ending(runtime, OWN_KEY.project, analysis.id, math.inf)
    if analysis.status != "succeeded":
        return analysis.id, f"The example is {analysis.status}. {(analysis.error or {}).get('message', '')}"
    result = await to_thread.run_sync(result_for, runtime, False, analysis.id)
    return analysis.id, f"{result.summary}\n\nThe data are synthetic, and the true effect on gpa is {TRUE_EFFECT}."
