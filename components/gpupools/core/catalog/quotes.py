"""Lays the prices that the cloud quoted in a preview over the list prices."""

import math
from collections.abc import Mapping
from typing import Any

from gpupools.core.base.properties import number
from gpupools.core.catalog.language_models import LanguageModels
from gpupools.core.catalog.machines import Catalog, Machine, Price

Quotes = dict[str, dict[str, float]]  # By region and type, in CNY per hour.
QUOTED = "the preview"  # What a quoted price has as its date.


def price_in(value: Any) -> float | None:
    """Return a value as a price, or None unless it is a finite number above zero."""
    amount = number(value)
    return amount if amount and 0 < amount < math.inf else None


def merge_quotes(quotes: Quotes, more: Any) -> Quotes:
    """Return the quotes with `more` laid over them. It may be stored state, so bad entries are skipped."""
    result = dict(quotes)
    if not isinstance(more, Mapping):
        return result
    for region, raw in more.items():
        pairs = raw.items() if isinstance(raw, Mapping) else ()
        prices = {name: price for name, value in pairs if (price := price_in(value))}
        result[region] = result.get(region, {}) | prices
    return result


class QuotedCatalog(Catalog):
    """Looks up types as a Catalog does, but a quoted price replaces the list price."""

    def __init__(
        self,
        quotes: Quotes,
        own: Mapping[str, Mapping[str, Any]] | None = None,
        models: LanguageModels | None = None,
    ) -> None:
        super().__init__(own, models)
        self.quotes = quotes

    def price(self, machine: Machine, region: str | None) -> Price | None:
        """Return the quoted price, unless the user gave their own, which may include a discount."""
        quoted = self.quotes.get(region or "", {}).get(machine.name)
        if quoted and machine.hourly_price is None:
            return Price(quoted, QUOTED)
        return super().price(machine, region)

    def on_sale(self, machines: list[Machine], region: str | None) -> list[Machine]:
        """Return the types on sale by list prices alone, so that a pool's types never depend on a quote."""
        return Catalog(self.own).on_sale(machines, region)
