"""Overrides the catalog's list prices with the prices that the cloud quoted during a preview."""

from collections.abc import Mapping
from typing import Any

from gpupools.core.base.properties import number
from gpupools.core.catalog.language_models import LanguageModels
from gpupools.core.catalog.machines import Catalog, Machine, Price

Quotes = dict[str, dict[str, float]]  # By region and type, in CNY per hour.
QUOTED = "the preview"  # The `as_of` of a quoted price, in place of a date.


def price_in(value: Any) -> float | None:
    """Return a value as a price, or None unless it is a finite number above zero."""
    amount = number(value)
    return amount if amount and amount > 0 else None


def merge_quotes(quotes: Quotes, more: Any) -> Quotes:
    """Return a copy of `quotes` updated with the prices in `more`. Both map region → instance type → price.

    `more` may have been read from stored state, so its malformed entries are skipped.
    """
    result = dict(quotes)
    if not isinstance(more, Mapping):
        return result
    for region, raw in more.items():
        pairs = raw.items() if isinstance(raw, Mapping) else ()
        prices = {name: price for name, value in pairs if (price := price_in(value))}
        result[region] = result.get(region, {}) | prices
    return result


class QuotedCatalog(Catalog):
    """A Catalog in which a price that the cloud quoted replaces an instance type's list price."""

    def __init__(
        self,
        quotes: Quotes,
        own: Mapping[str, Mapping[str, Any]] | None = None,
        models: LanguageModels | None = None,
    ) -> None:
        super().__init__(own, models)
        self.quotes = quotes

    def price(self, machine: Machine, region: str | None) -> Price | None:
        """Return an instance type's price: the user's own, else the quote, else the list price, else None.

        The user's own price wins over a quote because it may include a discount.
        """
        quoted = self.quotes.get(region or "", {}).get(machine.name)
        if quoted and machine.hourly_price is None:
            return Price(quoted, QUOTED)
        return super().price(machine, region)
