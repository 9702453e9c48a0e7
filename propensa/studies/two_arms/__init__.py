"""Treated against control."""
