"""Estimates from a model of the outcome, alone or corrected by weights."""
