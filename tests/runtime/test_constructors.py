"""Lone constructors are judged as a stack file is."""

import pulumi
import pytest

from gpupools import AckCluster, GpuDeployment, GpuEnvironment, GpuJob, GpuNamespace, GpuNodePool
from gpupools.testing import assert_clean, run_program
from support import ZONES, config, deployment, findings, job, pool, verdicts, waiver


@pytest.fixture
def logged(monkeypatch):
    lines = []
    monkeypatch.setattr(pulumi.log, "warn", lines.append)
    return lines


def by_constructors(values):
    cluster = AckCluster("gpu", values["gpupools:cluster"])
    for name, fields in values["gpupools:pools"].items():
        GpuNodePool(name, {"cluster": cluster, **fields})
    for name, fields in values.get("gpupools:workloads", {}).items():
        (GpuJob if fields["kind"] == "job" else GpuDeployment)(name, {"cluster": cluster, **fields})


@pytest.mark.parametrize(
    ("rule", "values"),
    [
        ("no-gpu-monitoring", config({"gpuMonitoring": False}, workloads={"a": job(), "b": job()})),
        ("idle-minimum", config(pools={"p": pool(minNodes=1), "q": pool()})),
        ("job-ttl", config(workloads={"w": job(ttlSecondsAfterFinished=0)})),
        ("api-access", config({"publicApi": None}, workloads={"a": job(), "b": job()})),
        ("exceeds-capacity", config(workloads={"a": deployment(replicas=3), "b": deployment(replicas=2)})),
    ],
)
@pytest.mark.slow
def test_each_warning_is_logged_once_in_the_same_words(logged, rule, values):
    expected = [str(finding) for finding in findings(values)]
    assert len(expected) == 1 and f"[{rule}]" in expected[0]
    for program in (GpuEnvironment.from_config, lambda: by_constructors(values)):
        logged.clear()
        run_program(program, values)
        assert logged == expected


@pytest.mark.parametrize(
    ("rule", "values", "kind"),
    [
        ("cidr-overlap", config({"network": {"serviceCidr": "10.15.0.0/16"}}), "AckCluster"),
        ("unsupported-type", config(pools={"p": pool(["ecs.g7.xlarge"])}), "GpuNodePool"),
        ("over-budget", config(policy={"maxHourlyCost": 1}), "GpuNodePool"),
        ("unschedulable", config(workloads={"w": job(gpus=2)}), "GpuJob"),
    ],
)
def test_each_constructor_raises_its_own_errors(rule, values, kind):
    run = run_program(lambda: by_constructors(values), values)
    assert run.rules() == {rule} and not run.of_type(kind)


def test_an_error_that_only_all_workloads_show_still_creates_none(tmp_path, monkeypatch):
    (tmp_path / "rules.py").write_text(
        "from gpupools import rule\n"
        "@rule('one-job', severity='error')\n"
        "def one_job(facts):\n"
        "    return [(pod, 'one too many') for pod in facts.pods[1:]]"
    )
    monkeypatch.chdir(tmp_path)
    values = config(workloads={"a": job(), "b": job()}, policy={"rules": ["rules.py"]})
    run = run_program(lambda: by_constructors(values), values, preview=False)
    assert verdicts(run.findings) == {("one-job", "error", "b")} and run.resources == []


@pytest.mark.parametrize(
    ("placement", "warns"), [({}, True), ({"pool": "a10"}, False), ({"gpuModels": ["A10"]}, False)]
)
def test_a_pool_declared_after_a_workload_that_could_use_it(logged, placement, warns):
    def program():
        cluster = AckCluster("ml", {"zones": ZONES, "publicApi": True})
        GpuNodePool("a10", {"cluster": cluster, **pool()})
        GpuJob("early", {"cluster": cluster, **job(**placement)})
        GpuNodePool("t4", {"cluster": cluster, "gpu": {"models": ["T4"]}, "maxNodes": 2})

    run_program(program)
    assert [line.partition(":")[0] for line in logged] == (
        ["warning [declaration-order] early"] if warns else []
    )


def test_a_constructor_on_an_environments_cluster_counts_its_workloads_and_repeats_no_warning(logged):
    def program():
        GpuDeployment("b", {"cluster": GpuEnvironment.from_config().cluster, **deployment(replicas=2)})

    run_program(program, config({"gpuMonitoring": False}, workloads={"a": deployment(replicas=3)}))
    assert [line.split()[1] for line in logged] == ["[no-gpu-monitoring]", "[exceeds-capacity]"]


@pytest.mark.parametrize(
    ("first", "second", "taken"),
    [
        (deployment(), deployment(), "Deployment default/chat"),
        (job(), job(), "Job default/chat"),
        (deployment(port=80), job(nodes=2), "Service default/chat"),
        (
            deployment(),
            deployment(name="other", overrides={"metadata": {"name": "chat"}}),
            "Deployment default/chat",
        ),
        (deployment(), deployment(namespace="staging"), None),
        (deployment(), job(), None),
    ],
)
@pytest.mark.parametrize("preview", [True, False])
@pytest.mark.slow
def test_two_workloads_may_not_make_one_object(first, second, taken, preview):
    def program():
        cluster = AckCluster("ml", {"zones": ZONES, "publicApi": True})
        GpuNodePool("a10", {"cluster": cluster, **pool()})
        for name, fields in (("one", first), ("two", second)):
            component = GpuJob if fields["kind"] == "job" else GpuDeployment
            component(name, {"cluster": cluster, "name": "chat", **fields})

    run = run_program(program, preview=preview)
    errors = [finding.message for finding in run.findings if finding.severity == "error"]
    assert errors == ([f"another workload makes the {taken} too. Rename one."] if taken else [])
    assert ("two" in {resource.name for resource in run.resources}) == (taken is None)


def test_a_warning_about_the_order_of_declarations_reaches_the_tests_of_a_program():
    def program():
        cluster = AckCluster("ml", {"zones": ZONES, "publicApi": True})
        GpuNodePool("a10", {"cluster": cluster, **pool()})
        GpuJob("early", {"cluster": cluster, **job()})
        GpuNodePool("t4", {"cluster": cluster, "gpu": {"models": ["T4"]}, "maxNodes": 2})

    with pytest.raises(AssertionError, match=r"\[declaration-order\] early"):
        assert_clean(program)
    run = assert_clean(program, {"gpupools:policy": {"waivers": [waiver("declaration-order", "early")]}})
    assert verdicts(run.findings) == {("declaration-order", "waived", "early")}


@pytest.mark.parametrize(
    ("component", "fields"), [(GpuNodePool, pool()), (GpuNamespace, {}), (GpuJob, job())]
)
@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("name", lambda: 7, "name: must be text."),
        ("name", lambda: pulumi.Output.from_input("a"), "name: decides what is created"),
        ("cluster", lambda: "ml", "cluster: must be the component itself"),
    ],
)
def test_a_name_or_a_cluster_of_the_wrong_type_is_a_finding(component, fields, key, value, said):
    def program():
        cluster = AckCluster("ml", {"zones": ZONES, "publicApi": True})
        GpuNodePool("a10", {"cluster": cluster, **pool()})
        component("x", {"cluster": cluster, **fields, key: value()})

    [finding] = run_program(program).findings
    assert finding.target == "x" and finding.message.startswith(said)
