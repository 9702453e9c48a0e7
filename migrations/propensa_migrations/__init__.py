"""Alembic migrations. `propensa_store.migrate` runs them."""
