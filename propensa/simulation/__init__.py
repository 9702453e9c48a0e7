"""Synthetic datasets whose truth is known."""

from propensa.simulation.paper import simulate

__all__ = ["simulate"]
