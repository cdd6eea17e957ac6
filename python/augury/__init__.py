"""Unmodified Python, CPython's exact answers, native speed."""
