"""Holds the error that any command may raise."""


class UsageError(Exception):
    """Raised for wrong arguments or an unreadable file. `main` prints it, and exits with status 2."""
