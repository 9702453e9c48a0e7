"""The analysis spec: what to compare, and how."""

from propensa.spec.analysis import Spec

__all__ = ["Spec"]
