"""Holds the error that any command may raise."""


class UsageError(Exception):
    """Says that the call is wrong or a file is unreadable. The exit status is then 2."""
