"""Finds the zones in which a network load balancer (NLB) can have addresses."""

import pulumi

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import at, items_at
from gpupools.core.clouds.ack.balancers import AlibabaBalancers
from gpupools.core.rules.findings import invalid
from gpupools.core.specs.parsing import problem
from gpupools.features.account.answers import Unanswered
from gpupools.runtime.alicloud.lookups import lookups_of
from gpupools.runtime.enforce import refuse
from gpupools.stack.previous_state import StoredCluster


def _zones_in_use(stored: StoredCluster) -> set[str]:
    """Return the zones of the deployed NLBs that the cloud has given an address."""
    return {
        zone
        for workload in stored.workloads
        for service in workload.of_type("kubernetes:core/v1:Service")
        if at(service.outputs, "status", "loadBalancer", "ingress")
        for zone in AlibabaBalancers().mapped_zones(service.inputs)
    }


def zones_to_map(
    zones: list[str], stored: StoredCluster, provider: pulumi.ProviderResource | None
) -> list[str]:
    """Return those of a cluster's zones that its NLBs should use, or raise if fewer than two offer NLBs.

    A zone that a working NLB uses stays, whatever the cloud answers. With no answer, the only zones left out
    are those that the working NLBs were already made without.
    """
    in_use = _zones_in_use(stored)
    if in_use >= set(zones):
        return zones
    try:
        offered = lookups_of(provider).zones_with("NLB")
    except Unanswered as reason:
        pulumi.log.info(f"gpupools: the NLBs' zones are not checked, since {reason}")
        left_out = set(items_at(stored.cluster.note, "facts", "zones")) - in_use
        kept = [zone for zone in zones if zone not in left_out]
        return kept if len(kept) > 1 else zones
    usable = [zone for zone in zones if zone in offered or zone in in_use]
    if len(usable) < 2:
        lacking = [zone for zone in zones if zone not in usable]
        message = (
            f"expose makes an NLB, which needs two zones, and NLBs are not offered in {listing(lacking)}. "
            f"Add one of {listing([zone for zone in offered if zone not in zones], 10)}, "
            "or give expose balancer: clb."
        )
        refuse([invalid(problem("zones", message), ("cluster",))])
    return usable
