"""Checks that each pool's zones have its instance types in stock, for its own billing and system disk.

The cloud does not tell a type that is sold out from one that it never sells. So a type that an update adds
is an error, and one that the pool already has is a warning: a stock-out must not block every other change.
"""

from collections.abc import Callable, Collection, Iterable, Iterator

from gpupools.core.base.messages import listing
from gpupools.core.catalog.quotas import BILLING_NAMES, Billing
from gpupools.core.rules.findings import Finding
from gpupools.core.rules.rule import Found, Likely, Rule, Unchecked
from gpupools.features.account.answers import Unanswered
from gpupools.features.account.needs import SYSTEM_POOL, NodeNeed

UNAVAILABLE_TYPE = Rule(
    "unavailable-type",
    severity="error",
    scope="cloud",
    why="With `checkAccount` or `checkAvailability`: no zone of the pool sells the type now",
    fix="Change the type, or add one of the zones that the finding lists",
)
# As `Answers.zones_selling`.
ZonesSelling = Callable[[str, Billing, str | None], Collection[str]]


def _zones_for(name: str, pool: NodeNeed, zones_selling: ZonesSelling) -> set[str]:
    """Return the zones that sell a type to a pool. Its second billing is asked about only if need be."""
    zones: set[str] = set()
    for billing in pool.billings:
        if zones.isdisjoint(pool.zones):
            zones.update(zones_selling(name, billing, pool.disk))
    return zones


def _not_on_sale(pool: NodeNeed, elsewhere: dict[str, set[str]]) -> Found:
    """Return the finding for types that a pool's zones lack. `elsewhere` has the zones that sell each."""
    terms = " or ".join(BILLING_NAMES[billing] for billing in pool.billings)
    terms += f", with a {pool.disk} system disk" if pool.disk else ""
    key = "systemPool.instanceTypes" if pool.pool == SYSTEM_POOL else "the type"
    are, they = ("is", "It is") if len(elsewhere) == 1 else ("are", "Some of them are")
    if others := sorted(set().union(*elsewhere.values())):
        fix = f"{they} on sale in {listing(others, 12)}. Add one of those zones, or change {key}."
    else:
        fix = f"No other zone was found. Change {key} or the region."
    message = f"{listing(elsewhere)} {are} not on sale in {listing(pool.zones)} ({terms}). {fix}"
    report = Likely if pool.deployed_types.issuperset(elsewhere) else Found
    return report(pool.pool, message, "instanceTypes")


def _judge(pool: NodeNeed, zones_selling: ZonesSelling) -> Iterator[Found]:
    if not pool.zones or not pool.machines:
        yield Unchecked(pool.pool, f"the zones or the types of {pool.label} are not known before the update.")
        return
    elsewhere = {}
    for name in (machine.name for machine in pool.machines):
        try:
            zones = _zones_for(name, pool, zones_selling)
        except Unanswered as reason:
            yield Unchecked(pool.pool, f"{name}: {reason}", "instanceTypes")
            continue
        if zones.isdisjoint(pool.zones):
            elsewhere[name] = zones
        elif not pool.types_are_named:
            return  # gpupools chose several types so that any one of them would do.
    if pool.types_are_named:
        yield from (_not_on_sale(pool, {name: zones}) for name, zones in elsewhere.items())
    elif len(elsewhere) == len(pool.machines):
        yield _not_on_sale(pool, elsewhere)


def unavailable_types(pools: Iterable[NodeNeed], zones_selling: ZonesSelling) -> Iterator[Finding]:
    """Yield a finding for the instance types that none of their pool's zones sells.

    Pools that buy nothing from public stock are skipped: those that take nodes from a reservation, and those
    of a fixed size that they already have.
    """
    for pool in pools:
        is_full = not pool.asks_for_more and pool.deployed_min == pool.max_nodes
        if not (pool.is_from_reservation or is_full):
            yield from map(UNAVAILABLE_TYPE.finding, _judge(pool, zones_selling))
