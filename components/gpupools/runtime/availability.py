"""The opt-in check that needs the cloud."""

from collections.abc import Iterable, Iterator
from functools import cache

import pulumi

from gpupools.core.base.messages import listing
from gpupools.core.facts.pool import Pool
from gpupools.core.rules.findings import Finding
from gpupools.core.rules.reported import UNAVAILABLE_TYPE
from gpupools.core.rules.rule import Found, Unchecked
from gpupools.runtime.cluster import GpuCluster


def availability_findings(
    cluster_type: type[GpuCluster], pools: Iterable[Pool], provider: pulumi.ProviderResource | None
) -> Iterator[Finding]:
    @cache
    def is_on_sale(instance_type: str, zones: tuple[str, ...]) -> bool | None:
        return cluster_type.is_on_sale(instance_type, zones, pulumi.InvokeOptions(provider=provider))

    for pool in (pool for pool in pools if not pool.reserved):
        zones = tuple(filter(None, pool.zones))
        for name in (machine.name for machine in pool.machines):
            if is_on_sale(name, zones) is None:
                yield UNAVAILABLE_TYPE.finding(Unchecked(pool, "the cloud gave no answer.", "instanceTypes"))
            elif not is_on_sale(name, zones):
                message = f"{name} is not on sale in {listing(zones)}. Change the type or the zones."
                yield UNAVAILABLE_TYPE.finding(Found(pool, message, "instanceTypes"))
