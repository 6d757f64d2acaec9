"""Checks that the account's quotas leave room for a stack with every pool at its maximum.

A pool with several types or two billings may draw on several quotas, and nobody knows which until it grows.
So each quota gets two sums: the least that the pools must take of it, and the most that they may. A shortage
is an error only if the least does not fit, and a warning if only the most does not. A pool that can turn to
several quotas is an error too if all of them together cannot hold it. But an update that asks for no more
than the stack has is never refused, or a lowered quota would block every change, and a teardown too.

The usage that Quota Center reports includes the nodes that this stack already runs. They are part of the
pools' maxima too, so they are taken off the usage. That is asked only when it decides the result.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gpupools.core.base.messages import count, listing
from gpupools.core.catalog.machines import Machine
from gpupools.core.catalog.quotas import BILLING_NAMES, INTERFACES, Billing, Quota, instance_quota
from gpupools.core.rules.findings import Finding
from gpupools.core.rules.rule import Found, Likely, Rule, Unchecked
from gpupools.features.account.answers import Answers, Instance, QuotaUse, Unanswered
from gpupools.features.account.needs import SYSTEM_POOL, WHOLE_ACCOUNT, Needs, NodeNeed

OVER_QUOTA = Rule(
    "over-quota",
    severity="error",
    scope="cloud",
    why="With `checkAccount`: the pools at their maxima, or the network, need more than a quota allows",
    fix="Ask for more in Quota Center, under the code that the finding gives, or lower `maxNodes`",
)
# Returns the nodes that the stack's pools run now. It may raise `Unanswered`.
RunningNodes = Callable[[], list[Instance]]


@dataclass
class _Demand:
    """How much of one quota a stack takes."""

    at_once: float = 0  # By the end of `up`.
    least: float = 0  # With every pool at its maximum, of the types that take the least.
    most: float = 0
    pools: list[NodeNeed] = field(default_factory=list)


class _Room(NamedTuple):
    """A quota as the account reports it, with how much of it is used outside this stack's pools."""

    use: QuotaUse
    used_by_others: float

    @property
    def free(self) -> float:
        """How much of the quota is left for this stack."""
        return max(self.use.limit - self.used_by_others, 0)


def _taken_by(machine: Machine, billing: Billing) -> dict[Quota, float]:
    """Return how much one instance takes of each quota that is known to count it."""
    return dict(filter(None, [instance_quota(machine, billing), (INTERFACES, 1)]))


def _demands(needs: Needs) -> dict[Quota, _Demand]:
    demands: dict[Quota, _Demand] = defaultdict(_Demand)
    for quota, amount in needs.resources.items():
        demands[quota] = _Demand(amount, amount, amount)
    for pool in (pool for pool in needs.nodes if pool.max_nodes):
        choices = [_taken_by(machine, billing) for machine in pool.machines for billing in pool.billings]
        for quota in dict.fromkeys(quota for choice in choices for quota in choice):
            amounts, demand = [choice.get(quota, 0) for choice in choices], demands[quota]
            # Whether a reservation's instances count against the quota is not documented.
            least = 0 if pool.is_from_reservation else min(amounts)
            demand.at_once += pool.min_nodes * least
            demand.least += (pool.max_nodes or 0) * least
            demand.most += (pool.max_nodes or 0) * max(amounts)
            demand.pools.append(pool)
    return demands


def _uncounted(pool: NodeNeed) -> Iterator[Unchecked]:
    if pool.max_nodes is None or not pool.machines:
        yield Unchecked(pool.pool, f"the size or the types of {pool.label} are not known before the update.")
    for billing in pool.billings if pool.max_nodes else ():
        if names := [machine.name for machine in pool.machines if not instance_quota(machine, billing)]:
            what = f"{BILLING_NAMES[billing]} {listing(names)}"
            yield Unchecked(pool.pool, f"no quota code is known for {what}. Look it up in Quota Center.")


def _use_of(quota: Quota, reported: list[QuotaUse], region: str) -> QuotaUse:
    """Return a quota's entry among those reported. One that is named after the region overrides the other."""
    keys = (f"{quota.key}_{region}", quota.key)
    if use := next((use for key in keys for use in reported if key in (use.code, use.name)), None):
        return use
    raise Unanswered("Quota Center's answer has no such quota. Look it up in the console.")


def _used_by_others(quota: Quota, demand: _Demand, use: QuotaUse, running: RunningNodes) -> float:
    used = 0 if quota.is_per_parent else use.used
    if not demand.pools or not used or demand.most + used <= use.limit:
        return used
    return max(used - sum(_taken_by(*node).get(quota, 0) for node in running()), 0)


def _cannot_fill(pool: NodeNeed, rooms: dict[Quota, _Room]) -> bool:
    """Return whether a pool is short of quota even if it spreads its nodes over all that it can turn to."""
    smallest: dict[Quota, float] = {}
    for choice in (
        instance_quota(machine, billing) for machine in pool.machines for billing in pool.billings
    ):
        if choice is None or choice[0] not in rooms or pool.is_from_reservation:
            return False
        smallest[choice[0]] = min(choice[1], smallest.get(choice[0], choice[1]))
    ever = sum(rooms[quota].use.limit // amount for quota, amount in smallest.items())
    now = sum(rooms[quota].free // amount for quota, amount in smallest.items())
    return ever < (pool.max_nodes or 0) or now < pool.min_nodes


def _is_certain(quota: Quota, demand: _Demand, rooms: dict[Quota, _Room]) -> bool:
    """Return whether a shortage is certain, and this update asks for more of the quota than the stack has."""
    if not quota.is_certain or (demand.pools and not any(pool.asks_for_more for pool in demand.pools)):
        return False
    # What others use may be free again by the time a pool grows, so it counts only against `at_once`.
    is_short = demand.least > rooms[quota].use.limit or demand.at_once > rooms[quota].free
    return is_short or any(pool.asks_for_more and _cannot_fill(pool, rooms) for pool in demand.pools)


def _shortage(quota: Quota, demand: _Demand, room: _Room, region: str, report: type[Found]) -> Found:
    amount, others = count(demand.most, quota.unit), room.used_by_others
    if demand.pools:
        who = listing(pool.label for pool in demand.pools)
        who += " at its maximum" if len(demand.pools) == 1 else " at their maxima"
        need = f"{who} {'would' if demand.least == demand.most else 'may'} take {amount}"
    else:
        need = f"this stack needs {amount}"
    in_use = f", of which {others:g} {'is' if others == 1 else 'are'} in other use" if others else ""
    has_max_nodes = any(pool.pool != SYSTEM_POOL for pool in demand.pools)
    message = (
        f"{need}, but the quota {room.use.code} in {region} is {room.use.limit:g}{in_use}. Ask for "
        f"{demand.most + others:g} in Quota Center, under the product {quota.product}"
        f"{', or lower maxNodes' if has_max_nodes else ''}."
    )
    if len(demand.pools) == 1:
        return report(demand.pools[0].pool, message, "maxNodes" if has_max_nodes else "")
    return report(WHOLE_ACCOUNT, message)


def exceeded_quotas(needs: Needs, account: Answers, running: RunningNodes) -> Iterator[Finding]:
    """Yield a finding for each quota that the stack may exceed, and for each that could not be checked."""
    demands, rooms = _demands(needs), dict[Quota, _Room]()
    unchecked: dict[str, list[str]] = defaultdict(list)  # The quotas' keys, by the reason.
    for quota, demand in demands.items():
        try:
            use = _use_of(quota, account.quotas(quota.product, needs.region), needs.region)
            # If the stack's own nodes cannot be listed, the limit alone is still judged.
            rooms[quota] = _Room(use, 0)
            rooms[quota] = _Room(use, _used_by_others(quota, demand, use, running))
        except Unanswered as reason:
            unchecked[str(reason)].append(quota.key)
    found: list[Found] = [reason for pool in needs.nodes for reason in _uncounted(pool)]
    found += [Unchecked(WHOLE_ACCOUNT, f"{', '.join(keys)}: {why}") for why, keys in unchecked.items()]
    for quota, room in rooms.items():
        if demands[quota].most > room.free:
            report = Found if _is_certain(quota, demands[quota], rooms) else Likely
            found.append(_shortage(quota, demands[quota], room, needs.region, report))
    yield from map(OVER_QUOTA.finding, found)
