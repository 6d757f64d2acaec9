"""Finds the zones in which a network load balancer (NLB) can have addresses."""

import pulumi
import pulumi_alicloud as alicloud

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import at, items_at
from gpupools.core.clouds.ack.balancers import AlibabaBalancers
from gpupools.core.rules.findings import invalid
from gpupools.core.specs.parsing import problem
from gpupools.runtime.enforce import refuse
from gpupools.runtime.program import once_per_stack
from gpupools.stack.previous_state import StoredCluster


@once_per_stack
def _answers() -> dict[pulumi.ProviderResource | None, list[str] | Exception]:
    return {}


def nlb_zones(provider: pulumi.ProviderResource | None) -> list[str]:
    """Return the zones of the provider's region that offer NLBs. An empty list says nothing about them.

    None stands for the default provider. Each provider is asked once in a run. If that fails, as when the
    account denies `nlb:DescribeZones`, every call raises the SDK's exception.
    """
    answers = _answers()
    if provider not in answers:
        try:
            zones = alicloud.nlb.get_zones(opts=pulumi.InvokeOptions(provider=provider)).zones
            answers[provider] = [zone.zone_id for zone in zones or ()]
        except Exception as error:  # The SDK raises nothing narrower.
            answers[provider] = error
    if isinstance(answer := answers[provider], Exception):
        raise answer
    return list(answer)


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
        offered = nlb_zones(provider)
    except Exception as error:  # The SDK raises nothing narrower.
        pulumi.log.info(f"gpupools: not checked which zones offer NLBs (nlb:DescribeZones): {error}")
        offered = []
    if not offered:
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
