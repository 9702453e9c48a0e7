"""Matching and weighting. Every method yields a `Design`, so balance and effects are written once."""
