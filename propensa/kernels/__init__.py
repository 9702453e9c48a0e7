"""Compiled trees, networks, BART and matching, and thin wrappers of scikit-learn's solvers."""
