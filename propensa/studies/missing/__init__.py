"""Gaps in covariates, and students with no outcome."""
