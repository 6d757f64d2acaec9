"""Gathers the facts of a stack's own cluster: its platform's, and where its config holds a credential."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import takewhile

from gpupools.core.base.properties import plain
from gpupools.core.clouds.platform import ClusterContext
from gpupools.core.clouds.registry import cluster_platform
from gpupools.core.facts.cluster import Cluster
from gpupools.core.facts.credentials import credentials_in
from gpupools.core.specs.cluster import ClusterSpec
from gpupools.core.specs.parsing import KeyPath
from gpupools.core.specs.pool import PoolSpec


def _free_form_credentials(spec: ClusterSpec, pools: Mapping[str, PoolSpec]) -> list[KeyPath]:
    """Return where the keys that take any field hold a credential. An Output is never one."""
    written = {
        "overrides": spec.overrides,
        "keda": {"values": spec.keda.values},
        "kueue": {"values": spec.kueue.values, "config": spec.kueue.config},
    }
    of_pools = {name: {"overrides": pool.overrides} for name, pool in pools.items() if pool.overrides}
    return list(credentials_in(plain({"cluster": written, "pools": of_pools})))


def cluster_facts(
    context: ClusterContext, pools: Mapping[str, PoolSpec], unencrypted: Iterable[KeyPath]
) -> Cluster:
    """Return the facts of a stack's own cluster. `unencrypted` are places under gpupools:secrets."""
    paths = [*unencrypted, *_free_form_credentials(context.spec, pools)]
    # Only keys, since a note would bring an index back as a float.
    keys = dict.fromkeys(tuple(takewhile(lambda key: isinstance(key, str), path)) for path in paths)
    return replace(
        cluster_platform(context.spec.kind).cluster_facts(context),
        plain_secrets=[[str(key) for key in path] for path in keys],
    )
