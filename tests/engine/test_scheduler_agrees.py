"""The fit rule against the real kube-scheduler, on seeded random pools and pods."""

import random
import time
from collections import Counter
from dataclasses import replace

from gpupools.core.catalog.machines import Catalog
from gpupools.core.clouds.platform import PoolContext
from gpupools.core.clouds.registry import ACK
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.well_known import GPU, INSTANCE_TYPE, SCRATCH, ZONE
from gpupools.features.pods.reading import read_pod
from gpupools.features.pods.rules.scheduling import unschedulable
from gpupools.sandbox.control_plane.server import ControlPlane
from gpupools.sandbox.control_plane.snapshot import condition
from gpupools.sandbox.processes import Processes
from gpupools.sandbox.simulation.pools import SimulatedPool, node_object
from support import A10, T4, V100, ZONES

CASES = 500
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
    return rng.sample(list(items), rng.randint(0, min(most, len(items))))


def random_pool(rng, name):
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
    match = rng.choice([{"operator": "Exists"}, {"operator": "Equal", "value": "x"}, {"value": ""}, {}])
    key = rng.choice(["a", "b", *[""] * (match.get("operator") == "Exists")])
    return {"key": key, **match, "effect": rng.choice(["", "", *EFFECTS])}


def random_pod(rng, pools):
    """Requests are often a unit either side of what some node has."""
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


def our_verdict(pod, pools):
    facts = Facts(pools=pools, pods=[read_pod("w", None, "Pod", {"spec": pod})])
    severities = [finding.severity for finding in unschedulable(facts)]
    assert "unchecked" not in severities
    return not severities


def schedulers_verdicts(api):
    for _ in range(1200):
        pods = api.items("/api/v1/pods")
        if all(condition(pod, "PodScheduled") for pod in pods):
            return {pod["metadata"]["name"]: "nodeName" in pod["spec"] for pod in pods}
        time.sleep(0.25)
    raise AssertionError("the scheduler did not finish")


def test_no_disagreement(tmp_path):
    rng, processes, ours, manifests = random.Random(20261225), Processes(), {}, {}
    try:
        api = ControlPlane(tmp_path, processes).api
        for case in (f"case-{number}" for number in range(CASES)):
            pools = [random_pool(rng, name) for name in "pqr"[: rng.choice([1, 2, 3, 3])]]
            pod = random_pod(rng, pools)
            ours[case] = our_verdict(pod, pools)
            # One node of every kind, and a label that keeps the cases apart.
            for index, (pool, kind) in enumerate((p, node) for p in pools for node in p.nodes):
                node = node_object(f"{case}-{index}", SimulatedPool(pool.name, pool), kind)
                node["metadata"]["labels"]["case"] = case
                api.call("POST", "/api/v1/nodes", node)
            pod["nodeSelector"]["case"] = case
            manifests[case] = {"metadata": {"name": case}, "spec": pod}
        for manifest in manifests.values():
            api.call("POST", "/api/v1/namespaces/default/pods", manifest)
        theirs = schedulers_verdicts(api)
    finally:
        processes.close()
    assert [manifests[case] for case in ours if ours[case] != theirs[case]] == []
    shares = Counter(theirs.values())
    print(f"{shares[True]} scheduled, {shares[False]} refused")
    assert min(shares[True], shares[False]) > CASES / 3
