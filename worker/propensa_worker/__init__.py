"""Runs jobs: the same attempts inside the embedded server and inside a Celery worker."""
