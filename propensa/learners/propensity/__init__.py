"""Propensity scores: each row's probability of treatment, given its covariates."""
