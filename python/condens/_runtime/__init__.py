"""Threads, memory, progress bars and optional imports."""
