"""Compiled loops and solvers: trees, networks, BART, matching and logistic regression."""
