"""Namespaces, and storage on OSS and NAS."""

import json

import pulumi
import pytest

from gpupools import AckCluster, GpuJob, GpuNamespace, GpuNodePool, GpuStorage, SharedCluster
from gpupools.stack.export import export_of
from support import (
    CCE,
    PI2,
    ZONES,
    Cloud,
    config,
    deploy,
    environment,
    findings,
    job,
    one,
    pool,
    reservation,
    update,
    verdicts,
)

OSS = {"oss": {"bucket": "acme-models", "path": "qwen/"}}
RRSA = {"ramOidcProviderArn": "acs:ram::1:oidc-provider/c", "rrsaOidcIssuerUrl": "https://issuer,https://own"}


class Account(Cloud):
    def new_resource(self, args):
        key, state = super().new_resource(args)
        return key, {**state, "rrsaMetadata": RRSA, "mountTargetDomain": "nas.example.com"}


def mounting(storage, cluster=None, **fields):
    workload = job(volumes=[{"storage": "data", "mountPath": "/data"}], **fields)
    return config(cluster, workloads={"w": workload}, storage={"data": storage})


def waits_for(run, resource):
    """The types of all that must exist first, and is deleted later."""
    urns, found = [resource.urn], set()
    while urns:
        for urn in set(run.requests[urns.pop()].dependencies) - found:
            found.add(urn)
            urns.append(urn)
    return {urn.split("::")[2].rpartition(":")[2] for urn in found}


def statements(run):
    return json.loads(one(run, "Policy").props["policyDocument"])["Statement"]


def test_oss_is_mounted_read_only_by_a_role_that_reaches_only_its_folder():
    run = deploy({**mounting(OSS, namespace="ml"), "gpupools:namespaces": {"ml": {}}}, Account())
    role, volume = one(run, "Role").props, one(run, "PersistentVolume").props
    assert volume["spec"]["accessModes"] == ["ReadOnlyMany"]
    assert volume["spec"]["csi"]["volumeHandle"] == volume["metadata"]["name"]
    assert volume["spec"]["csi"]["volumeAttributes"] == {
        "bucket": "acme-models",
        "path": "/qwen",
        "url": "https://oss-cn-hangzhou-internal.aliyuncs.com",
        "authType": "rrsa",
        "roleName": role["roleName"],
        "sigVersion": "v4",
        "region": "cn-hangzhou",
        "otherOpts": "-o allow_other -o umask=022",
    }
    [trust] = json.loads(role["assumeRolePolicyDocument"])["Statement"]
    assert trust["Principal"] == {"Federated": [RRSA["ramOidcProviderArn"]]}
    assert trust["Condition"]["StringEquals"] == {
        "oidc:iss": "https://issuer",
        "oidc:aud": "sts.aliyuncs.com",
        "oidc:sub": "system:serviceaccount:ack-csi-fuse:csi-fuse-ossfs",
    }
    listing, reading = statements(run)
    assert listing["Condition"] == {"StringLike": {"oss:Prefix": ["qwen/*"]}}
    assert (reading["Action"], reading["Resource"]) == (["oss:GetObject"], ["acs:oss:*:*:acme-models/qwen/*"])
    assert one(run, "PersistentVolumeClaim").props["metadata"] == {"name": "data", "namespace": "ml"}
    assert not run.of_type("Secret") and run.findings == []
    assert waits_for(run, one(run, "Job")) >= {
        "NamespacePatch",
        "PersistentVolume",
        "RolePolicyAttachment",
        "Role",
    }


@pytest.mark.parametrize("storage", [{**OSS, "writable": True}, {"oss": {**OSS["oss"], "writable": True}}])
def test_writable_oss(storage):
    run = deploy(mounting(storage), Account())
    assert "oss:PutObject" in statements(run)[1]["Action"]
    assert one(run, "PersistentVolumeClaim").props["spec"]["accessModes"] == ["ReadWriteMany"]


@pytest.mark.parametrize("protected", [True, False])
def test_a_new_nas_is_open_to_the_vpc_alone_and_follows_deletion_protection(protected):
    run = deploy(mounting({"nas": {}}, {"deletionProtection": protected}), Account())
    platform = one(run, "FileSystem")
    assert (
        run.requests[platform.urn].protect == protected and not {"vpcId", "vswitchId"} & platform.props.keys()
    )
    assert one(run, "AccessRule").props["sourceCidrIp"] == "10.0.0.0/12"
    csi = one(run, "PersistentVolume").props["spec"]["csi"]
    assert csi["volumeAttributes"] == {"server": "nas.example.com", "path": "/"}
    assert waits_for(run, one(run, "Job")) >= {"MountTarget", "AccessRule", "FileSystem"}


def test_an_existing_nas_creates_nothing_in_the_cloud_and_is_claimed_once_in_each_namespace():
    values = mounting({"nas": {"server": "old.example.com"}, "namespaces": ["default", "raw"]})
    run = deploy(values, Account())
    assert not [
        resource for resource in run.resources if resource.type.startswith(("alicloud:nas", "alicloud:ram"))
    ]
    assert sorted(c.props["metadata"]["namespace"] for c in run.of_type("PersistentVolumeClaim")) == [
        "default",
        "raw",
    ]
    assert len({volume.props["metadata"]["name"] for volume in run.of_type("PersistentVolume")}) == 2


@pytest.mark.parametrize(
    ("values", "said"),
    [
        (mounting({}), "give either oss"),
        (mounting({**OSS, "nas": {}}), "give either oss"),
        (mounting({"oss": {"bucket": "oss://models"}}), "with no oss://"),
        (mounting({"oss": {"bucket": "models", "path": "/a/*"}}), "must be a folder"),
        (mounting({"oss": {"bucket": "models", "path": "/a/../b"}}), "must be a folder"),
        (mounting({"nas": {"server": "s", "tier": "Premium"}}), "only to a new file system"),
        (mounting({"nas": {"server": "a-b.cn-hangzhou.nas.aliyuncs.com:/share"}}), "folder under path"),
        (mounting({"nas": {"server": "nfs://a-b.cn-hangzhou.nas.aliyuncs.com"}}), "folder under path"),
        (mounting({"nas": {"server": "0a1b2c3d4e"}}), "a file system's id"),
        (mounting({"nas": {"writable": False}}), "Move it a level up"),
        (mounting({"oss": {"bucket": "models", "namespaces": ["ml"]}}), "Move it a level up"),
        (mounting(OSS, {"version": "1.24"}), "needs Kubernetes 1.26"),
        ({**mounting(OSS), "gpupools:storage": {"date": OSS}}, "Did you mean date?"),
        (config(storage={"Data": OSS}), "Did you mean data?"),
        (config(CCE, {"t4": pool(PI2)}, storage={"data": OSS}), "only on ACK, and not on CCE"),
        (config({"kind": "acs"}, {"r": reservation()}, storage={"data": OSS}), "not on ACS"),
        ({**mounting(OSS), "gpupools:pools": {"r": reservation()}}, "not mounted on ACS"),
        (config({"existingId": "c1"}, {}, storage={"data": {"nas": {}}}), "network.vpcId"),
        (config(namespaces={"My_Team": {}}), "Did you mean my-team?"),
        (config(namespaces={"ml": {"gpus": {"a1O": 4}}}), "Did you mean a10?"),
        (config(namespaces={"ml": {"gpus": {"a10": -1}}}), "at least 0"),
        (config(namespaces={"ml": {"borrow": False}}), "only with gpus"),
    ],
)
def test_one_mistake_gives_one_error(values, said):
    [error] = [finding for finding in findings(values) if finding.severity == "error"]
    assert error.rule == "invalid-config" and said in error.message


@pytest.mark.parametrize("namespaces", [{"ml": {}}, {"ml": {"existing": True}}, {}])
def test_a_namespace_is_there_before_its_workloads(namespaces):
    run = deploy(config(workloads={name: job(namespace="ml") for name in "ab"}, namespaces=namespaces))
    assert one(run, "NamespacePatch").props["metadata"] == {"name": "ml"}
    assert "NamespacePatch" in waits_for(run, one(run, "Job", "gpu-b")) and run.findings == []


def test_in_an_attached_cluster_a_namespace_that_is_only_named_is_unchecked_and_left_alone():
    values = config({"existingId": "c1"}, {}, {"w": job(namespace="ml")})
    assert ("undeclared-namespace", "unchecked", "w") in verdicts(findings(values))
    assert not deploy(values).of_type("NamespacePatch")
    assert "undeclared-namespace" not in {
        f.rule for f in findings({**values, "gpupools:namespaces": {"ml": {}}})
    }


def test_the_components_alone():
    def program():
        cluster = AckCluster("ml", {"zones": ZONES, "publicApi": True})
        GpuNodePool("a10", {"cluster": cluster, **pool()})
        GpuNamespace("team", {"cluster": cluster})
        GpuStorage("data", {"cluster": cluster, **OSS})
        GpuJob("w", {"cluster": cluster, **mounting(OSS, namespace="team")["gpupools:workloads"]["w"]})

    run = update(program, cloud=Account())
    assert run.findings == [] and waits_for(run, one(run, "Job")) >= {
        "NamespacePatch",
        "PersistentVolumeClaim",
    }


@pytest.mark.parametrize(("namespace", "rules"), [("team", set()), ("other", {"invalid-config"})])
def test_another_stack_mounts_what_the_platform_claimed_for_it(namespace, rules):
    platform = config(namespaces={"team": {}, "other": {}}, storage={"data": {**OSS, "namespaces": "team"}})
    export = {**export_of(environment(platform)), "clusterId": "c1"}

    def program():
        cluster = SharedCluster("platform", {"export": pulumi.Output.from_input(export), "kubeconfig": "k"})
        GpuJob("w", {"cluster": cluster, **mounting(OSS, namespace=namespace)["gpupools:workloads"]["w"]})

    run = update(program)
    assert run.rules() == rules and not run.of_type("PersistentVolumeClaim")


def test_a_namespace_after_its_workload_is_refused():
    def program():
        cluster = AckCluster("ml", {"zones": ZONES, "publicApi": True})
        GpuNodePool("a10", {"cluster": cluster, **pool()})
        GpuJob("w", {"cluster": cluster, **job(namespace="team")})
        GpuNamespace("team", {"cluster": cluster, "gpus": {"a10": 1}})

    [finding] = update(program).findings
    assert finding.target == "team" and "Declare it first" in finding.message


@pytest.mark.parametrize(
    ("claim", "listed", "warned"),
    [("data", ["ml"], True), ("data", ["ml", "default"], False), ("own", ["ml"], False)],
)
def test_a_storage_that_is_mounted_as_a_claim_in_a_namespace_that_has_none_is_a_warning(
    claim, listed, warned
):
    workloads = {"w": job(volumes=[{"claim": claim, "mountPath": "/data"}])}
    found = findings(config(workloads=workloads, storage={"data": {**OSS, "namespaces": listed}}))
    assert verdicts(found) == ({("unmountable-claim", "warning", "w")} if warned else set())
