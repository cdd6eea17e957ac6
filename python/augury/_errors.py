"""Augury's own exceptions and warnings. The native module raises them by name."""


class NotNative(Exception):
    """Under `strict=True`, compiled code would need CPython on its common path. The message has the line and why."""

    __module__ = "augury"
