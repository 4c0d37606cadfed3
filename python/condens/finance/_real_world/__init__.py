"""The physical density p, from the history of the closes."""
