"""Augury's own exceptions and warnings. The native module raises them by name."""


class NotNative(Exception):
    """Under `strict=True` or in `export`, compiled code would need CPython. The message has the line and why."""

    __module__ = "augury"


class MalformedRow(ValueError):
    """A row of a file has too many or too few cells, broken quoting, or bytes that are not in the file's encoding."""

    __module__ = "augury"


class FailedRowsWarning(UserWarning):
    """Under `errors="collect"`, some rows failed and were left out."""

    __module__ = "augury"
