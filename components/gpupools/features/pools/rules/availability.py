"""Checks that the cloud currently sells each pool's instance types.

This needs a call to the cloud, so it runs only under Pulumi, and only with `checkAvailability`.
"""

from collections.abc import Callable, Iterable, Iterator

from gpupools.core.base.messages import listing
from gpupools.core.facts.pool import Pool
from gpupools.core.rules.findings import Finding
from gpupools.core.rules.rule import Found, Rule, Unchecked

UNAVAILABLE_TYPE = Rule(
    "unavailable-type",
    severity="error",
    scope="cloud",
    why="With `checkAvailability`: no zone of the pool sells the type now",
    fix="Change the type or zones",
)


# Whether any of some zones sells an instance type, or None where the cloud gives no answer.
IsOnSale = Callable[[str, tuple[str, ...]], bool | None]


def unavailable_types(pools: Iterable[Pool], is_on_sale: IsOnSale) -> Iterator[Finding]:
    """Yield an error for each instance type that none of its pool's zones sells."""
    for pool in (pool for pool in pools if not pool.reserved):
        zones = tuple(filter(None, pool.zones))
        for name in (machine.name for machine in pool.machines):
            if (answer := is_on_sale(name, zones)) is None:
                yield UNAVAILABLE_TYPE.finding(Unchecked(pool, "the cloud gave no answer.", "instanceTypes"))
            elif not answer:
                message = f"{name} is not on sale in {listing(zones)}. Change the type or the zones."
                yield UNAVAILABLE_TYPE.finding(Found(pool, message, "instanceTypes"))
