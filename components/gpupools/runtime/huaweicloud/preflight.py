"""Asks a Huawei Cloud account whether it sells the pools' flavours, which is all that gpupools can ask it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import pulumi

from gpupools.core.clouds.cce.choices import flavours_in
from gpupools.core.rules.findings import Finding
from gpupools.core.rules.rule import Unchecked
from gpupools.features.account.answers import Unanswered
from gpupools.features.account.needs import WHOLE_ACCOUNT, NodeNeed
from gpupools.features.account.rules.quotas import OVER_QUOTA
from gpupools.features.account.rules.roles import MISSING_ROLE
from gpupools.features.account.rules.stock import unavailable_types
from gpupools.runtime.huaweicloud.sdk import huaweicloud
from gpupools.stack.environment import Environment
from gpupools.stack.previous_state import StoredCluster


def _node_needs(environment: Environment) -> Iterator[NodeNeed]:
    assert environment.context
    stored = environment.context.stored_pools()
    for name, pool in environment.pools.items():
        need = NodeNeed.of(pool.facts, types_are_named=pool.spec.gpu is None)
        yield replace(need, deployed_types=flavours_in(stored[name].inputs)) if name in stored else need


def account_findings(
    environment: Environment, stored: StoredCluster, provider: pulumi.ProviderResource | None
) -> Iterator[Finding]:
    """Yield a finding for each flavour that is not on sale, and say what `checkAccount` cannot ask on CCE."""
    assert environment.context
    pools = list(_node_needs(environment))
    zones = sorted({*environment.context.spec.all_zones, *(zone for pool in pools for zone in pool.zones)})

    @cache
    def sold_in(zone: str) -> Sequence[str] | None:
        options = pulumi.InvokeOptions(provider=provider)
        try:
            return huaweicloud.ecs.get_flavors(availability_zone=zone, opts=options).ids
        except Exception:  # The SDK raises nothing narrower.
            return None

    def zones_selling(flavour: str, *_: object) -> list[str]:
        if any(sold_in(zone) is None for zone in zones):
            raise Unanswered(
                "the account did not list its flavours. Asking takes ecs:cloudServerFlavors:get."
            )
        return [zone for zone in zones if flavour in (sold_in(zone) or ())]

    yield from unavailable_types(pools, zones_selling)
    if environment.context.spec.check_account:
        for rule, what in ((MISSING_ROLE, "agencies"), (OVER_QUOTA, "quotas")):
            yield rule.finding(
                Unchecked(WHOLE_ACCOUNT, f"gpupools cannot ask for CCE's {what}. See its console.")
            )
