"""Positions and results as text."""
