"""Typed wrappers of the Rust core, one file for each file of bindings.

Nothing else imports `condens._core`.
"""
