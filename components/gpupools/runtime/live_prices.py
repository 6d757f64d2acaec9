"""Live prices, for a cluster that has `checkAvailability`."""

from collections.abc import Iterable
from functools import cache

import pulumi

from gpupools.core.base.properties import Properties
from gpupools.core.catalog.machines import CURRENCY, Catalog
from gpupools.core.catalog.quotes import Quotes
from gpupools.core.facts.pool import Pool

# Sold widely, so its list price shows what currency a quote is in.
_YARDSTICK, _YARDSTICK_REGION = "ecs.gn7i-c8g1.2xlarge", "cn-hangzhou"
_MOST_DRIFT = 3


def _is_in_our_currency(name: str, quote: float | None, region: str) -> bool | None:
    """Years and regions move a price by less than an exchange rate does."""
    catalog = Catalog()
    machine = catalog.get(name, "alicloud")
    listed = catalog.price(machine, region) or catalog.price(machine, _YARDSTICK_REGION)
    return 1 / _MOST_DRIFT < quote / listed.hourly < _MOST_DRIFT if quote and listed else None


def ask_prices(pools: Iterable[Pool], provider: pulumi.ProviderResource | None) -> Quotes:
    """For the pools of one cluster. A type with no answer keeps its list price."""
    pools = [pool for pool in pools if pool.platform == "ack"]
    if not pools or not (region := pools[0].region):
        return {}
    from gpupools.runtime.alicloud.prices import hourly_price

    ask = cache(lambda name: hourly_price(name, pulumi.InvokeOptions(provider=provider)))
    names = [machine.name for pool in pools for machine in pool.machines if machine.hourly_price is None]
    if not (quotes := {name: quote for name in names if (quote := ask(name))}):
        return {}
    signs = (_is_in_our_currency(name, ask(name), region) for name in (*quotes, _YARDSTICK))
    if next((sign for sign in signs if sign is not None), False):
        return {region: quotes}
    pulumi.log.info(f"gpupools: the cloud's prices may not be in {CURRENCY}, so list prices are used.")
    return {}


def quotes_note(pool: Pool, quotes: Quotes) -> Properties:
    """A plan carries them to the review and the pack."""
    known = quotes.get(pool.region or "", {})
    own = {machine.name: known[machine.name] for machine in pool.machines if machine.name in known}
    return {"quotes": {pool.region: own}} if own else {}
