"""Builds seeded random pools and pods, to compare one way of matching them with another."""

from dataclasses import replace

from gpupools.core.catalog.machines import Catalog
from gpupools.core.clouds.platform import PoolContext
from gpupools.core.clouds.registry import ACK
from gpupools.core.kube.well_known import GPU, INSTANCE_TYPE, SCRATCH, ZONE
from support import A10, T4, V100, ZONES

TYPES = [*A10, *T4, *V100, "ecs.gn7i-4x.8xlarge", "ecs.gn6i-c24g1.12xlarge"]


LABELS = {"team": ["ml", "web", ""], "tier": ["1", "5", "10", "x"]}


SELECTABLE = {
    **LABELS,
    ZONE: ZONES,
    INSTANCE_TYPE: TYPES,
    "aliyun.accelerator/nvidia_name": ["NVIDIA-A10", "Tesla-T4"],
    "aliyun.accelerator/nvidia_count": ["1", "2", "4"],
}


EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]


def some(rng, items, most):
    """Return a random sample of at most so many items."""
    return rng.sample(list(items), rng.randint(0, min(most, len(items))))


def random_pool(rng, name):
    """Return an ACK pool with random types, zones, labels and taints."""
    props = {
        "instanceTypes": rng.sample(TYPES, rng.randint(1, 2)),
        "labels": [{"key": key, "value": rng.choice(LABELS[key])} for key in some(rng, LABELS, 2)],
        "taints": [
            {"key": key, "value": rng.choice(["", "x"]), "effect": rng.choice(EFFECTS)}
            for key in some(rng, "ab", rng.randint(1, 2))
        ],
        "scalingConfig": {"maxSize": 1},
        "systemDiskSize": rng.choice([40, 200]),
    }
    zones = tuple(rng.sample(ZONES, rng.randint(1, 2)))
    pool = ACK.read_pool(props, PoolContext(name, None, "cn-hangzhou", Catalog(), zones))
    # Both sides get nodes of one exact size, where ours may be a range.
    return replace(pool, nodes=tuple(replace(node, ceiling={}) for node in pool.nodes))


def random_expression(rng):
    """Return a random item of a node affinity's `matchExpressions`."""
    key, operator = (
        rng.choice(list(SELECTABLE)),
        rng.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]),
    )
    if operator in ("Gt", "Lt"):
        return {
            "key": rng.choice(["tier", "aliyun.accelerator/nvidia_count"]),
            "operator": operator,
            "values": [rng.choice("0125")],
        }
    return {
        "key": key,
        "operator": operator,
        "values": rng.sample(SELECTABLE[key], 2) if "In" in operator else [],
    }


def random_toleration(rng):
    """Return a random toleration of the taints that `random_pool` uses."""
    match = rng.choice([{"operator": "Exists"}, {"operator": "Equal", "value": "x"}, {"value": ""}, {}])
    key = rng.choice(["a", "b", *[""] * (match.get("operator") == "Exists")])
    return {"key": key, **match, "effect": rng.choice(["", "", *EFFECTS])}


def random_pod(rng, pools):
    """Return a pod spec whose requests are often just what some node has, or one unit more."""
    edge = rng.choice(rng.choice(pools).nodes).allocatable

    def container(name, **fields):
        requests = {
            key: rng.choice(
                [f"{amount}{'m' * (key == 'cpu')}" for amount in (edge[key], edge[key] + 1, edge[key] // 2)]
                + ["1.5" if key == "cpu" else "2Gi"]
            )
            for key in some(rng, ["cpu", "memory", SCRATCH], 2)
        }
        part = rng.choice(["requests", "limits"])
        return {"name": name, "image": "x", "resources": {"limits": {}, part: requests}, **fields}

    main = container("main")
    main["resources"]["limits"][GPU] = rng.choice([*"111111", "2", "4"])
    pod = {
        "containers": [main, *([container("second")] if rng.random() < 0.2 else [])],
        "initContainers": [
            container(name, **rng.choice([{}, {"restartPolicy": "Always"}]))
            for name in "ij"
            if rng.random() < 0.15
        ],
        "nodeSelector": {key: rng.choice(SELECTABLE[key]) for key in SELECTABLE if rng.random() < 0.04},
        "tolerations": [random_toleration(rng) for _ in range(rng.randint(0, 4))],
    }
    if rng.random() < 0.6:
        terms = [
            {"matchExpressions": [random_expression(rng) for _ in range(rng.choice([0, 1, 1, 1, 2]))]}
            for _ in range(rng.randint(1, 3))
        ]
        pod["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        }
    return pod
