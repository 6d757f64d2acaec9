"""Stack configs that are valid, and as hard to pack as the limits of the config allow.

`gpupools check` must answer each within ten times what it takes on an ordinary stack.
"""

from collections.abc import Callable
from typing import Any

Config = dict[str, Any]

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
MOST_NODES, MOST_PODS = 2000, 100_000  # The limits of `maxNodes`, and of `replicas` and `parallelism`.
INSTANCE_TYPES = ["ecs.gn7i-4x.8xlarge", "ecs.gn7i-8x.16xlarge"]


def stack(pools: int, max_nodes: int, workloads: list[Config], **pool_fields: object) -> Config:
    """Return a stack of equal pools, any of which each workload may use."""
    pool = {"maxNodes": max_nodes, **pool_fields}
    return {
        "alicloud:region": "cn-hangzhou",
        "gpupools:cluster": {"zones": ["cn-hangzhou-j", "cn-hangzhou-k"], "publicApi": True},
        "gpupools:pools": {f"p{n}": {"instanceTypes": [*INSTANCE_TYPES], **pool} for n in range(pools)},
        "gpupools:workloads": {f"w{n}": workload for n, workload in enumerate(workloads)},
    }


def deployment(**fields: object) -> Config:
    """Return a Deployment's config."""
    return {"kind": "deployment", "image": "registry.example.com/app:1", **fields}


def job(**fields: object) -> Config:
    """Return a Job's config."""
    return {"kind": "job", "image": "registry.example.com/app:1", **fields}


def in_team(team: int) -> Config:
    """Return the `overrides` that label a workload's pods with a team."""
    return {"spec": {"template": {"metadata": {"labels": {"team": f"t{team}"}}}}}


def required(kind: str, topology_key: str, team: int) -> Config:
    """Return a workload's `affinity` with one required term, about the pods of a team."""
    term = {"topologyKey": topology_key, "labelSelector": {"matchLabels": {"team": f"t{team}"}}}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def crowd(max_nodes: int, workload: Callable[[int], Config]) -> Config:
    """Return 50 pools and 50 workloads of several sizes, in seven teams."""
    workloads = [{"gpus": 1 + n % 3, "overrides": in_team(n % 7), **workload(n)} for n in range(50)]
    return stack(50, max_nodes, workloads)


def spread_and_anti_affinity(max_nodes: int, spread: str = "nodes", pods_per_node: int = 2) -> Config:
    """Return Deployments that are spread, and that each shun the nodes of the next team."""
    return crowd(
        max_nodes,
        lambda n: deployment(
            replicas=pods_per_node * max_nodes,
            spread=spread,
            affinity=required("podAntiAffinity", HOSTNAME, (n + 1) % 7),
        ),
    )


def affinity(topology_key: str) -> Config:
    """Return Deployments that must each share a node, or a zone, with their own team."""
    return crowd(
        MOST_NODES, lambda n: deployment(replicas=5000, affinity=required("podAffinity", topology_key, n % 7))
    )


def servers_and_jobs(max_nodes: int) -> Config:
    """Return multi-node Jobs beside Deployments that take most of the pools."""
    return crowd(
        max_nodes,
        lambda n: job(nodes=max_nodes, gpus=8) if n % 2 else deployment(replicas=7 * max_nodes, surge=True),
    )


HARD_STACKS: dict[str, Config] = {
    **{f"spread and anti-affinity, maxNodes {n}": spread_and_anti_affinity(n) for n in (20, 200, MOST_NODES)},
    "spread over zones": spread_and_anti_affinity(MOST_NODES, "zones"),
    "spread over zones, few pods": spread_and_anti_affinity(20, "zones", pods_per_node=4),
    "5,000 replicas, one on each of 2,000 nodes": stack(
        1, MOST_NODES, [deployment(replicas=5000, spread="nodes")]
    ),
    "100,000 replicas": stack(50, MOST_NODES, [deployment(replicas=MOST_PODS)]),
    "100,000 replicas, 50 times": crowd(MOST_NODES, lambda _: deployment(replicas=MOST_PODS)),
    "100,000 shares of a GPU": stack(
        1, MOST_NODES, [deployment(replicas=MOST_PODS, gpuMemoryGib=1)], gpuSharing=True
    ),
    "affinity to a node": affinity(HOSTNAME),
    "affinity to a zone": affinity(ZONE),
    "a pool for each Deployment": stack(
        50, MOST_NODES, [deployment(pool=f"p{n}", replicas=MOST_NODES, spread="zones") for n in range(50)]
    ),
    "one full pool": stack(1, MOST_NODES, [deployment(replicas=MOST_NODES, gpus=gpus) for gpus in (1, 2, 5)]),
    "enough GPUs, in the wrong pieces": stack(50, 200, [deployment(replicas=220, gpus=5) for _ in range(50)]),
    "parallel Jobs": crowd(MOST_NODES, lambda _: job(parallelism=MOST_PODS)),
    "multi-node Jobs": crowd(MOST_NODES, lambda _: job(nodes=MOST_NODES, gpus=8)),
    **{f"servers and Jobs, maxNodes {n}": servers_and_jobs(n) for n in (20, MOST_NODES)},
}
