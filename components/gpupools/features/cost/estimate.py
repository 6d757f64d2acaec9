"""What a stack costs. None is an unknown cost, which is never zero."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import Properties
from gpupools.core.catalog.machines import CURRENCY, Catalog, Machine
from gpupools.core.catalog.quotes import QUOTED
from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.core.scheduling.matching import reaches
from gpupools.core.scheduling.node_types import NodeType, union
from gpupools.core.scheduling.packing.cheapest_nodes import nodes_for
from gpupools.core.scheduling.packing.demand import Demand, demands_of
from gpupools.core.scheduling.packing.free_capacity import free_capacity_of
from gpupools.features.cost.fixed_charges import Charge, fixed_charges

LEFT_OUT = "pools' disks, storage, traffic and monitoring"
HOURS_A_MONTH = 730


@dataclass(frozen=True)
class Cost:
    """By the hour."""

    idle: float | None = 0  # With no pod.
    worst: float | None = 0  # With every pool at its maximum.
    dates: frozenset[str] = frozenset()
    steady: float | None = None  # With every server at its minimum.
    peak: float | None = None  # With every server at its maximum.
    prepaid: bool = False  # Some nodes are bought by the month.
    fixed: tuple[Charge, ...] = ()  # Beside the pools, and in none of their figures.

    def as_json(self, hours: int = 1) -> dict[str, float | str | None]:
        figures = {"min": self.idle, "steady": self.steady, "max": self.worst}
        return {**{key: _rounded(amount, hours) for key, amount in figures.items()}, "currency": CURRENCY}

    @property
    def basis(self) -> str:
        dates = sorted(self.dates - {QUOTED})
        sources = ["the prices that the cloud quoted"] if QUOTED in self.dates else []
        sources += [f"list prices of {listing(dates)}"] if dates else []
        prices = f" at {' and '.join(sources)}" if sources else ""
        prepaid = " Prepaid nodes bill always, and count at their hourly price: give yours as hourlyPrice."
        return (
            f"The pools' nodes, in {CURRENCY} per hour{prices}; a month is {HOURS_A_MONTH} hours."
            f"{prepaid if self.prepaid else ''} Left out: {LEFT_OUT}."
        )

    @property
    def fixed_summary(self) -> str:
        """Currencies are not converted, as no rate would stay true."""
        by_currency, said = defaultdict(list), []
        for charge in (charge for charge in self.fixed if charge.hourly is not None):
            by_currency[charge.currency].append(charge)
        for currency, charges in by_currency.items():
            amount = money(monthly(total(charge.hourly for charge in charges)))
            said.append(f"{amount} {currency} ({listing(charge.what for charge in charges)})")
        unpriced = listing(charge.what for charge in self.fixed if charge.hourly is None)
        parts = [
            f"Fixed, a month: {' and '.join(said)}." if said else "",
            unpriced and f"Not priced: {unpriced}.",
        ]
        return " ".join(filter(None, parts))


def _rounded(amount: float | None, hours: int = 1, digits: int = 2) -> float | None:
    return None if amount is None else round(amount * hours, digits)


def money(amount: float | None) -> str:
    return "unknown" if amount is None else f"{amount:,.2f}"


def monthly(hourly: float | None) -> float | None:
    return None if hourly is None else hourly * HOURS_A_MONTH


def cost_json(cost: Cost) -> Properties:
    fixed = [
        {
            "what": what,
            "hourly": _rounded(hourly, digits=4),
            "monthly": _rounded(monthly(hourly)),
            "currency": currency,
        }
        for what, hourly, currency in cost.fixed
    ]
    return {"hourlyCost": cost.as_json(), "monthlyCost": cost.as_json(HOURS_A_MONTH), "fixedCosts": fixed}


def node_price(machine: Machine, pool: Pool, catalog: Catalog) -> float | None:
    """Return the most that one node costs in an hour."""
    listed = catalog.price(machine, pool.region)
    cap = pool.spot.caps.get(machine.name) if pool.spot and not pool.spot.fallback else None
    # A spot price never passes the on-demand one, whatever the cap.
    return min((price for price in (listed and listed.hourly, cap) if price), default=None)


def _prices(pool: Pool, catalog: Catalog) -> list[float]:
    """Of all of its types, or of none: the cloud may pick any."""
    prices = [node_price(machine, pool, catalog) for machine in pool.machines]
    is_unknown = pool.reserved or None in prices or "instanceTypes" in pool.unknown
    return [] if is_unknown else list(filter(None, prices))


def _times(nodes: int | None, price: float | None) -> float | None:
    return 0 if nodes == 0 else None if nodes is None or price is None else nodes * price


def pool_cost(pool: Pool, catalog: Catalog) -> Cost:
    """What its size alone decides. `pool_costs` adds what the workloads do."""
    if pool.reserved:
        return Cost(None, None)
    prices, listed = (
        _prices(pool, catalog),
        [catalog.price(machine, pool.region) for machine in pool.machines],
    )
    return Cost(
        _times(pool.min_nodes, min(prices, default=None)),
        _times(pool.max_nodes, max(prices, default=None)),
        frozenset(price.as_of for price in listed if price and price.as_of),
        prepaid=pool.prepaid,
    )


def _running_costs(wanted: dict[Demand, int | None], facts: Facts) -> dict[Pool, float | None]:
    room, prices = free_capacity_of(facts), cache(lambda pool: _prices(pool, facts.catalog))

    def price(kind: NodeType) -> float | None:
        return node_price(kind.node.machine, kind.pool, facts.catalog) if prices(kind.pool) else None

    nodes = defaultdict(list)
    for kind in nodes_for({d: count for d, count in wanted.items() if count and d.kinds}, room, price):
        nodes[kind.pool].append(price(kind))
    unplaced = [d for d, count in wanted.items() if count is None or (count and not d.kinds)]
    in_doubt = union(reaches(facts)[d.pod].possible for d in unplaced if d.unsure or d.kinds)

    def cost(pool: Pool) -> float | None:
        is_vague = "instanceTypes" in pool.unknown or pool.max_nodes is None
        if pool.reserved or pool.min_nodes is None or room.fleet.of_pool[pool] & in_doubt:
            return None
        if is_vague and any(count != 0 and demand.unsure for demand, count in wanted.items()):
            return None
        idle = _times(max(pool.min_nodes - len(nodes[pool]), 0), min(prices(pool), default=None))
        return total([idle, *nodes[pool]])

    return {pool: cost(pool) for pool in facts.own_pools}


def _pool_costs(facts: Facts) -> dict[Pool, Cost]:
    servers = [demand for pod, demand in demands_of(facts).items() if not pod.finishes]
    least, most = {d: d.scale.least for d in servers}, {d: d.scale.most for d in servers}
    steady = _running_costs(least, facts)
    peak = steady if least == most else _running_costs(most, facts)
    return {
        pool: replace(pool_cost(pool, facts.catalog), steady=steady[pool], peak=peak[pool])
        for pool in facts.own_pools
    }


def pool_costs(facts: Facts) -> dict[Pool, Cost]:
    """Of the stack's own pools."""
    return facts.once(_pool_costs)


def total(amounts: Iterable[float | None]) -> float | None:
    amounts = list(amounts)
    return None if None in amounts else sum(filter(None, amounts))


def total_cost(costs: Iterable[Cost]) -> Cost:
    costs = list(costs)
    return Cost(
        idle=total(cost.idle for cost in costs),
        worst=total(cost.worst for cost in costs),
        dates=frozenset(date for cost in costs for date in cost.dates),
        steady=total(cost.steady for cost in costs),
        peak=total(cost.peak for cost in costs),
        prepaid=any(cost.prepaid for cost in costs),
        fixed=tuple(charge for cost in costs for charge in cost.fixed),
    )


def stack_cost(facts: Facts) -> Cost:
    return replace(total_cost(pool_costs(facts).values()), fixed=fixed_charges(facts))
