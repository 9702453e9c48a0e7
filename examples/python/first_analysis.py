"""Upload the example students, analyse them and print the effect, with a generated client."""

import os
import sys
from pathlib import Path
from typing import TypeVar

from propensa_client import AuthenticatedClient
from propensa_client.api.analyses import get_analysis, submit_analysis
from propensa_client.api.datasets import upload_dataset
from propensa_client.api.results import get_result
from propensa_client.models import AnalysisRequest, OutcomeSpec, Problem, TreatmentSpec, Upload
from propensa_client.types import File

T = TypeVar("T")


def ok(answer: T | Problem | None) -> T:
    if answer is None or isinstance(answer, Problem):
        sys.exit(answer.detail if answer else "The server gave an unexpected answer.")
    return answer


url = os.environ.get("PROPENSA_URL", "http://127.0.0.1:8000")
client = AuthenticatedClient(url, token=os.environ["PROPENSA_API_KEY"])
path = Path(sys.argv[1])

with path.open("rb") as file:
    dataset = ok(upload_dataset.sync(client=client, body=Upload(file=File(file, path.name))))

request = AnalysisRequest(
    dataset_id=dataset.id,
    treatment=TreatmentSpec(column="tutoring", treated="yes"),
    outcomes=[OutcomeSpec(column="gpa")],
    covariates=["hs_gpa", "sat", "first_generation", "pell", "major", "campus", "age", "work_hours"],
)
analysis = ok(submit_analysis.sync(client=client, body=request))
while analysis.status in ("queued", "running"):
    analysis = ok(get_analysis.sync(analysis.id, client=client, wait=55))
if analysis.error:
    sys.exit(analysis.error.message)

result = ok(get_result.sync(analysis.id, client=client))
print(result.summary)
for outcome in result.outcomes:
    if outcome.headline:
        print(f"{outcome.column}: {outcome.headline.estimate:.3f}, reliable: {outcome.headline.reliable}")
