"""From files and frames, as vendors and users lay them out, to plain columns."""
