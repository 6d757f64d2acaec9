"""Checks that the account's quotas leave room for a stack with every pool at its maximum.

A pool with several types or two billings may draw on several quotas, and nobody knows which until it grows.
So each quota gets two sums: the least that the pools must take of it, and the most that they may. A shortage
is an error only if the least does not fit, and a warning if only the most does not.

The usage that Quota Center reports includes the nodes that this stack already runs. They are part of the
pools' maxima too, so they are taken off the usage. That is asked only when it decides the result.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from gpupools.core.base.messages import count, listing
from gpupools.core.catalog.machines import Machine
from gpupools.core.catalog.quotas import BILLING_NAMES, INTERFACES, Billing, Quota, instance_quota
from gpupools.core.rules.findings import Finding
from gpupools.core.rules.rule import Found, Likely, Rule, Unchecked
from gpupools.features.account.answers import Answers, Instance, QuotaUse, Unanswered
from gpupools.features.account.needs import ACCOUNT, SYSTEM_POOL, Needs, NodeNeed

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


def _use_of(quota: Quota, reported: list[QuotaUse], region: str) -> QuotaUse | None:
    """Return a quota's entry among those reported. One that is named after the region overrides the other."""
    keys = (f"{quota.key}_{region}", quota.key)
    return next((use for key in keys for use in reported if key in (use.code, use.name)), None)


def _used_by_others(quota: Quota, demand: _Demand, use: QuotaUse, running: RunningNodes) -> float:
    used = 0 if quota.is_per_parent else use.used
    if not demand.pools or not used or demand.most + used <= use.limit:
        return used
    return max(used - sum(_taken_by(*node).get(quota, 0) for node in running()), 0)


def _shortage(quota: Quota, demand: _Demand, use: QuotaUse, others: float, region: str) -> Found:
    amount = count(demand.most, quota.unit)
    if demand.pools:
        who = listing(pool.label for pool in demand.pools)
        who += " at its maximum" if len(demand.pools) == 1 else " at their maxima"
        need = f"{who} {'would' if demand.least == demand.most else 'may'} take {amount}"
    else:
        need = f"this stack needs {amount}"
    in_use = f", of which {others:g} {'is' if others == 1 else 'are'} in other use" if others else ""
    gpu_pools = [pool for pool in demand.pools if pool.pool != SYSTEM_POOL]
    message = (
        f"{need}, but the quota {use.code} in {region} is {use.limit:g}{in_use}. Ask for "
        f"{demand.most + others:g} in Quota Center, under the product {quota.product}"
        f"{', or lower maxNodes' if gpu_pools else ''}."
    )
    # What others use may be free again by the time a pool grows.
    is_certain = quota.is_certain and (demand.least > use.limit or demand.at_once + others > use.limit)
    report = Found if is_certain and demand.least else Likely
    if len(demand.pools) == 1:
        return report(demand.pools[0].pool, message, "maxNodes" if gpu_pools else "")
    return report(ACCOUNT, message)


def _judge(
    quota: Quota, demand: _Demand, use: QuotaUse, running: RunningNodes, region: str
) -> Iterator[Found]:
    try:
        others = _used_by_others(quota, demand, use, running)
    except Unanswered as reason:
        yield Unchecked(
            ACCOUNT, f"whether {use.code} has room depends on this stack's own nodes, and {reason}"
        )
        others = 0
    if demand.most + others > use.limit:
        yield _shortage(quota, demand, use, others, region)


def exceeded_quotas(needs: Needs, account: Answers, running: RunningNodes) -> Iterator[Finding]:
    """Yield a finding for each quota that the stack may exceed, and for each that could not be checked."""
    found: list[Found] = [reason for pool in needs.nodes for reason in _uncounted(pool)]
    unchecked: dict[str, list[str]] = defaultdict(list)  # The quotas' keys, by the reason.
    for quota, demand in _demands(needs).items():
        try:
            use = _use_of(quota, account.quotas(quota.product, needs.region), needs.region)
        except Unanswered as reason:
            unchecked[str(reason)].append(quota.key)
            continue
        if use is None:
            unchecked["Quota Center's answer has no such quota. Look it up in the console."].append(quota.key)
        else:
            found += _judge(quota, demand, use, running, needs.region)
    found += [Unchecked(ACCOUNT, f"{', '.join(keys)}: {reason}") for reason, keys in unchecked.items()]
    yield from map(OVER_QUOTA.finding, found)
