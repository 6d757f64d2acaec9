"""Our components, against what the real providers read back, leave out and skip."""

import json

import pulumi
import pulumi_alicloud as alicloud
import pytest
import yaml
from pulumi.runtime.proto import provider_pb2

from gpupools import AckCluster, GpuJob, GpuNodePool
from gpupools.core.catalog.provider_schemas import fields_under, schema_of
from gpupools.sandbox import SandboxError
from gpupools.sandbox.cloud import ack_lookups
from support import (
    CCE,
    PI2,
    ROOT,
    ZONES,
    config,
    deploy,
    environment,
    findings,
    job,
    manifest,
    one,
    pool,
    reservation,
    update,
    verdicts,
)
from support.account import account_in

pytestmark = pytest.mark.slow

CLUSTER = "ManagedKubernetes"


@pytest.fixture
def account(tmp_path):
    with account_in(tmp_path) as account:
        yield account


def after(run, resource):
    """The names of all that it waits for."""
    by_urn = {other.urn: other for other in run.resources}
    direct = [by_urn[urn] for urn in run.requests[resource.urn].dependencies if urn in by_urn]
    return {name for other in direct for name in (other.name, *after(run, other))}


@pytest.mark.parametrize(
    "cluster",
    [{}, {"kind": "ack-auto"}, {"autoscaler": {"kind": "classic"}}, {"registries": "cri-a"}],
    ids=str,
)
def test_a_second_update_changes_nothing(account, cluster):
    account.up(config(cluster))
    assert account.up(config(cluster)) == {}


class TestVersion:
    @pytest.mark.parametrize(
        "path", [*ROOT.glob("stacks/Pulumi.*.yaml"), *ROOT.glob("examples/*/Pulumi.*.yaml")]
    )
    def test_nothing_shipped_pins_a_patch(self, path):
        cluster = yaml.safe_load(path.read_text())["config"].get("gpupools:cluster") or {}
        assert cluster.get("version", "").count(".") < 2

    def test_the_sandbox_doubts_a_superseded_patch(self, account, capsys):
        account.up(config({"version": "1.34.1-aliyun.1"}))
        assert "likely to refuse to create a cluster of version 1.34.1" in capsys.readouterr().err

    @pytest.mark.parametrize(("kind", "pools"), [("ack", None), ("acs", {})])
    def test_a_minor_keeps_its_patch_when_a_newer_one_comes_out(self, account, monkeypatch, kind, pools):
        account.up(config({"kind": kind, "version": "1.34"}, pools))
        monkeypatch.setattr(ack_lookups, "VERSIONS", ["1.34.11-aliyun.1", "1.35.8-aliyun.1"])
        assert account.up(config({"kind": kind, "version": "1.34"}, pools)) == {}
        assert account.held(CLUSTER)[0]["version"] == "1.34.10-aliyun.1"
        assert account.up(config({"kind": kind, "version": "1.35"}, pools)) == {"gpu": ["version"]}
        assert account.held(CLUSTER)[0]["version"] == "1.35.8-aliyun.1"

    def test_a_minor_sent_as_it_is_drifts(self, account):
        def program():
            alicloud.cs.ManagedKubernetes("raw", name="raw", zone_ids=ZONES, version="1.34")

        account.up(config(), program)
        assert account.up(config(), program) == {"raw": ["version"]}

    def test_a_minor_that_is_not_on_offer(self, account):
        with pytest.raises(pulumi.RunError, match=r"does not offer 1\.99\. It has 1\."):
            account.up(config({"version": "1.99"}))

    @pytest.mark.parametrize(("overrides", "nodes_too"), [({}, False), ({"upgradePolicy": None}, True)])
    def test_an_upgrade_leaves_nodes_alone(self, account, capsys, overrides, nodes_too):
        for version in ("1.34", "1.35"):
            account.up(config({"version": version, "overrides": overrides}))
        assert ("upgrades every node" in capsys.readouterr().err) == nodes_too

    @pytest.mark.parametrize("version", ["1.33", "1.36"])
    def test_the_cloud_refuses_a_downgrade_and_a_leap(self, account, version):
        account.up(config({"version": "1.34"}))
        with pytest.raises(Exception, match="cannot be upgraded"):
            account.up(config({"version": version}))


def test_a_key_that_is_added_later_encrypts(account):
    account.up(config())
    account.up(config({"encryptionKeyId": "key-1"}))
    [cluster] = account.held(CLUSTER)
    assert (cluster["encryptionProviderKey"], cluster["disableEncryption"]) == ("key-1", False)


def test_an_add_on_outlives_its_resource_and_is_adopted_again(account):
    for monitoring in (True, False, True):
        account.up(config({"gpuMonitoring": monitoring}))
        assert [addon["name"] for addon in account.held("KubernetesAddon")] == [
            "terway-eniip",
            "arms-prometheus",
        ]


def test_a_removed_key_pair_stays(account):
    account.up(config({"keyPair": "old"}))
    account.up(config())
    assert account.up(config()) == {"gpu-system": ["keyName"], "gpu-a10": ["keyName"]}


def test_a_cce_pool_keeps_the_groups_that_it_was_narrowed_from(account):
    narrow = config(CCE, {"t4": pool(PI2[:1], zones=CCE["zones"][:1])})
    account.up(config(CCE, {"t4": pool(PI2)}))
    account.up(narrow)
    assert len(account.held("NodePool")[-1]["extensionScaleGroups"]) == 3 and account.up(narrow) == {}


@pytest.mark.parametrize(
    "choice", [{"models": ["T4"]}, {"count": 1}, {"minMemoryGib": 16}, {"models": ["P100"]}]
)
def test_picked_types_can_join_and_take_their_disks(account, capsys, choice):
    values = config(pools={"p": {"gpu": choice, "maxNodes": 1}})
    account.up(values)
    assert "likely to refuse" not in capsys.readouterr().err
    families = {machine.family for machine in environment(values).pools["p"].facts.machines}
    assert ("gn5" in families) == (choice == {"models": ["P100"]})


@pytest.mark.parametrize(
    ("fields", "rule", "said"),
    [
        (pool(["ecs.gn6i-c4g1.xlarge"]), "too-few-pods", "to join under Terway"),
        (pool(["ecs.gn5-c8g1.2xlarge"], diskCategory="cloud_essd"), "unsupported-disk", "an ESSD"),
    ],
)
def test_listed_types_that_cannot_are_warned_of(account, capsys, fields, rule, said):
    account.up(config(pools={"p": fields}))
    assert said in capsys.readouterr().err and rule in account.run.rules("warning")


def test_auto_mode_can_fill_in_nothing_that_replaces_a_pool():
    run, schema = deploy(config({"kind": "ack-auto"})), schema_of("alicloud:cs/nodePool:NodePool")
    fields = {name: schema[name] for name in fields_under(schema, "")}
    replacing = {
        name for name, rules in fields.items() if rules.get("force_new") and not rules.get("computed")
    }
    for node_pool in run.of_type("NodePool"):
        assert replacing - set(run.requests[node_pool.urn].ignoreChanges) == {"clusterId"}


def test_add_ons_and_the_scaler_change_one_at_a_time():
    run = deploy(config({"registries": ["cri-a"]}, {"a": pool(gpuSharing=True), "b": reservation()}))
    changes = [*run.of_type("KubernetesAddon"), *run.of_type("AutoscalingConfig")]

    def earlier(resource):
        urns = [other for other in changes if other.urn in run.requests[resource.urn].dependencies]
        return 1 + max(map(earlier, urns), default=0)

    assert sorted(map(earlier, changes)) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("nodes", "label"), [(2, "rdma"), (1, None)])
def test_multi_node_acs_jobs_ask_for_rdma(nodes, label):
    values = config({"kind": "acs"}, {"big": reservation(maxNodes=2)}, {"w": job(nodes=nodes, gpus=8)})
    assert (
        manifest(values, "w")["spec"]["template"]["metadata"]["labels"].get("alibabacloud.com/hpn-type")
        == label
    )


class TestCce:
    def test_the_add_on_version_and_the_project_can_be_given(self, account):
        account.up(config({**CCE, "gpuAddonVersion": "2.8.4", "projectId": "p-1"}, {}))
        addons = {addon["templateName"]: addon for addon in account.held("Addon")}
        assert addons["gpu-beta"]["version"] == "2.8.4"
        assert json.loads(addons["autoscaler"]["values"]["customJson"])["tenant_id"] == "p-1"
        assert not any("getProjects" in call.token for call in account.calls)
        assert "2.8.4" in [call.args.get("version") for call in account.calls]

    def test_an_attached_cluster_gets_a_new_certificate_each_time_and_says_so(self, account, monkeypatch):
        account.up(config(CCE, {}))
        [key] = [key for urn, (key, *_) in account.stack.items() if ":Cluster::" in urn]
        token = "huaweicloud:Cce/getCluster:getCluster"
        assert account.provider.invoke(token, {"id": key}) != account.provider.invoke(token, {"id": key})
        said = []
        monkeypatch.setattr(pulumi.log, "info", lambda text, *_: said.append(text))
        deploy(config({**CCE, "existingId": key}, {}))
        assert any("pass CceCluster a kubeconfig" in text for text in said)


class TestGrants:
    GRANTS = {  # noqa: RUF012
        "ci": {"role": "300000000000000001", "access": "admin"},
        "ann": {"user": "200000000000000002", "clusterRole": "viewer", "namespaces": ["b", "a"]},
    }

    def test_each_principal_gets_one_resource_before_any_workload(self, account):
        account.up(config({"grants": self.GRANTS}, None, {"w": job()}))
        held = {grant["uid"]: grant["permissions"] for grant in account.held("KubernetesPermission")}
        [cluster_id] = {permission.pop("cluster") for listed in held.values() for permission in listed}
        viewer = {"roleType": "namespace", "roleName": "viewer", "isCustom": True, "isRamRole": False}
        assert held == {
            "300000000000000001": [
                {"roleType": "cluster", "roleName": "admin", "isCustom": False, "isRamRole": True}
            ],
            "200000000000000002": [{**viewer, "namespace": "a"}, {**viewer, "namespace": "b"}],
        }
        assert account.provider.cloud.records[cluster_id]["type"].endswith(CLUSTER)
        assert "gpu-grant-300000000000000001" in after(account.run, one(account.run, "kubernetes"))

    def test_renaming_one_takes_no_right_away(self):
        runs = [deploy(config({"kind": "acs", "grants": {name: self.GRANTS["ci"]}}, {})) for name in "ab"]
        assert len({one(run, "KubernetesPermission").urn for run in runs}) == 1


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        ({"grants": {"a": {"user": 200000000000000002, "access": "dev"}}}, "Put the id in quotes"),
        ({"grants": {"a": {"user": "ann", "access": "dev"}}}, "numeric id"),
        ({"grants": {"a": {"access": "dev"}}}, "either user or role"),
        ({"grants": {"a": {"user": "1"}}}, "either access"),
        ({"grants": {name: {"user": "1", "access": "dev"} for name in "ab"}}, "has the id of a"),
        ({**CCE, "grants": {"a": {"user": "1", "access": "dev"}}}, "in a cluster of kind cce"),
        ({"registries": ["registry.example.com"]}, "begins with cri-"),
        ({"registries": ["cri-a", "cri-a"]}, "twice"),
        ({**CCE, "registries": ["cri-a"]}, "in a cluster of kind cce"),
        ({"existingId": "c1", "registries": ["cri-a"]}, "someone else owns"),
        ({"projectId": "p"}, "in a cluster of kind ack"),
    ],
)
def test_access_that_is_refused(cluster, said):
    [finding] = [finding for finding in findings(config(cluster, {})) if finding.severity == "error"]
    assert said in finding.message


class TestRegistries:
    @staticmethod
    def settings(run):
        return json.loads(
            one(run, "KubernetesAddon", "gpu-managed-aliyun-acr-credential-helper").props["config"]
        )

    def test_every_namespace_of_the_stack_pulls(self):
        far = {
            "instanceId": "cri-b",
            "region": "cn-beijing",
            "domains": ["a.test", "b.test"],
            "namespaces": "team",
        }
        values = config(
            {"registries": ["cri-a", far]},
            None,
            {"w": job(namespace="ml")},
            namespaces={"idle": {}, "ml": {}},
        )
        run = deploy(values)
        assert self.settings(run) == {
            "AcrInstanceInfo": [
                {"instanceId": "cri-a", "regionId": "cn-hangzhou"},
                {"instanceId": "cri-b", "regionId": "cn-beijing", "domains": "a.test,b.test"},
            ],
            "serviceAccount": "*",
            "watchNamespace": "default,idle,ml,team",
        }
        assert "gpu-managed-aliyun-acr-credential-helper" in after(run, one(run, "kubernetes"))
        assert not {verdict for verdict in verdicts(run.findings) if verdict[1] == "error"}

    @pytest.mark.parametrize("when", ["next", "after a look-up", "in an apply"])
    def test_a_namespace_that_is_declared_later_pulls_too_or_is_named(self, monkeypatch, when):
        said = []
        monkeypatch.setattr(pulumi.log, "warn", lambda text, *_: said.append(text))

        def program():
            cluster = AckCluster("gpu", {"zones": ZONES, "registries": [pulumi.Output.from_input("cri-a")]})
            nodes = GpuNodePool("a10", {"cluster": cluster, **pool()})

            def declare(_=None):
                GpuJob("w", {"pool": nodes, **job(namespace="ml")})

            if when == "after a look-up":
                alicloud.get_account()
            cluster.cluster_id.apply(declare) if when == "in an apply" else declare()

        settings = self.settings(update(program, {"alicloud:region": "cn-hangzhou"}))
        is_named = any("pods in ml cannot pull" in text for text in said)
        assert ("ml" in settings["watchNamespace"], is_named) == (
            when != "in an apply",
            when == "in an apply",
        )


class TestWhatHasNoStandIn:
    def test_a_resource_is_kept_as_written_and_named_once(self, account, capsys):
        def program(acl):
            buckets = [alicloud.oss.Bucket(name, bucket=name, acl=acl) for name in "ab"]
            alicloud.kms.Key("k", description=buckets[0].intranet_endpoint)

        account.up(config(), lambda: program("private"))
        assert account.up(config(), lambda: program("private")) == {}
        assert account.up(config(), lambda: program("public-read")) == {"a": ["acl"], "b": ["acl"]}
        [key], bucket = account.held("Key"), account.held("Bucket")[0]
        assert key["description"].endswith("-intranetendpoint") and key["arn"].endswith("-arn")
        assert "tags" not in key and isinstance(bucket["accessMonitor"]["status"], str)
        assert capsys.readouterr().err.count("unchecked: alicloud:oss/bucket:Bucket") == 1

    @pytest.mark.parametrize(
        ("kind", "exists"), [("oss/bucket:Bucket", True), ("vpc/network:Network", False)]
    )
    def test_one_that_is_only_read_is_taken_to_exist(self, account, kind, exists):
        request = provider_pb2.ReadRequest(id="theirs", urn=f"urn:pulumi:dev::app::alicloud:{kind}::a")
        assert bool(account.provider.Read(request, None).id) == exists

    def test_a_look_up_says_how_to_answer_it_and_that_works(self, account, tmp_path):
        token, found = "alicloud:index/getZones:getZones", []
        account.provider.config = {"region": "cn-hangzhou"}
        with pytest.raises(SandboxError, match=rf'sandbox-answers\.yaml.*"{token}".*fields are .*zones'):
            account.provider.invoke(token, {})
        answers = [{"when": {"available_disk_category": "cloud_ssd"}, "ids": ["k"]}, {"zones": [{"id": "j"}]}]
        (tmp_path / "sandbox-answers.yaml").write_text(yaml.safe_dump({token: answers}))

        def program():
            found.extend(
                [
                    alicloud.get_zones().zones[0].id,
                    *alicloud.get_zones(available_disk_category="cloud_ssd").ids,
                ]
            )
            alicloud.vpc.Network("v")

        account.up(config(), program)
        assert found == ["j", "k"]

    @pytest.mark.parametrize("text", ["[", "- a", "x:y/getZ:getZ: 3", "x:y/getZ:getZ: {when: 3}"])
    def test_a_faulty_answer_is_an_error(self, account, tmp_path, text):
        account.provider.config = {"region": "cn-hangzhou"}
        (tmp_path / "sandbox-answers.yaml").write_text(text)
        with pytest.raises(SandboxError, match=r"sandbox-answers\.yaml (cannot|must)"):
            account.provider.invoke("x:y/getZ:getZ", {})
