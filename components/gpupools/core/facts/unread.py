"""A resource that may use accelerators, in a way that no rule can follow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Unread:
    name: str
    reason: str
