"""Prices that the cloud quoted in a preview, laid over the list prices."""

import math
from collections.abc import Mapping
from typing import Any

from gpupools.core.base.properties import number
from gpupools.core.catalog.machines import Catalog, Machine, Price

Quotes = dict[str, dict[str, float]]  # By region and type, in CNY per hour.
QUOTED = "the preview"


def price_in(value: Any) -> float | None:
    amount = number(value)
    return amount if amount and 0 < amount < math.inf else None


def joined(quotes: Quotes, more: Any) -> Quotes:
    """`more` may come from a stored state, so only what looks right is read."""
    result = dict(quotes)
    for region, prices in more.items() if isinstance(more, Mapping) else ():
        pairs = prices.items() if isinstance(prices, Mapping) else ()
        result[region] = result.get(region, {}) | {name: p for name, value in pairs if (p := price_in(value))}
    return result


class QuotedCatalog(Catalog):
    def __init__(self, quotes: Quotes, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.quotes = quotes

    def price(self, machine: Machine, region: str | None) -> Price | None:
        """A user's own price wins, as it may hold a discount."""
        quoted = self.quotes.get(region or "", {}).get(machine.name)
        return (
            Price(quoted, QUOTED)
            if quoted and machine.hourly_price is None
            else super().price(machine, region)
        )

    def on_sale(self, machines: list[Machine], region: str | None) -> list[Machine]:
        """The types that a pool picks never depend on a quote."""
        return Catalog(self.own).on_sale(machines, region)
