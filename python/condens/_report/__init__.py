"""Summaries and axes, for showing a result."""
