"""Each rule, from specs. Where a program can run, the resource reader must agree."""

import pytest

from gpupools import GpuEnvironment
from gpupools.core.catalog.machines import AUTO_MODE_EXCLUDED
from gpupools.stack.rules import RULES
from gpupools.testing import run_program
from support import (
    A10,
    EIGHT_GPUS,
    ROOT,
    T4,
    V100,
    config,
    deployment,
    findings,
    job,
    message,
    pool,
    verdicts,
    waiver,
)

AUTO = {"kind": "ack-auto"}
MODEL_LABEL = "aliyun.accelerator/nvidia_name"
NEW_TYPE = {"vcpu": 16, "memoryGib": 64, "gpuCount": 1, "gpuModel": "A10", "hourlyPrice": 12}
FALLBACK = {"fallbackToOnDemand": True}


def pools(**fields):
    return config(pools={"p": pool(**fields)})


def running(workload, **fields):
    return config(pools={"p": pool(**fields)}, workloads={"w": workload})


# Rule → its target, a config that breaks it and nothing else, and the nearest one that does not.
CASES = {
    "invalid-config": ("p", pools(minNodes=5), pools(minNodes=0)),
    "excluded-family": ("p", config(AUTO, {"p": pool(V100)}), config(None, {"p": pool(V100)})),
    "auto-mode-setting": (
        "p",
        config(AUTO, {"p": pool(overrides={"userData": "x"})}),
        config(AUTO, {"p": pool(spot=False)}),
    ),
    "unsupported-type": ("p", pools(types=[*A10, "ecs.g7.xlarge"]), pools()),
    "cidr-overlap": (
        "cluster",
        config({"network": {"serviceCidr": "10.15.0.0/16"}}),
        config({"network": {"serviceCidr": "10.16.0.0/16"}}),
    ),
    "unschedulable": ("w", running(job(gpus=2)), running(job(gpus=1))),
    "over-budget": ("cluster", config(policy={"maxHourlyCost": 40}), config(policy={"maxHourlyCost": 40.37})),
    "no-scale-from-zero": (
        "w",
        running(job(nodeSelector={MODEL_LABEL: "NVIDIA-A10"})),
        running(job(nodeSelector={"spec": "a"}), labels={"spec": "a"}),
    ),
    "api-access": (
        "cluster",
        config({"publicApi": None}, workloads={"w": job()}),
        config({"publicApi": False}, workloads={"w": job()}),
    ),
    "exceeds-capacity": ("w", running(deployment(replicas=5)), running(deployment(replicas=4))),
    "partial-fit": ("w", running(job(memory="40Gi")), running(job(memory="20Gi"))),
    "unknown-instance-type": (
        "p",
        pools(types=[*A10, "ecs.gn7i-c24g1.6xlarge"]),
        config(
            None,
            {"p": pool([*A10, "ecs.gn7i-c24g1.6xlarge"])},
            instanceTypes={"ecs.gn7i-c24g1.6xlarge": NEW_TYPE},
        ),
    ),
    "single-zone": ("p", pools(zones=["cn-hangzhou-j"]), pools()),
    "single-instance-type": ("p", pools(types=A10[:1]), pools()),
    "mixed-gpu-models": ("p", pools(types=[*A10, "ecs.gn6i-c16g1.4xlarge"]), pools(types=V100)),
    "label-mismatch": ("p", pools(labels={"gpu": "Tesla-T4"}), pools(labels={"gpu": "NVIDIA-A10"})),
    "untainted-pool": ("p", pools(taints=["a=b:PreferNoSchedule"]), pools(taints=["a:NoExecute"])),
    "idle-minimum": ("p", pools(minNodes=1), pools(minNodes=0)),
    "no-gpu-monitoring": ("cluster", config({"gpuMonitoring": False}), config({"gpuMonitoring": True})),
    "tiny-memory": ("w", running(job(memory=1)), running(job(memory="1Gi"))),
    "cuda-mismatch": (
        "w",
        running(job(image="example.com/torch:2.9.0-cuda13.0-2"), types=V100),
        running(job(image="example.com/torch:2.6.0-cuda12.2-1"), types=V100),
    ),
    "spot-job-no-retry": (
        "w",
        running(job(nodes=2), spot=True),
        running(job(nodes=2, backoffLimit=4), spot=True),
    ),
    "job-ttl": ("w", running(job(ttlSecondsAfterFinished=0)), running(job())),
    "spot-fallback": (
        "p",
        pools(spot=FALLBACK),
        config({"autoscaler": {"kind": "classic"}}, {"p": pool(spot=FALLBACK)}),
    ),
    "unused-waiver": ("a10", config(policy={"waivers": [waiver("single-zone", "a10")]}), config()),
}


def test_every_offline_rule_is_named_in_a_test():
    written = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    offline = [name for name, rule in RULES.items() if rule.scope in ("resource", "stack")]
    assert [name for name in offline if f'"{name}"' not in written] == []


@pytest.mark.parametrize("rule", CASES)
def test_rule_fails_and_passes_alike_from_specs_and_from_resources(rule):
    target, failing, passing = CASES[rule]
    expected = {(rule, RULES[rule].severity, target)}
    assert verdicts(findings(failing)) == expected
    assert verdicts(run_program(GpuEnvironment.from_config, failing).findings) == expected
    assert findings(passing) == []
    assert run_program(GpuEnvironment.from_config, passing).findings == []


@pytest.mark.parametrize(
    "rule", [rule for rule in CASES if RULES[rule].severity == "error" and rule != "invalid-config"]
)
def test_an_error_is_found_in_the_registered_resources_too(rule):
    """Unwaived, a constructor raises before there is any resource to read."""
    target, failing, _ = CASES[rule]
    policy = {**failing.get("gpupools:policy", {}), "waivers": [waiver(rule, target)]}
    run = run_program(GpuEnvironment.from_config, {**failing, "gpupools:policy": policy})
    assert run.of_type("NodePool")
    assert verdicts(run.findings) == {(rule, "waived", target)}


@pytest.mark.parametrize("family", AUTO_MODE_EXCLUDED)
def test_auto_mode_excludes_whole_families_even_in_unlisted_sizes(family):
    text = message(config(AUTO, {"p": pool([*A10, f"ecs.{family}-c99g1.99xlarge"])}), "excluded-family")
    assert f"family {family}," in text and "Use a supported type, such as ecs." in text


def test_the_organisations_excluded_families_hold_for_every_pool():
    assert "excludedFamilies" in findings(config(policy={"excludedFamilies": "ecs.GN7i"}))[0].message


@pytest.mark.parametrize(
    "name", ["ecs.gn5i-c2g1.large", "ecs.sccgn6.24xlarge", "ecs.vgn7i-vws-m4.xlarge", "ecs.c8i.large"]
)
def test_types_that_the_service_refuses(name):
    assert name in message(pools(types=[*A10, name]), "unsupported-type")


@pytest.mark.parametrize(
    "setting",
    [
        {"systemDiskGib": 100},
        {"image": "ContainerOS"},
        {"driverVersion": "550.144.03"},
        {"spot": True},
    ],
)
def test_auto_mode_refuses_what_it_would_ignore(setting):
    assert "silently ignore" in message(config(AUTO, {"p": pool(**setting)}), "auto-mode-setting")


def test_an_intelligent_pool_needs_an_auto_mode_cluster():
    assert "needs an Auto Mode cluster" in message(pools(mode="intelligent"), "auto-mode-setting")


def test_zone_ranges_that_collide():
    ranges = {"cn-hangzhou-j": {"nodes": "10.5.0.0/24", "pods": "192.168.0.0/20"}}
    messages = [finding.message for finding in findings(config({"network": {"ranges": ranges}}))]
    assert len(messages) == 2
    assert "lies outside the VPC" in messages[0] and "overlaps the node range of cn-hangzhou-k" in messages[1]


class TestPodStaysPending:
    def test_a_label_that_comes_only_after_boot(self):
        text = message(CASES["no-scale-from-zero"][1], "no-scale-from-zero")
        assert MODEL_LABEL in text and "gpupools/pool=p" in text

    def test_two_gpus_on_a_pool_of_one_and_four(self):
        values = running(job(gpus=2), types=["ecs.gn7i-c8g1.2xlarge", "ecs.gn7i-4x.8xlarge"])
        assert "does not fit ecs.gn7i-c8g1.2xlarge in p" in message(values, "partial-fit")

    def test_all_of_the_nominal_memory(self):
        text = message(running(job(memory="60Gi")), "unschedulable")
        assert "ecs.gn7i-c16g1.4xlarge can give 55.2Gi" in text and "set memory to at most 54.1Gi" in text
        assert "unschedulable" not in {f.rule for f in findings(running(job(memory="54.1Gi")))}
        assert ("unschedulable", "unchecked", "w") in verdicts(findings(running(job(memory="55.2Gi"))))

    def test_a_toleration_with_another_value(self):
        manual = job(placement="manual", tolerations=[{"key": "scaler", "value": "cpu"}])
        text = message(running(manual, taints=["scaler=gpu:NoSchedule"]), "unschedulable")
        assert "add a toleration for scaler=gpu:NoSchedule" in text

    def test_two_workers_and_one_node(self):
        text = message(running(job(gpus=8, nodes=2), types=EIGHT_GPUS, maxNodes=1), "unschedulable")
        assert "must run together" in text and "Raise maxNodes of p to 2" in text

    def test_more_scratch_than_disk(self):
        assert "a larger disk" in message(running(job(scratch="150Gi"), systemDiskGib=40), "unschedulable")

    def test_the_guides_way_to_avoid_a_model(self):
        term = {"matchExpressions": [{"key": MODEL_LABEL, "operator": "DoesNotExist"}]}
        affinity = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        }
        assert "DoesNotExist" in message(running(job(affinity=affinity)), "unschedulable")

    def test_a_zone_that_the_pool_lacks(self):
        values = running(job(nodeSelector={"topology.kubernetes.io/zone": "cn-hangzhou-b"}))
        assert "cn-hangzhou-b" in message(values, "unschedulable")

    def test_each_pool_gives_its_reason_and_the_nearest_gives_the_fix(self):
        values = config(None, {"t4": pool(T4), "a10": pool(), "off": pool(maxNodes=0)}, {"w": job(cpu=16)})
        text = message(values, "unschedulable")
        assert "a10: the pod asks for cpu: 16" in text and "t4: " in text and "maxNodes is 0" in text
        assert text.endswith(
            "Smallest fix, for a10: set cpu to at most 15.89, or use a larger instance type."
        )

    def test_avoiding_the_only_model(self):
        assert "other than A10" in message(running(job(avoidGpuModels=["A10"])), "unschedulable")

    def test_a_share_larger_than_one_card(self):
        values = running(job(gpuMemoryGib=30), types=EIGHT_GPUS, gpuSharing=True)
        assert "at most 22" in message(values, "unschedulable")

    def test_whole_gpus_on_a_sharing_pool(self):
        assert "ask for gpuMemoryGib" in message(running(job(), gpuSharing=True), "unschedulable")


def test_deployments_that_fit_alone_but_not_together():
    values = config(workloads={"a": deployment(replicas=3), "b": deployment(replicas=2)})
    assert "a, b together want 5 GPUs" in message(values, "exceeds-capacity")


def test_surge_on_a_full_pool():
    assert "would stall" in message(running(deployment(replicas=4, surge=True)), "exceeds-capacity")


@pytest.mark.parametrize(
    ("image", "fields", "said"),
    [
        ("example.com/cuda:10.2-base", {}, "too old for the A10"),
        ("example.com/torch:2.9-cu130", {"driverVersion": "550.144.03"}, "too new for driver 550.144.03"),
    ],
)
def test_cuda_against_the_gpu_and_the_driver(image, fields, said):
    assert said in message(running(job(image=image), **fields), "cuda-mismatch")


def test_a_type_that_the_catalog_lacks_is_unchecked_and_the_update_goes_on():
    values = running(job(), types=["ecs.gn7i-c8g1.3xlarge"])
    assert ("unschedulable", "unchecked", "w") in verdicts(findings(values))
    text = message(values, "unknown-instance-type")
    assert "Did you mean ecs.gn7i-c8g1.2xlarge?" in text and "gpupools:instanceTypes" in text
    assert run_program(GpuEnvironment.from_config, values).of_type("Job")


def test_an_attached_clusters_other_pools_are_unknown():
    values = config({"existingId": "c1"}, {}, {"w": job(gpuModels=["V100"])})
    assert verdicts(findings(values)) == {("unschedulable", "unchecked", "w")}
