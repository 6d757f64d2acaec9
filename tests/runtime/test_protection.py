"""Under default settings, no edit and no destroy deletes data or what other people put in the cluster."""

import json

import pytest
import yaml

from gpupools import AckCluster, GpuEnvironment, GpuJob, GpuNodePool
from gpupools.cli.main import main
from gpupools.core.base.merging import merge
from gpupools.runtime import previous_state
from support import CCE, PI2, ZONES, config, deployment, findings, job, one, pool, reservation, update
from support.plans import Account, states_of

pytestmark = pytest.mark.slow

CLUSTERS = {
    "ack": ({}, {"p": pool()}, "ManagedKubernetes"),
    "acs": ({"kind": "acs"}, {"p": reservation()}, "ManagedKubernetes"),
    "cce": (CCE, {"p": pool(PI2)}, "Cluster"),
}
EXISTING_VPC = {"vpcId": "vpc-1", "vswitchIds": dict(zip(ZONES, ("vsw-1", "vsw-2"), strict=True))}
NAS = {"data": {"nas": {}}}


def edited(values, **sections):
    return merge(values, {f"gpupools:{key}": value for key, value in sections.items()})


class Cloud(Account):
    """Answers the look-ups of a pool's nodes and of a vSwitch's range."""

    def __init__(self, nodes=0):
        super().__init__()
        self.nodes = nodes

    def call(self, args):
        switches = [{"cidrBlock": f"10.0.{key[-1]}.0/24"} for key in args.args.get("ids", [])]
        return {**super().call(args), "currentNodeCount": self.nodes, "vswitches": switches}


def deploy(values, nodes=0):
    return update(GpuEnvironment.from_config, values, Cloud(nodes))


@pytest.fixture
def deployed(monkeypatch):
    """Makes later runs see the state that these values would leave."""

    def leave(values, program=GpuEnvironment.from_config):
        state = {
            urn: {**entry, "id": urn.rpartition("::")[2], "outputs": {"mountTargetDomain": "nas.example.com"}}
            for urn, entry in states_of(values, program).items()
        }
        monkeypatch.setattr(previous_state, "_exported", lambda: state)
        return state

    return leave


def refusals(run):
    return [f"{f.rule}: {f.message}" for f in run.findings if f.severity == "error"]


def options(run, kind, name=None):
    return run.requests[one(run, kind, name).urn]


@pytest.mark.parametrize("setting", [None, True, False])
@pytest.mark.parametrize("cloud", CLUSTERS)
def test_the_default_protects_the_cluster_and_goes_first_in_a_destroy(cloud, setting):
    cluster, pools, kind = CLUSTERS[cloud]
    run = deploy(config({**cluster, "deletionProtection": setting}, pools, {"train": job()}))
    guard, is_on = options(run, "DeletionProtection"), setting is not False
    assert options(run, kind).protect == guard.protect == is_on
    assert (one(run, "Job").urn in guard.dependencies) == is_on
    assert not options(run, "Job").protect
    assert not any(run.requests[resource.urn].protect for resource in run.of_type("NodePool"))


def test_protection_covers_what_is_declared_after_the_cluster_and_after_a_look_up():
    import pulumi
    import pulumi_alicloud as alicloud
    from pulumi_kubernetes.core.v1 import ConfigMap

    def program():
        cluster = AckCluster("ml", {"zones": ZONES, "publicApi": True})
        alicloud.get_zones()
        GpuJob("train", {**job(), "pool": GpuNodePool("p", {**pool(), "cluster": cluster})})
        ConfigMap("raw", opts=pulumi.ResourceOptions(provider=cluster.provider))

    run = update(program, {"alicloud:region": "cn-hangzhou"}, Cloud())
    assert {one(run, "Job").urn, one(run, "ConfigMap").urn} <= set(
        options(run, "DeletionProtection").dependencies
    )


def test_the_stack_that_init_writes_is_protected_and_says_how_to_lift_that(tmp_path):
    main(["init", str(tmp_path)])
    text = (tmp_path / "Pulumi.dev.yaml").read_text()
    assert "# deletionProtection: false" in text
    assert options(deploy(yaml.safe_load(text)["config"]), "ManagedKubernetes").protect


@pytest.mark.parametrize("fields", [{}, {"existing": True}, {"labels": {"team": "a"}}])
def test_no_namespace_is_a_resource_whose_deletion_deletes_it(fields):
    run = deploy(config(namespaces={"team": fields}))
    assert run.of_type("Namespace") == [] and one(run, "NamespacePatch").props["metadata"]["name"] == "team"


def test_up_refuses_to_drop_a_namespace_that_the_state_of_release_0_2_still_owns(deployed):
    without = config({"deletionProtection": None})
    with_team = edited(without, namespaces={"team": {}})
    state = deployed(with_team)
    assert refusals(deploy(without)) == []
    next(entry for entry in state.values() if entry["type"].endswith("NamespacePatch")).update(
        type="kubernetes:core/v1:Namespace"
    )
    assert refusals(deploy(with_team)) == []
    (refusal,) = refusals(deploy(without))
    assert refusal.startswith("unsafe-update: release 0.2 made the namespace team")


@pytest.mark.parametrize("kind", ["ack", "ack-auto", "acs"])
def test_the_audit_and_control_plane_logs_outlive_the_cluster(kind):
    cluster = one(deploy(config({"kind": kind}, {})), "ManagedKubernetes")
    modes = {option["resourceType"]: option["deleteMode"] for option in cluster.props["deleteOptions"]}
    assert (modes["SLS_Data"], modes["SLS_ControlPlane"], modes["SLB"]) == ("retain", "retain", "delete")


def test_every_data_disk_in_auto_mode_is_encrypted():
    pools = deploy(config({"kind": "ack-auto"})).of_type("NodePool")
    assert [disk.get("encrypted") for each in pools for disk in each.props["dataDisks"]] == ["true", "true"]


@pytest.mark.parametrize(
    ("network", "nas", "clients"),
    [
        ({}, {}, ["10.0.0.0/12"]),
        (EXISTING_VPC, {}, ["10.0.1.0/24", "10.0.2.0/24"]),
        ({**EXISTING_VPC, "cidr": "10.0.0.0/8"}, {}, ["10.0.1.0/24", "10.0.2.0/24"]),
        (EXISTING_VPC, {"allowFrom": ["10.9.0.0/24"]}, ["10.0.1.0/24", "10.0.2.0/24", "10.9.0.0/24"]),
    ],
)
def test_a_file_system_has_a_recycle_bin_and_admits_only_the_cluster(network, nas, clients):
    run = deploy(config({"network": network}, storage={"data": {"nas": nas}}))
    assert sorted(rule.props["sourceCidrIp"] for rule in run.of_type("AccessRule")) == clients
    assert one(run, "FileSystem").props["recycleBin"]["status"] == "Enable"


def test_storage_keeps_its_claims_when_their_last_user_goes(deployed):
    mounting = job(namespace="vision", volumes=[{"storage": "data", "mountPath": "/data"}])
    deployed(config(workloads={"train": mounting}, storage={"data": {"nas": {}, "namespaces": ["speech"]}}))
    claims = deploy(config(storage=NAS)).of_type("PersistentVolumeClaim")
    assert [claim.props["metadata"]["namespace"] for claim in claims] == ["speech", "vision"]
    assert deploy(config()).of_type("PersistentVolumeClaim") == []


SCALED = {"llm": deployment(scale={"max": 2, "hours": {"start": "08:00", "end": "20:00"}})}
QUEUED = {"team": {"gpus": {"a10": 1}}}


@pytest.mark.parametrize(
    ("before", "edit", "said"),
    [
        (
            config(),
            {"cluster": {"existingId": "gpu", "network": EXISTING_VPC}},
            "the cluster that this stack owns",
        ),
        (
            config(),
            {"cluster": {"network": {**EXISTING_VPC, "vpcId": "gpu"}}},
            "the VPC that this stack made",
        ),
        (config(storage=NAS), {"storage": {"data": {"nas": {"server": "nas.example.com"}}}}, "with its data"),
        (
            config(storage=NAS),
            {"storage": {"data": None, "other": {"nas": {"server": "nas.example.com"}}}},
            "made for data",
        ),
        (config(workloads=SCALED), {"cluster": {"keda": {"install": False}}}, "keda.install: false"),
        (config(namespaces=QUEUED), {"cluster": {"kueue": {"install": False}}}, "kueue.install: false"),
    ],
)
def test_up_refuses_to_delete_what_the_file_now_calls_someone_elses(deployed, before, edit, said):
    after = edited(before, **edit)
    assert refusals(deploy(after)) == []
    deployed(before)
    run = deploy(after)
    [refusal] = refusals(run)
    assert refusal.startswith("unsafe-update") and said in refusal and run.resources == []


def test_a_second_storage_may_mount_a_folder_of_the_stacks_own_file_system(deployed):
    deployed(config(storage=NAS))
    assert refusals(deploy(config(storage={**NAS, "sub": {"nas": {"server": "nas.example.com"}}}))) == []


@pytest.mark.parametrize("where", ["cluster", "pool"])
def test_up_refuses_to_replace_what_was_adopted_when_adopt_is_removed(deployed, where):
    state = deployed(config())
    note = next(
        e
        for e in state.values()
        if e["type"].endswith(":AckCluster" if where == "cluster" else ":GpuNodePool")
    )
    note = note["inputs"]["note"]
    note.get("facts", note)["adopted"] = True
    assert f"would replace the adopted {where}" in refusals(deploy(config()))[0]


def test_up_refuses_to_record_a_public_api_server_as_private_until_that_is_waived(deployed):
    deployed(config())
    private = config({"publicApi": False})
    assert "Unbind its EIP" in refusals(deploy(private))[0]
    waivers = [{"rule": "refused-change", "target": "cluster", "reason": "The EIP is unbound."}]
    assert refusals(deploy(edited(private, policy={"waivers": waivers}))) == []


BUSY = config({**CCE, "deletionProtection": None, "tags": {"a": "1"}}, {"t4": pool(PI2)})


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"pools": {"t4": {"maxNodes": 6}}}, "The edit changes extensionScaleGroups, maxNodeCount."),
        ({"pools": {"t4": {"labels": {"a": "b"}}}}, "The edit changes labels."),
        ({"pools": {"t4": {"taints": []}}}, "The edit changes taints."),
        ({"pools": {"t4": {"tags": {"own": "1"}}}}, "The edit changes tags."),
        ({"pools": {"t4": {"overrides": {"scaleDownCooldownTime": 5}}}}, "scaleDownCooldownTime"),
        ({"pools": {"t4": {"dataDiskGib": 300}}}, "replaces the pool t4, which is protected and has 2 nodes"),
        ({"pools": {"t4": None}}, "deletes the pool t4, which is protected"),
        ({"cluster": {"systemPool": {"instanceTypes": ["c7.2xlarge.4"]}}}, "replaces the system pool"),
    ],
)
def test_up_refuses_to_empty_a_cce_pool_that_has_nodes(deployed, edit, said):
    deployed(BUSY)
    [refusal] = refusals(deploy(edited(BUSY, **edit), nodes=2))
    assert refusal.startswith("unsafe-update") and said in refusal
    assert refusals(deploy(edited(BUSY, **edit), nodes=0)) == []


def test_removing_a_cce_pools_own_tag_is_an_edit_of_that_pool(deployed):
    deployed(edited(BUSY, pools={"t4": {"tags": {"own": "1"}}}))
    [refusal] = refusals(deploy(BUSY, nodes=2))
    assert "The edit changes tags." in refusal
    assert "tags" not in options(deploy(BUSY), "NodePool", "gpu-t4").ignoreChanges


def test_a_cce_pool_that_was_not_edited_is_left_alone(deployed):
    deployed(BUSY)
    run = deploy(edited(BUSY, cluster={"tags": {"a": "2"}, "systemPool": {"nodes": 3}}), nodes=2)
    assert refusals(run) == []
    assert {"tags", "initialNodeCount"} <= set(options(run, "NodePool", "gpu-t4").ignoreChanges)
    assert "initialNodeCount" not in options(run, "NodePool", "gpu-cce-system").ignoreChanges


def test_the_kubeconfig_of_a_public_cce_cluster_verifies_the_server():
    contexts = [{"name": name} for name in ("internal", "external", "externalTLSVerify")]

    class Public(Cloud):
        def new_resource(self, args):
            key, state = super().new_resource(args)
            return key, {
                **state,
                "kubeConfigRaw": json.dumps({"contexts": contexts, "current-context": "external"}),
            }

    run = update(GpuEnvironment.from_config, config(CCE, {"p": pool(PI2)}, {"train": job()}), Public())
    assert json.loads(one(run, "kubernetes").props["kubeconfig"])["current-context"] == "externalTLSVerify"


@pytest.mark.parametrize("empty", [[], None])
@pytest.mark.parametrize(
    "values",
    [
        lambda empty: config({"grants": {"ann": {"user": "1", "access": "dev", "namespaces": empty}}}),
        lambda empty: config(
            workloads={"w": deployment(port=80, expose={"type": "public", "allowFrom": empty})}
        ),
        lambda empty: config(storage={"s": {"oss": {"bucket": "acme", "path": empty and ""}}}),
    ],
    ids=["grant", "allowFrom", "path"],
)
def test_an_emptied_limit_is_an_error_and_never_means_everything(values, empty):
    [error] = [finding for finding in findings(values(empty)) if finding.severity == "error"]
    assert "is empty. Fill it in, or remove the key to" in error.message
