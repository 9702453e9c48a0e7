"""Pair matching. Seekers are the rows whose effect is wanted; the other arm is the pool."""

from propensa.methods.matching.method import match

__all__ = ["match"]
