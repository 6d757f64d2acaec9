"""Gathers the resource types of every simulated service into one table."""

from gpupools.sandbox.cloud import ack, cce, nas, ram, vpc
from gpupools.sandbox.cloud.behaviour import ResourceType


class _ResourceTypes(dict[str, ResourceType]):
    def __missing__(self, resource_type: str) -> ResourceType:
        """Return the behaviour of a type that has no stand-in: it gets an id, and has no rules."""
        return ResourceType("sandbox-")


RESOURCE_TYPES = _ResourceTypes({**vpc.TYPES, **ack.TYPES, **nas.TYPES, **ram.TYPES, **cce.TYPES})
