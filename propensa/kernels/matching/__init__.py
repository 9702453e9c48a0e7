"""Searches for matches, along the score or in the covariates' space."""
