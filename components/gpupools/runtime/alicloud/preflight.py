"""Asks an Alibaba Cloud account whether it can take a stack, for `checkAccount` and `checkAvailability`."""

from collections.abc import Iterator

import pulumi

from gpupools.core.catalog.quotas import billing_of
from gpupools.core.rules.findings import Finding
from gpupools.core.rules.rule import Unchecked
from gpupools.features.account.answers import Instance
from gpupools.features.account.needs import WHOLE_ACCOUNT
from gpupools.features.account.rules.quotas import OVER_QUOTA, exceeded_quotas
from gpupools.features.account.rules.roles import MISSING_ROLE, missing_roles
from gpupools.features.account.rules.stock import unavailable_types
from gpupools.features.account.rules.zones import unavailable_zones
from gpupools.runtime.alicloud.lookups import lookups_of
from gpupools.runtime.alicloud.needs import AlibabaNeeds
from gpupools.stack.environment import Environment
from gpupools.stack.previous_state import StoredCluster


def account_findings(
    environment: Environment, stored: StoredCluster, provider: pulumi.ProviderResource | None
) -> Iterator[Finding]:
    """Yield all that the account lacks for an environment. `checkAvailability` alone asks only for stock."""
    stack, account = AlibabaNeeds(environment, stored), lookups_of(provider)
    yield from unavailable_types(stack.nodes(), account.zones_selling)
    if not stack.spec.check_account:
        return

    def running() -> list[Instance]:
        cluster_id, catalog = stack.deployed_cluster_id(), environment.settings.catalog
        nodes = account.nodes(cluster_id, stack.deployed_pool_ids()) if cluster_id else []
        return [
            Instance(
                catalog.get(node.instance_type, "alicloud"),
                billing_of(
                    {"instanceChargeType": node.instance_charge_type, "spotStrategy": node.spot_strategy}
                ),
            )
            for node in nodes
        ]

    needs = stack.all()
    yield from missing_roles(needs.roles, account)
    yield from exceeded_quotas(needs, account, running)
    yield from unavailable_zones(needs.zones, account)
    if stack.spec.kind == "acs" or len(stack.pools) < len(environment.pools):
        for rule, what in ((MISSING_ROLE, "roles"), (OVER_QUOTA, "quotas of pods and reservations")):
            yield rule.finding(
                Unchecked(WHOLE_ACCOUNT, f"gpupools does not know ACS's {what}. See its console.")
            )
