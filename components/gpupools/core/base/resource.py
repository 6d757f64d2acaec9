"""Holds `Resource`: a Pulumi resource as plain data, whether from a plan, a policy run or mocks."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpupools.core.base.names import name_in
from gpupools.core.base.properties import Properties


@dataclass(frozen=True)
class Resource:
    """One resource of a plan, a policy run or a mocked run, with the engine's property names."""

    urn: str
    type: str
    props: Properties
    parent: str | None = None
    provider: str | None = None
    dependencies: Mapping[str, list[str]] = field(default_factory=dict)  # Property → URNs.

    @property
    def name(self) -> str:
        """Return the resource's name in Pulumi."""
        return name_in(self.urn)
