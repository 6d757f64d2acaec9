"""Tests the placement and the manifests of workloads, on every platform."""

import pytest

from support import (
    A10,
    CCE,
    PI2,
    T4,
    V100,
    config,
    deployment,
    environment,
    findings,
    job,
    manifest,
    message,
    pod_spec,
    pool,
    reservation,
    verdicts,
)

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
MODEL = "aliyun.accelerator/nvidia_name"
SERIES, HPN_ZONE = "alibabacloud.com/gpu-model-series", "alibabacloud.com/hpn-zone"
POOLS = {"v100": pool(V100[1:]), "t4": pool(T4, taints=["scaler=gpu:NoSchedule"]), "a10": pool()}
RESERVED = {
    "tf": reservation(),
    "tef": reservation("GU8TEF"),
    "far": reservation("GU8TF", hpnZone="C1", maxNodes=2),
}


def placed(workload, pools=POOLS, cluster=None):
    return pod_spec(config(cluster, pools, {"w": workload}), "w")


def on_acs(workload, pools=RESERVED):
    return placed(workload, pools, {"kind": "acs"})


def terms(pod):
    return [
        [(e["key"], e["operator"], *e.get("values", ())) for e in term["matchExpressions"]]
        for term in pod["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    ]


@pytest.mark.parametrize(
    ("fields", "pools"),
    [
        ({}, ["a10", "t4", "v100"]),
        ({"pool": "t4"}, ["t4"]),
        ({"pool": ["v100", "a10"]}, ["a10", "v100"]),
        ({"gpuModels": ["Tesla-V100-SXM2-32GB"]}, ["v100"]),
        ({"avoidGpuModels": ["V100"]}, ["a10", "t4"]),
        ({"pool": ["t4", "v100"], "avoidGpuModels": "t4"}, ["v100"]),
    ],
)
def test_pods_select_on_the_pools_own_label(fields, pools):
    assert terms(placed(job(**fields))) == [[("gpupools/pool", "In", *pools)]]


def test_tolerations_come_from_the_pools_that_the_pod_may_use():
    assert placed(job(pool="t4"))["tolerations"] == [
        {"key": "scaler", "operator": "Equal", "value": "gpu", "effect": "NoSchedule"}
    ]


def test_a_preference_narrows_nothing():
    pod = placed(job(preferGpuModels=["T4"]))
    assert terms(pod) == [[("gpupools/pool", "In", "a10", "t4", "v100")]]
    assert pod["affinity"]["nodeAffinity"][PREFERRED][0]["preference"]["matchExpressions"][0]["values"] == [
        "t4"
    ]


def test_the_model_label_is_added_only_where_a_pool_mixes_models():
    assert terms(placed(job(gpuModels=["T4"]), {"t4": pool(T4), "mixed": pool(A10 + T4)})) == [
        [("gpupools/pool", "In", "t4")],
        [("gpupools/pool", "In", "mixed"), (MODEL, "In", "Tesla-T4")],
    ]


def test_the_model_label_stands_alone_where_the_nodes_are_not_ours():
    pod = placed(job(gpuModels=["V100"]), {}, {"existingId": "c1"})
    assert terms(pod) == [[(MODEL, "In", "Tesla-V100-SXM2-16GB", "Tesla-V100-SXM2-32GB")]]


def test_raw_placement_is_merged_with_the_derived_one_and_manual_uses_it_alone():
    zones = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]} for zone in "ab"]
    raw = {
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": zones}}},
        "tolerations": [{"operator": "Exists"}],
    }
    merged, manual = placed(job(pool="t4", **raw)), placed(job(placement="manual", **raw))
    assert terms(merged) == [[("gpupools/pool", "In", "t4"), ("zone", "In", zone)] for zone in "ab"]
    assert len(merged["tolerations"]) == 2
    assert {key: manual[key] for key in raw} == raw


def test_samples_take_the_region_and_can_be_overridden():
    [container] = placed({"sample": "pytorch-examples", "env": {"EPOCHS": 3}, "working_dir": "/w"})[
        "containers"
    ]
    assert (
        container["image"]
        == "registry-cn-hangzhou-vpc.ack.aliyuncs.com/acs/pytorch-examples:2.6.0-cuda12.2-1"
    )
    assert container["workingDir"] == "/w"
    assert [entry["name"] for entry in container["env"]] == [
        "EPOCHS",
        "NVIDIA_DISABLE_REQUIRE",
        "PYTHONUNBUFFERED",
    ]


def test_a_default_job_is_shielded_and_never_awaited():
    obj = manifest(config(workloads={"w": job()}), "w")
    metadata = obj["spec"]["template"]["metadata"]
    assert obj["metadata"]["annotations"]["pulumi.com/skipAwait"] == "true"
    assert metadata["labels"] == {"app": "w", "goatscaler.io/safe-to-evict": "false"}
    assert metadata["annotations"]["goatscaler.io/safe-to-evict"] == "false"
    assert metadata["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
    assert obj["spec"]["podFailurePolicy"]["rules"][0]["onPodConditions"][0]["type"] == "DisruptionTarget"
    assert "ttlSecondsAfterFinished" not in obj["spec"]


def test_only_its_authors_own_edits_give_a_job_a_new_revision():
    def authored(workload, pools=POOLS):
        return environment(config(None, pools, {"w": workload})).workloads[0].manifests.authored()

    assert (
        authored(job())
        == authored(job(gpus=1, wait=True), {**POOLS, "more": pool()})
        != authored(job(runId=1))
    )
    assert authored(job(pool=["t4", "a10"])) == authored(job(pool=["A10", "t4"])) != authored(job(pool="t4"))
    assert authored(job(env={"A": 1})) == authored(job(env={"A": "1"})) != authored(job(env={"A": 2}))


def test_a_multi_node_job_has_what_torchrun_reads():
    values = config(workloads={"w": job(nodes=2)})
    spec, pod = manifest(values, "w")["spec"], pod_spec(values, "w")
    env = {entry["name"]: entry.get("value", entry.get("valueFrom")) for entry in pod["containers"][0]["env"]}
    assert (spec["completionMode"], spec["completions"], spec["parallelism"], pod["subdomain"]) == (
        "Indexed",
        2,
        2,
        "w",
    )
    assert (env["PET_MASTER_ADDR"], env["PET_NNODES"], env["PET_NPROC_PER_NODE"]) == ("w-0.w", "2", "1")
    assert "job-completion-index" in env["PET_NODE_RANK"]["fieldRef"]["fieldPath"]
    assert environment(values).workloads[0].manifests.service()["spec"]["clusterIP"] == "None"


def test_a_model_server_has_time_to_load_and_cannot_deadlock():
    values = config(workloads={"vllm": deployment(port=8000, healthPath="/health", startupTimeout="15m")})
    spec, pod = manifest(values, "vllm")["spec"], pod_spec(values, "vllm")
    probe = pod["containers"][0]["startupProbe"]
    assert probe["failureThreshold"] * probe["periodSeconds"] == 900 < spec["progressDeadlineSeconds"]
    assert spec["strategy"]["rollingUpdate"] == {"maxSurge": 0, "maxUnavailable": 1}
    assert pod["enableServiceLinks"] is False
    assert pod["volumes"] == [{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "2Gi"}}]
    assert "replicas" not in spec
    assert (
        "replicas"
        not in manifest(config(workloads={"w": {"sample": "ac-test", "replicas": None}}), "w")["spec"]
    )


def test_what_real_workloads_need():
    pod = placed(
        job(
            env={"A": "$(Z)/a", "Z": True, "K": {"secretKeyRef": {"name": "s", "key": "k"}}},
            args=["--x", 1, "a; rm -rf {region} `x`"],
            volumes={"claim": "data", "mountPath": "/data", "readOnly": True},
            scratch="50Gi",
            cpu=0.5,
            imagePullSecrets="registry",
            serviceAccount="trainer",
        )
    )
    [container] = pod["containers"]
    assert [entry["name"] for entry in container["env"]] == ["K", "Z", "A"]
    assert container["args"] == ["--x", "1", "a; rm -rf {region} `x`"]
    assert container["resources"]["requests"] == {
        "cpu": "500m",
        "ephemeral-storage": "50Gi",
        "nvidia.com/gpu": "1",
    }
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == ["/dev/shm", "/scratch", "/data"]
    assert pod["volumes"][2]["persistentVolumeClaim"] == {"claimName": "data"}
    assert (pod["imagePullSecrets"], pod["serviceAccountName"]) == ([{"name": "registry"}], "trainer")


@pytest.mark.parametrize(
    ("cluster", "pools"),
    [({}, pool()), ({"kind": "ack-auto"}, pool()), ({"kind": "acs"}, reservation()), (CCE, pool(PI2))],
)
def test_a_workload_moves_between_systems_unchanged(cluster, pools):
    workloads = {"a": job(pool="p", memory="8Gi"), "b": deployment(port=80, replicas=2)}
    assert findings(config(cluster, {"p": pools}, workloads)) == []


class TestAcs:
    def test_class_labels_stay_out_of_the_selector_and_limits_equal_requests(self):
        spec = manifest(config({"kind": "acs"}, RESERVED, {"w": deployment(cpu=2)}), "w")["spec"]
        resources = spec["template"]["spec"]["containers"][0]["resources"]
        assert spec["selector"] == {"matchLabels": {"app": "w"}}
        assert spec["template"]["metadata"]["labels"] == {
            "app": "w",
            "alibabacloud.com/compute-class": "gpu-hpn",
            "alibabacloud.com/compute-qos": "default",
        }
        assert (
            resources["limits"]
            == resources["requests"]
            == {"cpu": "2", "memory": "16Gi", "nvidia.com/gpu": "1"}
        )

    def test_one_value_is_a_selector_and_several_are_affinity(self):
        pod = on_acs(job(gpuModels="gu8tf", hpnZone=["B1", "C1"], preferHpnZone="C1"))
        assert pod["nodeSelector"] == {SERIES: "GU8TF"}
        assert terms(pod) == [[(HPN_ZONE, "In", "B1", "C1")]]
        assert pod["affinity"]["nodeAffinity"][PREFERRED][0]["preference"]["matchExpressions"][0][
            "values"
        ] == ["C1"]

    def test_named_reservations_are_selected_exactly(self):
        assert on_acs(job(pool="far"))["nodeSelector"] == {SERIES: "GU8TF", HPN_ZONE: "C1"}
        assert [term[:2] for term in terms(on_acs(job(pool=["far", "tef"])))] == [
            [(SERIES, "In", "GU8TF"), (HPN_ZONE, "In", "C1")],
            [(SERIES, "In", "GU8TEF"), (HPN_ZONE, "In", "B1")],
        ]

    def test_a_multi_node_job_stays_in_a_zone_that_holds_it(self):
        pod = on_acs(job(nodes=2, gpuModels="GU8TF"))
        assert pod["nodeSelector"][HPN_ZONE] == "C1"
        assert pod["affinity"]["podAffinity"][REQUIRED][0]["topologyKey"] == HPN_ZONE
        split = {"a": reservation(), "b": reservation(hpnZone="C1")}
        assert f"share one {HPN_ZONE}" in message(
            config({"kind": "acs"}, split, {"w": job(nodes=2)}), "unschedulable"
        )

    def test_a_series_that_no_reservation_has(self):
        values = config({"kind": "acs"}, RESERVED, {"w": job(gpuModels="P16EN")})
        assert "needs P16EN, but tf has GU8TF" in message(values, "unschedulable")

    def test_an_unknown_series_is_accepted_and_its_size_is_unchecked(self):
        pools = {"p": reservation("PPU810E")}
        assert on_acs(job(), pools)["containers"][0]["resources"]["limits"]["alibabacloud.com/ppu"] == "1"
        assert verdicts(findings(config({"kind": "acs"}, pools, {"w": job()}))) == {
            ("unschedulable", "unchecked", "w")
        }

    @pytest.mark.parametrize(
        "workload",
        [
            job(gpuMemoryGib=4),
            deployment(port=80, serviceType="NodePort"),
            job(overrides={"spec": {"template": {"spec": {"hostNetwork": True}}}}),
        ],
    )
    def test_what_acs_pods_cannot_use(self, workload):
        assert "ACS" in message(config({"kind": "acs"}, RESERVED, {"w": workload}), "invalid-config")

    def test_from_an_ack_cluster_the_model_decides_the_system(self):
        values = config(
            None, {"a10": pool(), "r": reservation()}, {"big": job(gpuModels="GU8TF"), "any": job()}
        )
        labels = manifest(values, "big")["spec"]["template"]["metadata"]["labels"]
        assert labels["alibabacloud.com/acs"] == "true"
        assert pod_spec(values, "big")["nodeSelector"]["type"] == "virtual-kubelet"
        assert terms(pod_spec(values, "any")) == [[("gpupools/pool", "In", "a10")]]
        assert findings(values) == []
