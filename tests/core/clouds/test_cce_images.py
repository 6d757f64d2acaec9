"""A pod on CCE gets the Secret with which it can pull from SWR, Huawei's registry."""

import pulumi
import pytest

from gpupools import CceCluster, GpuDeployment, GpuNodePool
from gpupools.features.jobs.manifests import REVISION
from gpupools.stack.rules import RULES
from support import CCE, PI2, config, deploy, deployment, findings, job, one, pod_spec, pool, update, verdicts
from support.stacks import facts_of, raw, raw_deployment, template

SWR = "swr.cn-north-4.myhuaweicloud.com/acme/train:1"
SIDECAR = {"spec": {"template": {"spec": {"initContainers": [{"name": "fetch", "image": SWR}]}}}}


def on_cce(workload):
    return config(CCE, {"t4": pool(PI2)}, {"w": workload})


def pull_secrets(pod):
    return [secret["name"] for secret in pod.get("imagePullSecrets", [])]


@pytest.mark.parametrize("kind", [job, deployment])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"image": SWR}, ["default-secret"]),
        ({"image": "swr.{region}.myhuaweicloud.com/acme/train:1"}, ["default-secret"]),
        ({"overrides": SIDECAR}, ["default-secret"]),
        ({"image": SWR, "imagePullSecrets": ["own"]}, ["own", "default-secret"]),
        ({"image": SWR, "imagePullSecrets": ["default-secret"]}, ["default-secret"]),
        ({"image": SWR, "imagePullSecrets": []}, []),
        # A pod that names a Secret no longer gets those of its service account.
        ({"image": SWR, "serviceAccount": "puller"}, []),
        ({}, []),
        ({"image": "registry.example.com/swr.cn-north-4.myhuaweicloud.com/train:1"}, []),
    ],
)
def test_an_image_from_swr_is_pulled_with_the_secret_that_cce_keeps(kind, fields, expected):
    assert pull_secrets(pod_spec(on_cce(kind(**fields)), "w")) == expected


def test_other_clouds_have_no_such_secret():
    values = config(workloads={"w": job(image=SWR)})
    assert pull_secrets(pod_spec(values, "w")) == [] and findings(values) == []


def test_an_image_that_the_program_builds_may_be_in_swr():
    def program():
        t4 = GpuNodePool("t4", {**pool(PI2), "cluster": CceCluster("ml", {**CCE, "publicApi": True})})
        GpuDeployment("w", {"image": pulumi.Output.from_input(SWR), "pool": t4})

    run = update(program, {"huaweicloud:region": "cn-north-4"})
    assert pull_secrets(one(run, "Deployment").props["spec"]["template"]["spec"]) == ["default-secret"]


def test_the_secret_runs_no_job_again():
    def registered(**fields):
        run = deploy(on_cce(job(image=SWR, **fields)))
        return one(run, "Job").props, run.requests[one(run, "Job").urn].ignoreChanges

    (with_secret, ignored), (without, _) = registered(), registered(imagePullSecrets=[])
    assert with_secret["spec"] != without["spec"] and "spec" in ignored
    assert with_secret["metadata"] == without["metadata"] and REVISION in without["metadata"]["annotations"]


def test_a_pod_with_no_pull_secret_is_warned():
    def judged(*more, **spec):
        pod = template("w", **spec)
        pod["spec"]["containers"][0]["image"] = SWR
        facts = facts_of(config(CCE, {"t4": pool(PI2)}), raw_deployment("w", pod), *more)
        return verdicts(RULES["missing-pull-secret"](facts))

    secrets = [{"name": "default-secret"}]
    assert judged() == {("missing-pull-secret", "warning", "w")}
    assert judged(imagePullSecrets=secrets) == set()
    assert judged(serviceAccountName="puller") == {("missing-pull-secret", "unchecked", "w")}
    account = raw("v1", "ServiceAccount", "puller", imagePullSecrets=secrets)
    assert judged(account, serviceAccountName="puller") == set()
    assert findings(on_cce(job(image=SWR))) == []
