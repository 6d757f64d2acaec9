"""The questions that `checkAccount` asks a cloud account, and the shapes of the answers."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

from gpupools.core.catalog.machines import Machine
from gpupools.core.catalog.quotas import Billing


class Unanswered(Exception):
    """Raised when the account denies a question or gives no answer. Its text names the right to ask it."""


class Denied(Unanswered):
    """Raised when a question fails outright. Pulumi's mocks give an empty reply instead."""


class QuotaUse(NamedTuple):
    """A quota as Quota Center reports it. `used` covers the whole account, this stack included."""

    code: str
    name: str
    limit: float
    used: float


class Answers(Protocol):
    """What an account says. Each method only reads, and may raise `Unanswered`."""

    def roles(self) -> dict[str, str]:
        """Return the trust policy of each service role that exists, by the role's name in lower case."""

    def policies_of(self, role: str) -> Collection[str]:
        """Return the names of the policies that are attached to a role."""

    def quotas(self, product: str, region: str) -> list[QuotaUse]:
        """Return a product's quotas in a region."""

    def zones_selling(self, instance_type: str, billing: Billing, disk: str | None) -> Collection[str]:
        """Return the zones that have an instance type in stock, for this billing and system disk."""

    def zones_with(self, service: str) -> Collection[str]:
        """Return the zones that have "NAT" or "NLB", or else the NAS tier of this name."""


class Instance(NamedTuple):
    """A node that one of the stack's pools runs now."""

    machine: Machine
    billing: Billing
