"""Risks in loosening the policy or the prices that a stack is judged by."""

from collections.abc import Collection, Iterator
from datetime import date

from gpupools.core.base.messages import listing
from gpupools.core.catalog.machines import CURRENCY, cloud_of
from gpupools.core.rules.rule import Found
from gpupools.core.specs.policy import PolicySpec, Waiver
from gpupools.features.cost.estimate import money
from gpupools.review.before_after import BeforeAfter


def _waived_until(waiver: Waiver, policy: PolicySpec) -> date | None:
    """Return the last day on which the waivers in `policy` cover everything that `waiver` covers.

    That is `date.max` if they never expire, and None if no waiver in `policy` covers it.
    """
    days = [
        old.expires or date.max
        for old in policy.waivers
        if (old.rule, old.target.lower()) == (waiver.rule, waiver.target.lower())
        and old.kind in (None, waiver.kind)
    ]
    return max(days, default=None)


def _loosened_limits(old: PolicySpec, new: PolicySpec) -> Iterator[str]:
    had, has = old.max_hourly_cost, new.max_hourly_cost
    if had and not has:
        yield f"removes the budget of {money(had)} {CURRENCY} per hour (maxHourlyCost)."
    elif had and has and has > had:
        yield f"raises the budget (maxHourlyCost), {money(had)} → {money(has)} {CURRENCY} per hour."
    if old.max_gpus is not None and new.max_gpus is None:
        yield f"removes the limit of {old.max_gpus} GPUs (maxGpus)."
    elif old.max_gpus is not None and new.max_gpus is not None and new.max_gpus > old.max_gpus:
        yield f"raises the limit of GPUs (maxGpus), {old.max_gpus} → {new.max_gpus}."
    if allowed := [family for family in old.excluded_families if family not in new.excluded_families]:
        yield f"removes {listing(allowed)} from excludedFamilies."
    if dropped := [file for file in old.rules if file not in new.rules]:
        yield f"stops running the rules in {listing(dropped)}."


def _new_waivers(old: PolicySpec, new: PolicySpec, broken_rules: Collection[str]) -> Iterator[str]:
    for waiver in new.waivers:
        what, until = f"waiver of {waiver.rule} for {waiver.target}", _waived_until(waiver, old)
        if until is None:
            yield f"adds a {what}, {f'until {waiver.expires}' if waiver.expires else 'with no expiry'}."
        elif (waiver.expires or date.max) > until:
            yield f"extends the {what}, {until} → {waiver.expires or 'no expiry'}."
        elif waiver not in old.waivers and waiver.rule in broken_rules:
            yield f"renews the {what}, so that it covers this change too."


def _lowered_prices(stacks: BeforeAfter) -> Iterator[str]:
    """Yield a message if the change lowers an hourly price that the stack sets for an instance type.

    A lower price makes the budget easier to meet. A drop in a price that the cloud quotes is not reported, as
    it is not the author's doing.
    """
    old, new = stacks.before.facts.catalog, stacks.after.facts.catalog
    pools = stacks.after.facts.own_pools
    lowered = {}
    for name in sorted({*old.own, *new.own}):
        was, now = old.get(name, cloud_of(name)), new.get(name, cloud_of(name))
        if was.hourly_price == now.hourly_price:
            continue
        for region in dict.fromkeys(pool.region for pool in pools):
            had, has = old.price(was, region), new.price(now, region)
            if had and (has is None or has.hourly < had.hourly):
                lowered[name] = f"{name} {money(had.hourly)} → {money(has.hourly if has else None)}"
    if lowered:
        users = [pool.name for pool in pools if any(machine.name in lowered for machine in pool.machines)]
        where = f" for the pool {listing(users)}" if users else ""
        yield f"lowers the hourly prices that the budget counts{where}: {listing(lowered.values(), 4)}."


def _raised_spot_caps(stacks: BeforeAfter) -> Iterator[Found]:
    for old, new in stacks.pools_after.items():
        had, has = (max(pool.spot.caps.values(), default=None) if pool.spot else None for pool in (old, new))
        if had and new.spot and "spot" not in new.unknown and (has is None or has > had):
            now = money(has) if has else "none"
            yield Found(new, f"raises its cap on the spot price, {money(had)} → {now} {CURRENCY} per hour.")


def weakened_guards(stacks: BeforeAfter, broken_rules: Collection[str]) -> Iterator[Found]:
    """Yield a `Found` for each limit that the change loosens, and each waiver that it adds or extends.

    `broken_rules` names the rules that this change breaks. A waiver of such a rule is reported even if it is
    only reworded, because rewording an old waiver makes it cover this change.
    """
    yield from _raised_spot_caps(stacks)
    if stacks.knows_old_settings and (stacks.after.facts.clusters or stacks.after.facts.pools):
        old, new = stacks.before.facts.policy, stacks.after.facts.policy
        messages = (
            *_loosened_limits(old, new),
            *_new_waivers(old, new, broken_rules),
            *_lowered_prices(stacks),
        )
        yield from (Found(("policy",), message) for message in messages)
