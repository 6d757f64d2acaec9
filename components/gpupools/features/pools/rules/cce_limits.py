"""Holds the rules about CCE's limits on the nodes of a cluster and on the tags of a node."""

from collections import defaultdict

from gpupools.core.clouds.registry import CCE
from gpupools.core.facts.cluster import Cluster
from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.rule import Found, Likely, Reports, Unchecked, rule


def _pools(facts: Facts) -> list[Pool]:
    """Return the stack's CCE pools, with or without GPUs. A `CceCluster`'s system pool is not among them."""
    return [pool for pool in (*facts.node_pools, *facts.cpu_pools) if pool.platform == CCE.name]


def _fix(cluster: Cluster, nodes: int) -> str:
    """Return advice that names the smallest flavour which holds `nodes` and has as many masters."""
    series = str(cluster.flavour).rpartition(".")[0]
    sizes = CCE.cluster_sizes.items()
    larger = next((name for name, most in sizes if name.startswith(series) and most >= nodes), None)
    if larger is None:
        return "Allow fewer nodes."
    where = " in the cluster's overrides" if cluster.system_nodes else ""
    return f"Allow fewer nodes, or set flavorId: {larger}{where}, which costs more."


def _size_reports(cluster: Cluster, pools: list[Pool]) -> Reports:
    system = int(cluster.system_nodes or 0)
    total = system + sum(pool.max_nodes or 0 for pool in pools)
    most, smallest = CCE.cluster_sizes.get(cluster.flavour or ""), min(CCE.cluster_sizes.values())
    if most is None:
        if total > smallest:
            cause = f"its pools may reach {total} nodes, and the smallest flavour holds {smallest}"
            yield Unchecked(cluster, f"the cluster's size is unknown. But {cause}. Check it in the console.")
        return
    holds = f"a {cluster.flavour} cluster holds {most} nodes. {_fix(cluster, total)}"
    too_large = [pool for pool in pools if (pool.max_nodes or 0) > most]
    for pool in too_large:
        yield Found(pool, f"{pool.field_for('maxNodes')} is {pool.max_nodes}, and {holds}", "maxNodes")
    if system > most:
        yield Found(cluster, f"systemPool.nodes is {system}, and {holds}", "systemPool")
    elif total > most and not too_large:
        yield Likely(
            cluster, f"the pools cannot all fill: with the CPU nodes they add up to {total}, and {holds}"
        )
    for pool in (pool for pool in pools if pool.max_nodes is None):
        yield Unchecked(pool, "the maximum size is unknown until the update.", "maxNodes")


@rule(
    "too-many-nodes",
    severity="error",
    why="A CCE pool may outgrow its cluster's flavour. It is a warning if only the sum of the pools does",
    fix="Lower `maxNodes`, or set a larger `flavorId` in the cluster's `overrides`",
)
def too_many_nodes(facts: Facts) -> Reports:
    pools: dict[str, list[Pool]] = defaultdict(list)
    pools |= {key: [] for key, cluster in facts.clusters.items() if cluster.flavour}
    for pool in _pools(facts):
        pools[pool.cluster or ""].append(pool)
    for key, members in pools.items():
        yield from _size_reports(facts.clusters.get(key) or Cluster(key), members)


@rule(
    "too-many-tags",
    severity="error",
    why="A CCE node takes at most 8 tags, and a pool's nodes get the cluster's tags too",
    fix="Remove some, or put those that are only for the cluster in its `overrides`",
)
def too_many_tags(facts: Facts) -> Reports:
    most = CCE.most_node_tags
    for pool in (pool for pool in _pools(facts) if pool.tag_count > most):
        whose = " with the cluster's" if pool.ours else ""
        yield Found(
            pool, f"has {pool.tag_count} tags{whose}, and a CCE node takes {most}. Remove some.", "tags"
        )
    for cluster in facts.clusters.values():
        if (tags := int(cluster.system_tag_count or 0)) > most:
            cause = f"the system pool gets these {tags} tags, and a CCE node takes {most}"
            yield Found(
                cluster, f"{cause}. Move some to overrides.tags, which only the cluster gets.", "tags"
            )
