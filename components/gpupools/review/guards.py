"""What a change loosens in the policy and the prices that it is judged by."""

from collections.abc import Collection, Iterator
from datetime import date

from gpupools.core.base.messages import listing
from gpupools.core.catalog.machines import CURRENCY, cloud_of
from gpupools.core.rules.changes import WEAKENED_GUARD
from gpupools.core.rules.findings import Finding
from gpupools.core.rules.rule import Found
from gpupools.core.specs.policy import PolicySpec, Waiver
from gpupools.features.cost.estimate import money
from gpupools.review.before_after import BeforeAfter


def _waived_until(waiver: Waiver, policy: PolicySpec) -> date | None:
    """The last day on which a policy waives all that this waiver does."""
    days = [
        old.expires or date.max
        for old in policy.waivers
        if (old.rule, old.target.lower()) == (waiver.rule, waiver.target.lower())
        and old.kind in (None, waiver.kind)
    ]
    return max(days, default=None)


def _policy(old: PolicySpec, new: PolicySpec, harmed: Collection[str]) -> Iterator[str]:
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
    for waiver in new.waivers:
        what, until = f"waiver of {waiver.rule} for {waiver.target}", _waived_until(waiver, old)
        if until is None:
            yield f"adds a {what}, {f'until {waiver.expires}' if waiver.expires else 'with no expiry'}."
        elif (waiver.expires or date.max) > until:
            yield f"extends the {what}, {until} → {waiver.expires or 'no expiry'}."
        elif waiver not in old.waivers and waiver.rule in harmed:
            yield f"renews the {what}, so that it covers this change too."


def _prices(sides: BeforeAfter) -> Iterator[str]:
    """Of the stack's own. A live quote that falls is the cloud's doing."""
    old, new = sides.before.facts.catalog, sides.after.facts.catalog
    pools = sides.after.facts.own_pools
    lowered = {}
    for name in sorted({*old.own, *new.own}):
        was, now = old.get(name, cloud_of(name)), new.get(name, cloud_of(name))
        for region in dict.fromkeys(pool.region for pool in pools if was.hourly_price != now.hourly_price):
            had, has = old.price(was, region), new.price(now, region)
            if had and (has is None or has.hourly < had.hourly):
                lowered[name] = f"{name} {money(had.hourly)} → {money(has.hourly if has else None)}"
    if lowered:
        users = [pool.name for pool in pools if any(machine.name in lowered for machine in pool.machines)]
        where = f" for the pool {listing(users)}" if users else ""
        yield f"lowers the hourly prices that the budget counts{where}: {listing(lowered.values(), 4)}."


def _spot_caps(sides: BeforeAfter) -> Iterator[Found]:
    for old, new in sides.pools_now.items():
        had, has = (max(pool.spot.caps.values(), default=None) if pool.spot else None for pool in (old, new))
        if had and new.spot and "spot" not in new.unknown and (has is None or has > had):
            now = money(has) if has else "none"
            yield Found(new, f"raises its cap on the spot price, {money(had)} → {now} {CURRENCY} per hour.")


def weakened_guards(sides: BeforeAfter, harms: list[Finding]) -> Iterator[Finding]:
    """Yield what the change loosens. An edited waiver does so only where it may cover one of `harms`."""
    yield from map(WEAKENED_GUARD.finding, _spot_caps(sides))
    if sides.knows_old_settings and (sides.after.facts.clusters or sides.after.facts.pools):
        old, new = sides.before.facts.policy, sides.after.facts.policy
        for message in (*_policy(old, new, {harm.rule for harm in harms}), *_prices(sides)):
            yield WEAKENED_GUARD.finding(Found(("policy",), message))
