"""Finds the problems with `adopt` that show in the config, without looking at the existing resource."""

from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.clouds.nodes import zones_of
from gpupools.core.clouds.platform import ClusterContext
from gpupools.core.specs.cluster import ClusterSpec
from gpupools.core.specs.parsing import Problem, problem
from gpupools.core.specs.pool import POOL_LABEL, PoolSpec


def cluster_problems(spec: ClusterSpec) -> Iterator[Problem]:
    """Yield a problem for each network key that an adopted cluster cannot take, or lacks."""
    if spec.adopt is None:
        return
    if spec.network.ranges:
        yield problem("network.ranges", "an adopted cluster keeps its network. Remove this.")
    if "systemPool" in spec.given() and not spec.network.vswitch_ids:
        yield problem("network.vswitchIds", "is required for a new systemPool. Give the vSwitches by zone.")


def pool_problems(spec: PoolSpec, context: ClusterContext) -> Iterator[Problem]:
    """Yield the problems of an adopted pool, and of a new pool in an adopted cluster."""
    if spec.adopt is None:
        zones = zones_of(spec, context)
        if context.spec.adopt and not (zones and context.spec.network.vswitch_ids.keys() >= set(zones)):
            where = f" for {listing(zones)}" if zones else ""
            fix = f"Add the cluster's network.vswitchIds{where}, or adopt a pool that exists."
            yield problem("", f"a new pool in an adopted cluster needs vSwitches. {fix}")
        return
    if spec.rdma:
        yield problem("rdma", "cannot be switched on for nodes that exist. Remove it, or make a new pool.")
    if spec.spare_gpus and not spec.adopt.adds_label:
        yield problem("spareGpus", f"needs the label {POOL_LABEL} on the nodes. Set adopt.label to true.")
