"""Holds the record of a resource that the rules could not read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Unread:
    """Names a resource that may use accelerators, and says why no rule can follow it."""

    name: str
    reason: str
