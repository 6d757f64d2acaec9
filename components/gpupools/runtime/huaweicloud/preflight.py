"""Asks a Huawei Cloud account whether it sells the pools' flavours, which is all that gpupools can ask it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import pulumi

from gpupools.core.base.properties import at, items_at
from gpupools.core.clouds.registry import CCE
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


def _node_needs(environment: Environment, stored: StoredCluster) -> Iterator[NodeNeed]:
    for name, pool in environment.pools.items():
        deployed = (
            [each.inputs for each in stored.pools[name].of_type(CCE.pool_type)]
            if name in stored.pools
            else []
        )
        groups = [group for inputs in deployed for group in items_at(inputs, "extensionScaleGroups")]
        flavours = [
            *(inputs.get("flavorId") for inputs in deployed),
            *(at(group, "spec", "flavor") for group in groups),
        ]
        need = NodeNeed.of(pool.facts, types_are_named=pool.spec.gpu is None)
        yield replace(need, deployed_types=frozenset(filter(None, flavours)))


def account_findings(
    environment: Environment, stored: StoredCluster, provider: pulumi.ProviderResource | None
) -> Iterator[Finding]:
    """Yield a finding for each flavour that is not on sale, and say what `checkAccount` cannot ask on CCE."""
    assert environment.context
    pools = list(_node_needs(environment, stored))
    zones = sorted({*environment.context.spec.all_zones, *(zone for pool in pools for zone in pool.zones)})

    @cache
    def flavours_in(zone: str) -> Sequence[str] | None:
        options = pulumi.InvokeOptions(provider=provider)
        try:
            return huaweicloud.ecs.get_flavors(availability_zone=zone, opts=options).ids
        except Exception:  # The SDK raises nothing narrower.
            return None

    def zones_selling(flavour: str, *_: object) -> list[str]:
        if any(flavours_in(zone) is None for zone in zones):
            raise Unanswered(
                "the account did not list its flavours. Asking takes ecs:cloudServerFlavors:get."
            )
        return [zone for zone in zones if flavour in (flavours_in(zone) or ())]

    yield from unavailable_types(pools, zones_selling)
    if environment.context.spec.check_account:
        for rule, what in ((MISSING_ROLE, "agencies"), (OVER_QUOTA, "quotas")):
            yield rule.finding(
                Unchecked(WHOLE_ACCOUNT, f"gpupools cannot ask for CCE's {what}. See its console.")
            )
