"""Matching, weighting and outcome models. Each ends in a `MethodFit`, so all that follows is written once."""
