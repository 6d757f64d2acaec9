"""The opt-in check that needs the cloud."""

from collections.abc import Iterable, Iterator
from functools import cache

import pulumi

from gpupools.core.facts.pool import Pool
from gpupools.core.rules.findings import Finding
from gpupools.features.pools.rules.availability import unavailable_types
from gpupools.runtime.cluster import GpuCluster


def availability_findings(
    cluster_type: type[GpuCluster], pools: Iterable[Pool], provider: pulumi.ProviderResource | None
) -> Iterator[Finding]:
    @cache
    def is_on_sale(instance_type: str, zones: tuple[str, ...]) -> bool | None:
        return cluster_type.is_on_sale(instance_type, zones, pulumi.InvokeOptions(provider=provider))

    return unavailable_types(pools, is_on_sale)
