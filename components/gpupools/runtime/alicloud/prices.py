"""Asks ECS for today's on-demand prices."""

from functools import cache

import pulumi

from gpupools.core.catalog.machines import CURRENCY, Catalog
from gpupools.core.catalog.quotes import Quotes
from gpupools.core.facts.pool import Pool
from gpupools.features.account.answers import Unanswered
from gpupools.runtime.alicloud.lookups import lookups_of

# Sold widely, so its list price shows what currency a quote is in.
_YARDSTICK, _YARDSTICK_REGION = "ecs.gn7i-c8g1.2xlarge", "cn-hangzhou"
# Years and regions move a price by less than this factor, and an exchange rate by more.
_MOST_DRIFT = 3


def _hourly_price(instance_type: str, provider: pulumi.ProviderResource | None) -> float | None:
    try:
        return lookups_of(provider).hourly_price(instance_type)
    except Unanswered as reason:
        pulumi.log.info(f"gpupools: no live price for {instance_type}: {reason}")
        return None


def _is_in_our_currency(name: str, quote: float | None, region: str) -> bool | None:
    """Return whether a live price seems to be in CNY, judging by how near it is to the catalog's list price.

    `name` is the instance type. Return None if either price is missing.
    """
    catalog = Catalog()
    machine = catalog.get(name, "alicloud")
    listed = catalog.price(machine, region) or catalog.price(machine, _YARDSTICK_REGION)
    return 1 / _MOST_DRIFT < quote / listed.hourly < _MOST_DRIFT if quote and listed else None


def ask_prices(pools: list[Pool], provider: pulumi.ProviderResource | None) -> Quotes:
    """Return today's hourly prices for the instance types of one cluster's pools, by region and type.

    A type that ECS gives no price for is left out, and so keeps its list price. The result is empty if the
    prices may not be in CNY.
    """
    pools = [pool for pool in pools if not pool.reserved]
    if not pools or not (region := pools[0].region):
        return {}
    ask = cache(lambda name: _hourly_price(name, provider))
    names = [machine.name for pool in pools for machine in pool.machines if machine.hourly_price is None]
    if not (quotes := {name: quote for name in names if (quote := ask(name))}):
        return {}
    signs = (_is_in_our_currency(name, ask(name), region) for name in (*quotes, _YARDSTICK))
    if next((sign for sign in signs if sign is not None), False):
        return {region: quotes}
    pulumi.log.info(f"gpupools: the cloud's prices may not be in {CURRENCY}, so list prices are used.")
    return {}
