"""A CCE cluster holds as many nodes as its flavour says, and a node takes eight tags."""

import pytest

from gpupools import CceCluster, GpuEnvironment, GpuNodePool
from gpupools.runtime.huaweicloud.sdk import huaweicloud
from gpupools.sandbox import SandboxError
from support import CCE, PI2, config, findings, message, one, pool, update, verdicts
from support.account import account_in

MEDIUM = {"overrides": {"flavorId": "cce.s2.medium"}}
TOO_LARGE, CANNOT_FILL = ("too-many-nodes", "error", "p0"), ("too-many-nodes", "warning", "cluster")


def tags(amount, prefix="t"):
    return {f"{prefix}{index}": "1" for index in range(amount)}


def sized(cluster, *maxima, **fields):
    pools = {f"p{index}": pool(PI2, maxNodes=most, **fields) for index, most in enumerate(maxima)}
    return config({**CCE, **cluster}, pools)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (sized({}, 48), []),
        (sized({}, 49), [CANNOT_FILL]),
        (sized({}, 24, 25), [CANNOT_FILL]),
        (sized({"systemPool": {"nodes": 3}}, 48), [CANNOT_FILL]),
        (sized({}, 80), [TOO_LARGE]),
        (sized({}, 4, overrides={"maxNodeCount": 51}), [TOO_LARGE]),
        (sized({"systemPool": {"nodes": 51}}), [("too-many-nodes", "error", "cluster")]),
        (sized(MEDIUM, 80), []),
        (sized(MEDIUM, 201), [TOO_LARGE]),
        (sized({"existingId": "c1"}, 40), []),
        (sized({"existingId": "c1"}, 80), [("too-many-nodes", "unchecked", "cluster")]),
        (sized({"overrides": {"flavorId": "cce.s9.new"}}, 80), [("too-many-nodes", "unchecked", "cluster")]),
        (sized({"tags": tags(4)}, 4, tags=tags(4, "own")), []),
        (sized({"tags": tags(5)}, 4, tags=tags(4, "own")), [("too-many-tags", "error", "p0")]),
        (sized({}, 4, overrides={"tags": tags(9)}), [("too-many-tags", "error", "p0")]),
        (sized({"tags": tags(9)}), [("too-many-tags", "error", "cluster")]),
        (sized({"overrides": {"tags": tags(9)}}, 4), []),
        (config(pools={"p": pool(maxNodes=80, tags=tags(9))}), []),
    ],
)
def test_the_limits_are_judged_before_anything_is_made(values, expected):
    found = [finding for finding in findings(values) if finding.rule.startswith("too-many-")]
    assert verdicts(found) == set(expected)


def test_the_message_names_the_flavour_that_is_large_enough():
    assert "flavorId: cce.s2.medium" in message(sized({}, 80), "too-many-nodes")
    assert "flavorId: cce.s2.large" in message(sized({}, 199), "too-many-nodes")
    assert "cce.s1.medium" in message(
        sized({"overrides": {"flavorId": "cce.s1.small"}}, 80), "too-many-nodes"
    )


def raw_pool(name, cluster_id, flavour, **fields):
    disk = {"size": 50, "volumetype": "SSD"}
    huaweicloud.cce.NodePool(name, cluster_id=cluster_id, flavor_id=flavour, root_volume=disk, **fields)


def limits_in(program):
    run = update(program, {"huaweicloud:region": "cn-north-4"})
    return verdicts(finding for finding in run.findings if finding.rule.startswith("too-many-"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flavour", "gpu_nodes", "cpu_nodes", "expected"),
    [
        ("cce.s1.small", 60, 2, [TOO_LARGE]),
        ("cce.s1.small", 40, 11, [CANNOT_FILL]),
        ("cce.s1.small", 4, 51, [("too-many-nodes", "error", "cpu")]),
        ("cce.s1.medium", 60, 11, []),
    ],
)
def test_a_raw_cluster_is_judged_with_its_cpu_pools(flavour, gpu_nodes, cpu_nodes, expected):
    def program():
        network = {"vpc_id": "v", "subnet_id": "s", "container_network_type": "vpc-router"}
        cluster = huaweicloud.cce.Cluster("raw", flavor_id=flavour, **network)
        raw_pool("p0", cluster.id, PI2[0], initial_node_count=0, scall_enable=True, max_node_count=gpu_nodes)
        raw_pool("cpu", cluster.id, "c7.xlarge.4", initial_node_count=cpu_nodes)

    assert limits_in(program) == set(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"initial_node_count": 8}, []),
        ({"initial_node_count": 9}, [CANNOT_FILL]),
        ({"initial_node_count": 1, "tags": tags(9)}, [("too-many-tags", "error", "cpu")]),
    ],
)
def test_a_raw_pool_counts_beside_the_system_pool(fields, expected):
    def program():
        cluster = CceCluster("ml", CCE)
        GpuNodePool("p0", {**pool(PI2, maxNodes=40), "cluster": cluster})
        raw_pool("cpu", cluster.cluster_id, "c7.xlarge.4", **fields)

    assert limits_in(program) == set(expected)


@pytest.mark.slow
def test_the_clusters_flavour_does_not_follow_its_pools():
    assert (
        one(update(GpuEnvironment.from_config, sized({}, 40, 40)), "Cluster").props["flavorId"]
        == "cce.s2.small"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "said"), [({"maxNodeCount": 80}, "50 nodes"), ({"tags": tags(9)}, "8 tags")]
)
def test_the_stand_in_refuses_the_same(tmp_path, edit, said):
    with account_in(tmp_path) as account:
        account.up(sized({}, 4))
        [(key, inputs, _)] = [entry for urn, entry in account.stack.items() if urn.endswith("::gpu-p0")]
        with pytest.raises(SandboxError, match=said):
            account.provider.update(key, {**inputs, **edit})
