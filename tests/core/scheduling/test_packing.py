"""Workloads judged together. Each case has the nearest stack that packs."""

import pytest

from gpupools.core.base.properties import UNKNOWN
from gpupools.core.kube.well_known import GPU, HOSTNAME, ZONE
from gpupools.stack.rules import RULES
from support import ZONES, config, deployment, job, pool
from support.stacks import REQUIRED, facts_of, hpa, peer_rule, raw, raw_deployment, said, spread, template

NAMES = ["unschedulable", "exceeds-capacity", "starved-job", "job-deadlock", "no-room-for-daemonsets"]
ONE, FOUR, EIGHT = ["ecs.gn7i-c8g1.2xlarge"], ["ecs.gn7i-4x.8xlarge"], ["ecs.gn7i-8x.16xlarge"]
THREE_ZONES = {"zones": ["cn-hangzhou-i", *ZONES]}


def judged(pools, workloads, *manifests, cluster=None):
    return said([RULES[name] for name in NAMES], facts_of(config(cluster, pools, workloads), *manifests))


def on(types, nodes, **fields):
    return {"p": pool(types, maxNodes=nodes, **fields)}


# The types, the fewest nodes that are enough, the workloads, and what is said with a node less.
SHORT_OF_A_NODE = {
    "fragments": (
        FOUR,
        3,
        {"a": deployment(gpus=3, replicas=2), "b": deployment(gpus=2)},
        "[exceeds-capacity] b: its pod does not fit beside a. What is left at maxNodes on p is in pieces",
    ),
    "gpus": (
        ONE,
        5,
        {"a": deployment(replicas=3), "b": deployment(replicas=2)},
        "[exceeds-capacity] b: a, b together want 5 GPUs, but at maxNodes there are 4 on p.",
    ),
    "cpu": (
        FOUR,
        2,
        {"a": deployment(cpu=16), "b": deployment(cpu=16)},
        "a, b together want 32 vCPUs, but at maxNodes there are 30.85 on p, after the nodes' own pods.",
    ),
    "memory": (FOUR, 2, {"a": deployment(memory="70Gi"), "b": deployment(memory="70Gi")}, "140Gi of memory"),
    "surge": (
        ONE,
        4,
        {"a": deployment(surge=True), "b": deployment(replicas=2, surge=True)},
        "a rollout needs a spare pod beside a, b, and would stall. That takes 4 GPUs",
    ),
    "a gang beside a server": (
        ONE,
        6,
        {"a": deployment(replicas=2), "b": job(nodes=4)},
        "[starved-job] b: its 4 pods must run together, but there is room for 3 beside a, so it never",
    ),
    "a job beside a server": (
        ONE,
        3,
        {"a": deployment(replicas=2), "b": job()},
        "[starved-job] b: cannot start",
    ),
    "a sweep": (
        ONE,
        4,
        {"a": deployment(), "b": job(parallelism=3)},
        "runs only 2 pods of 3 at a time beside a.",
    ),
    "a job that needs a whole node": (
        FOUR,
        3,
        {"a": deployment(affinity=peer_rule("podAntiAffinity", HOSTNAME, "a"), replicas=2), "b": job(gpus=4)},
        "[starved-job] b: cannot start",
    ),
    "two servers that shun each other": (
        FOUR,
        2,
        {"a": deployment(), "b": deployment(affinity=peer_rule("podAntiAffinity", HOSTNAME, "a"))},
        "meets its required anti-affinity on kubernetes.io/hostname.",
    ),
}


@pytest.mark.parametrize("case", SHORT_OF_A_NODE)
def test_one_node_decides_and_the_advice_names_it(case):
    types, nodes, workloads, text = SHORT_OF_A_NODE[case]
    found = judged(on(types, nodes - 1), workloads)
    assert found and all(f.startswith("warning") and text in f for f in found), found
    assert f"Raise maxNodes of p to {nodes}, or " in found[0]
    assert judged(on(types, nodes), workloads) == []


def test_jobs_wait_their_turn():
    assert judged(on(ONE, 2), {name: job(parallelism=2) for name in "abc"}) == []


def test_pools_that_overlap():
    pools = {name: pool(ONE, maxNodes=1) for name in "pqr"}
    workloads = {"a": deployment(pool=["p", "q"], replicas=2), "b": deployment(pool=["q", "r"], replicas=2)}
    [found] = judged(pools, workloads)
    assert "b: only 1 of its 2 pods fit beside a." in found
    assert judged({**pools, "q": pool(ONE, maxNodes=2)}, workloads) == []


def test_a_server_that_can_go_elsewhere_starves_no_job():
    pools = {name: pool(ONE, maxNodes=2) for name in "pq"}
    assert judged(pools, {"a": deployment(replicas=2), "b": job(pool="p", nodes=2), "c": job(pool="q")}) == []


def test_shares_are_packed_card_by_card():
    def shares(gib):
        return judged(on(FOUR, 1, gpuSharing=True), {name: deployment(gpuMemoryGib=gib) for name in "abcde"})

    [found] = shares(12)
    assert "on one card" in found
    assert shares(11) == []


class TestTightFit:
    def judged(self, pools, workloads):
        assert judged(pools, workloads) == []
        return said([RULES["tight-fit"]], facts_of(config(None, pools, workloads)))

    @pytest.mark.parametrize("large", [deployment(gpus=4), job(gpus=4)])
    def test_small_pods_may_spread_over_the_node_that_a_large_one_needs(self, large):
        workloads = {"a": deployment(replicas=2), "b": large}
        [found] = self.judged(on(FOUR, 2), workloads)
        assert found.startswith("warning [tight-fit] b: fits on p beside a only if the pods land well")
        assert "Raise maxNodes of p to 3" in found
        assert self.judged(on(FOUR, 3), workloads) == []

    def test_a_groups_first_pod_may_land_in_a_zone_that_cannot_hold_the_rest(self):
        def with_nodes(j, k):
            pools = {"j": pool(ONE, maxNodes=j, zones=ZONES[:1]), "k": pool(ONE, maxNodes=k, zones=ZONES[1:])}
            return self.judged(
                pools, {"w": deployment(replicas=3, affinity=peer_rule("podAffinity", ZONE, "w"))}
            )

        assert with_nodes(2, 3) and with_nodes(3, 2) and not with_nodes(3, 3)

    def test_a_node_to_spare_is_enough(self):
        assert self.judged(on(FOUR, 3), {"a": deployment(replicas=4), "b": deployment(gpus=4)}) == []

    def test_a_pod_that_could_go_elsewhere_may_take_anothers_only_pool(self):
        pools = {name: pool(ONE, maxNodes=1) for name in "pq"}
        assert (
            "b: fits on q beside a" in self.judged(pools, {"a": deployment(), "b": deployment(pool="q")})[0]
        )

    @pytest.mark.parametrize(
        ("types", "workloads"),
        [
            (FOUR, {"a": deployment(replicas=5), "b": deployment(replicas=3)}),
            (ONE, {"a": deployment(memory="4Gi"), "b": deployment(memory="20Gi")}),
            (FOUR, {"a": job(parallelism=2), "b": job(gpus=4)}),
        ],
    )
    def test_a_full_pool_on_which_the_order_does_not_matter(self, types, workloads):
        assert self.judged(on(types, 2), workloads) == []


class TestDeadlock:
    GANGS = {"a": job(nodes=4), "b": job(nodes=4)}  # noqa: RUF012

    def test_two_gangs_that_can_each_take_half(self):
        [found] = judged(on(ONE, 6), self.GANGS)
        assert found.startswith(
            "warning [job-deadlock] b: a (4 pods), b (4 pods) do not all fit on p at once."
        )
        assert "gpus under gpupools:namespaces. Or" in found

    def test_with_a_seventh_node_one_of_them_always_starts(self):
        assert judged(on(ONE, 7), self.GANGS) == []

    def test_a_server_takes_the_seventh(self):
        assert "[job-deadlock]" in judged(on(ONE, 7), {**self.GANGS, "c": deployment()})[0]

    def test_a_third_gang_takes_it(self):
        assert "c (2 pods)" in judged(on(ONE, 7), {**self.GANGS, "c": job(nodes=2)})[0]

    def test_gangs_on_pools_of_their_own(self):
        pools = {name: pool(ONE) for name in "pq"}
        assert judged(pools, {"a": job(nodes=4, pool="p"), "b": job(nodes=4, pool="q")}) == []

    def test_gangs_that_share_nodes(self):
        assert judged(on(FOUR, 4), {name: job(nodes=4, gpus=2) for name in "ab"}) == []

    def test_a_namespace_with_gpus_queues_its_jobs(self):
        def in_namespace(**team):
            gangs = {name: job(nodes=4, namespace="team") for name in "ab"}
            values = config(None, on(ONE, 6), gangs, namespaces={"team": team})
            return said([RULES["job-deadlock"]], facts_of(values))

        assert in_namespace() and not in_namespace(gpus={"p": 6})

    @pytest.mark.parametrize(
        "overrides",
        [
            {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}},
            {"spec": {"template": {"spec": {"schedulerName": "volcano"}}}},
        ],
    )
    def test_queued_gangs_start_whole(self, overrides):
        assert judged(on(ONE, 6), {name: job(nodes=4, overrides=overrides) for name in "ab"}) == []


class TestRulesAboutOtherPods:
    def one_per_zone(self, replicas, cluster=None, surge=False, **more):
        apart = peer_rule("podAntiAffinity", ZONE, "w", **more)
        overrides = {"spec": {"template": {"spec": {"affinity": apart}}}}
        workloads = {"w": deployment(replicas=replicas, surge=surge, overrides=overrides)}
        return judged(on(ONE, 6), workloads, cluster=cluster)

    def test_one_per_zone(self):
        [found] = self.one_per_zone(3)
        assert "only 2 of its 3 pods fit." in found and "More nodes alone do not help: add a zone" in found
        assert self.one_per_zone(2) == self.one_per_zone(3, THREE_ZONES) == []

    def test_a_spare_pod_needs_a_zone_too_unless_revisions_are_told_apart(self):
        assert "would stall" in self.one_per_zone(2, surge=True)[0]
        assert self.one_per_zone(2, surge=True, matchLabelKeys=["pod-template-hash"]) == []

    def test_anti_affinity_stops_at_the_namespace(self):
        def beside(**more):
            apart = {
                "spec": {
                    "template": {"spec": {"affinity": peer_rule("podAntiAffinity", HOSTNAME, "a", **more)}}
                }
            }
            return judged(on(FOUR, 1), {"a": deployment(), "b": deployment(namespace="b", overrides=apart)})

        assert beside() == []
        assert beside(namespaces=["default"]) and beside(namespaceSelector={"matchLabels": {"a": "b"}})

    def test_spread_is_held_back_by_the_smallest_zone(self):
        def over_zones(replicas, **more):
            pools = {"j": pool(ONE, maxNodes=9, zones=ZONES[:1]), "k": pool(ONE, maxNodes=1, zones=ZONES[1:])}
            return judged(pools, {"w": deployment(replicas=replicas, overrides=spread(ZONE, "w", **more))})

        assert (
            over_zones(3)
            == over_zones(4, maxSkew=2)
            == over_zones(9, whenUnsatisfiable="ScheduleAnyway")
            == []
        )
        assert (
            "only 3 of its 4 pods fit." in over_zones(4)[0] and "Raise maxNodes of k to 2" in over_zones(4)[0]
        )
        assert "only 2 of its 3 pods fit." in over_zones(3, minDomains=3)[0]

    def test_spread_counts_a_zone_whose_nodes_the_pod_cannot_use(self):
        def beside(**more):
            pools = {"p": pool(ONE), "other": pool(ONE, zones=["cn-hangzhou-i"], taints=["own:NoSchedule"])}
            pools["p"]["zones"] = ZONES
            pod = template("w", tolerations=[{"key": GPU, "operator": "Exists"}])
            pod["spec"] |= spread(ZONE, "w", **more)["spec"]["template"]["spec"]
            manifest = raw_deployment("w", pod, replicas=3)
            return judged(pools, {"a": deployment(pool="other")}, manifest, cluster=THREE_ZONES)

        assert "only 2 of its 3 pods fit." in beside()[0]
        assert beside(nodeTaintsPolicy="Honor") == []

    def test_a_topology_key_that_no_node_has(self):
        [found] = judged(on(ONE, 2), {"w": deployment(overrides=spread("rack", "w"))})
        assert "needs the label rack" in found
        assert (
            judged(on(ONE, 2, labels={"rack": "a"}), {"w": deployment(overrides=spread("rack", "w"))}) == []
        )
        apart = peer_rule("podAntiAffinity", "rack", "w")
        assert judged(on(ONE, 2), {"w": deployment(replicas=2, affinity=apart)}) == []

    def test_one_node_is_one_domain(self):
        assert judged(on(FOUR, 1), {"w": deployment(replicas=4, overrides=spread(ZONE, "w"))}) == []

    def test_affinity_to_a_declared_server_is_judged(self):
        def near(app, gpus):
            follower = deployment(gpus=gpus, affinity=peer_rule("podAffinity", HOSTNAME, app))
            return judged(on(FOUR, 3), {"b": follower, "a": deployment(gpus=2), "c": deployment(gpus=2)})

        assert near("a", 2) == []
        assert "required affinity on kubernetes.io/hostname" in near("a", 3)[0]
        assert near("elsewhere", 1)[0].startswith("unchecked [unschedulable] b")

    def test_pods_that_must_share_a_zone_find_the_one_that_holds_them(self):
        pools = {"j": pool(ONE, maxNodes=2, zones=ZONES[:1]), "k": pool(ONE, maxNodes=3, zones=ZONES[1:])}
        workloads = {"a": deployment(replicas=3, affinity=peer_rule("podAffinity", ZONE, "a"))}
        assert judged(pools, {**workloads, "b": deployment(replicas=2)}) == []
        assert judged(pools, {**workloads, "b": deployment(pool="k")})

    def test_a_port_of_the_node(self):
        pod = template("w")
        pod["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
        assert "only 1 of its 2 pods fit" in judged(on(FOUR, 1), {}, raw_deployment("w", pod, replicas=2))[0]
        assert judged(on(FOUR, 2), {}, raw_deployment("w", pod, replicas=2)) == []

    def test_a_rule_that_is_unknown_is_unchecked(self):
        pod = template("w", affinity={"podAntiAffinity": {REQUIRED: UNKNOWN}})
        assert judged(on(ONE, 1), {}, raw_deployment("w", pod))[0].startswith(
            "unchecked [exceeds-capacity] w"
        )


class TestAutoscalers:
    def test_an_hpas_maximum_counts(self):
        [found] = judged(on(ONE, 4), {"w": deployment()}, hpa("w", 1, 5))
        assert (
            "wants up to 5 pods" in found
            and "spec.maxReplicas of the HorizontalPodAutoscaler scaler" in found
        )
        assert judged(on(ONE, 4), {"w": deployment()}, hpa("w", 1, 4)) == []
        assert judged(on(ONE, 4), {"w": deployment()}, hpa("another", 1, 5)) == []

    def test_keda_scales_to_a_hundred_unless_told(self):
        def scaled(**spec):
            scaler = raw("keda.sh/v1alpha1", "ScaledObject", "s", {"scaleTargetRef": {"name": "w"}, **spec})
            return judged(on(ONE, 4), {"w": deployment(), "j": job()}, scaler)

        assert "wants up to 100 pods" in scaled()[0]
        assert "beside w at full scale" in scaled(maxReplicaCount=4)[0]
        assert scaled(maxReplicaCount=3) == []

    def test_a_rollout_at_the_maximum(self):
        assert "would stall" in judged(on(ONE, 4), {"w": deployment(surge=True)}, hpa("w", 1, 4))[0]
        by_default = raw_deployment("w", strategy={})
        assert "would stall" in judged(on(ONE, 3), {}, by_default, hpa("w", 1, 3))[0]
        assert judged(on(ONE, 4), {}, by_default, hpa("w", 1, 4)) == []

    def test_a_target_that_is_unknown(self):
        [found] = judged(on(ONE, 4), {"w": deployment()}, hpa(UNKNOWN, 1, 9))
        assert found.startswith("unchecked [exceeds-capacity] scaler")


class TestDaemonSets:
    def test_acks_own(self):
        [found] = judged(on(ONE, 2), {"w": deployment(cpu="7900m")})
        assert "[no-room-for-daemonsets] w" in found and "Set cpu to at most 6.91" in found
        assert judged(on(ONE, 2), {"w": deployment(cpu="6910m")}) == []

    def test_a_declared_one_counts_where_it_runs(self):
        def beside(**spec):
            daemon = raw("apps/v1", "DaemonSet", "logs", {"template": template("logs", {"cpu": "2"}, **spec)})
            return judged(on(ONE, 2), {"w": deployment(cpu=5)}, daemon)

        assert "DaemonSets (logs, ACK's own, by estimate) leave 4.91" in beside()[0]
        assert beside(tolerations=[]) == beside(nodeSelector={"other": "nodes"}) == []

    def test_they_can_cost_a_gang_nothing_but_a_server_its_second_pod(self):
        [found] = judged(on(FOUR, 1), {"w": job(cpu="15500m", parallelism=2)})
        assert "[exceeds-capacity] w: runs only 1 pod of 2 at a time. That takes 31 vCPUs" in found


class TestRawResources:
    def pytorch(self, workers, gpus="1"):
        def role(replicas):
            return {"replicas": replicas, "template": template("t", {GPU: gpus})}

        roles = {"Master": role(1), "Worker": role(workers)}
        return raw("kubeflow.org/v1", "PyTorchJob", "t", {"pytorchReplicaSpecs": roles})

    def test_the_templates_of_a_gang_add_up(self):
        assert judged(on(ONE, 4), {}, self.pytorch(3)) == []
        [found] = judged(on(ONE, 4), {}, self.pytorch(4))
        assert found.startswith("error [unschedulable] t: its 5 pods (1 Master, 4 Worker) must run together")
        assert "spec.pytorchReplicaSpecs.Worker.replicas" in found
        assert judged(on(FOUR, 3), {}, self.pytorch(3, "3"))[0].startswith("error")

    def test_a_gang_of_two_templates_beside_a_server_and_a_gang(self):
        assert "its 4 pods must run together" in judged(on(ONE, 4), {"s": deployment()}, self.pytorch(3))[0]
        [found] = judged(on(ONE, 6), {"j": job(nodes=4)}, self.pytorch(3))
        assert "[job-deadlock]" in found and "label each kueue.x-k8s.io/queue-name" in found

    def test_advice_names_their_own_fields(self):
        assert "or lower spec.replicas." in judged(on(ONE, 1), {}, raw_deployment("w", replicas=2))[0]
        too_big = raw_deployment("w", template("w", {GPU: "2"}))
        assert "set nvidia.com/gpu to at most 1" in judged(on(ONE, 1), {}, too_big)[0]

    def test_a_resource_that_a_plugin_may_add_is_no_error(self):
        [found] = judged(on(ONE, 1), {}, raw_deployment("w", template("w", {GPU: "1", "rdma/hca": "1"})))
        assert found.startswith("unchecked") and "rdma/hca" in found

    def test_an_attached_cluster_may_have_more_room(self):
        servers = [raw_deployment(name) for name in "ab"]
        switches = {zone: f"vsw-{zone[-1]}" for zone in ZONES}
        attached = {"existingId": "c1", "network": {"vpcId": "vpc-1", "vswitchIds": switches}}
        [found] = judged(on(ONE, 1), {}, *servers, cluster=attached)
        assert found.startswith("unchecked") and "other pools" in found

    def test_placeholders_are_nobodys_rival(self):
        spare = raw_deployment("s", template("s", priorityClassName="gpupools-p-spare"), replicas=2)
        assert judged(on(ONE, 2), {"w": deployment(replicas=2)}, spare) == []


def test_a_cordoned_pool_takes_only_pods_that_tolerate_it():
    pools = on(ONE, 2, overrides={"unschedulable": True})
    assert "join cordoned" in judged(pools, {"w": job()})[0]
    assert judged(pools, {}, raw_deployment("w")) == []


def test_a_pod_with_no_gpu_is_packed_on_a_cpu_pool():
    pools = {"cpu": pool(["ecs.g7.xlarge"], cpuOnly=True, maxNodes=1), **on(ONE, 1)}
    assert judged(pools, {"a": deployment(gpus=0, cpu=2)}) == []
    assert "together want 4 vCPUs" in judged(pools, {name: deployment(gpus=0, cpu=2) for name in "ab"})[0]


@pytest.mark.parametrize(
    "elsewhere",
    [
        {"namespaces": ["staging"]},
        {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "staging"}}},
    ],
)
@pytest.mark.parametrize("kind", ["Deployment", "Job"])
def test_anti_affinity_to_another_namespace_does_not_keep_a_workloads_own_pods_apart(kind, elsewhere):
    def findings_with(**scope):
        pod = template("chat", affinity=peer_rule("podAntiAffinity", HOSTNAME, "chat", **scope))
        gang = {"completionMode": "Indexed", "parallelism": 4, "completions": 4, "template": pod}
        workload = (
            raw("batch/v1", "Job", "chat", gang) if kind == "Job" else raw_deployment("chat", pod, replicas=4)
        )
        one_node = config(None, {"p": pool(["ecs.gn7i-4x.8xlarge"], maxNodes=1)})
        return said([RULES["unschedulable"], RULES["exceeds-capacity"]], facts_of(one_node, workload))

    assert findings_with(**elsewhere) == []
    for here in ({}, {"namespaces": ["staging", "default"]}, {"namespaceSelector": {}}):
        [finding] = findings_with(**here)
        assert "there is room for 1 pod on p" in finding


def test_a_rollouts_spare_pod_is_judged_by_any_percentage_at_the_autoscalers_maximum():
    strategy = {"rollingUpdate": {"maxUnavailable": "10%"}}
    values = config(None, {"p": pool(maxNodes=5)})
    facts = facts_of(values, raw_deployment("chat", strategy=strategy), hpa("chat", 1, 5))
    [finding] = said([RULES["exceeds-capacity"]], facts)
    assert "a rollout needs a spare pod" in finding
