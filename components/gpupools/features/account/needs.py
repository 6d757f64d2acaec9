"""Describes what one cluster, with all that is declared on it, needs of its cloud account."""

from dataclasses import dataclass, field

from gpupools.core.catalog.machines import Machine
from gpupools.core.catalog.quotas import Billing, Quota
from gpupools.core.catalog.service_roles import ServiceRole
from gpupools.core.facts.pool import Pool
from gpupools.core.rules.rule import Target

# Findings about the account as a whole point at the key that asked for them.
WHOLE_ACCOUNT = Target("cluster", ("cluster", "checkAccount"))
SYSTEM_POOL = Target("cluster", ("cluster", "systemPool"))


@dataclass(frozen=True)
class RoleNeed:
    """Service roles that one feature needs."""

    roles: tuple[ServiceRole, ...]
    feature: str  # Ends the sentence "… which ACK needs for …".
    is_certain: bool = True


@dataclass(frozen=True)
class NodeNeed:
    """The instances that one pool buys."""

    pool: Target
    machines: tuple[Machine, ...]
    zones: tuple[str, ...]
    min_nodes: int
    max_nodes: int | None
    billings: tuple[Billing, ...] = ("postpay",)  # Two for a spot pool that falls back to on-demand.
    disk: str | None = None  # The system disk's category.
    types_are_named: bool = True  # The user listed the types. Otherwise gpupools chose them.
    is_from_reservation: bool = False
    deployed_types: frozenset[str] = frozenset()  # Those that the pool already has, on the same terms.
    deployed_min: int = 0  # The pool's size before this update.
    deployed_max: int = 0

    @classmethod
    def of(cls, pool: Pool, *, types_are_named: bool) -> "NodeNeed":
        """Return what a pool's facts say on any cloud: its types, zones and size."""
        target, zones = Target(pool.name, ("pools", pool.name)), tuple(filter(None, pool.zones))
        return cls(
            target,
            pool.machines,
            zones,
            pool.min_nodes or 0,
            pool.max_nodes,
            types_are_named=types_are_named,
            is_from_reservation=pool.reservation_id is not None,
        )

    @property
    def asks_for_more(self) -> bool:
        """Whether this update adds the pool, gives it a type, or raises its minimum or maximum."""
        has_types = self.deployed_types.issuperset(machine.name for machine in self.machines)
        return (
            not has_types or self.min_nodes > self.deployed_min or (self.max_nodes or 0) > self.deployed_max
        )

    @property
    def label(self) -> str:
        """What a message calls the pool."""
        return "the system pool" if self.pool == SYSTEM_POOL else self.pool.name


@dataclass(frozen=True)
class ZoneNeed:
    """A service that must be sold in some of the cluster's zones."""

    service: str  # "NAT", "NLB", or a NAS tier such as "Capacity".
    subject: Target
    zones: tuple[str, ...]


@dataclass
class Needs:
    """All that `checkAccount` compares with the account."""

    region: str
    roles: list[RoleNeed] = field(default_factory=list)
    nodes: list[NodeNeed] = field(default_factory=list)
    # How many resources this update adds. For a quota of each VPC or gateway, how many that will have.
    resources: dict[Quota, int] = field(default_factory=dict)
    zones: list[ZoneNeed] = field(default_factory=list)
