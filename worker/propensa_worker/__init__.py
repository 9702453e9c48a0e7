"""Runs jobs: the same runner inside the embedded server and inside a Celery worker."""
