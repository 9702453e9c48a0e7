"""Bayesian additive regression trees (Chipman, George and McCulloch, 2010)."""
