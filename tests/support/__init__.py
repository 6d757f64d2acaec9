"""Builders and runners that the tests share."""

import json
from pathlib import Path

import pulumi

from gpupools import GpuEnvironment
from gpupools.core.stackfile.config import stack_config
from gpupools.stack.from_config import read_environment
from gpupools.testing import run_program

ROOT = Path(__file__).parents[2]
ZONES = ["cn-hangzhou-j", "cn-hangzhou-k"]
A10 = ["ecs.gn7i-c8g1.2xlarge", "ecs.gn7i-c16g1.4xlarge"]
T4 = ["ecs.gn6i-c4g1.xlarge", "ecs.gn6i-c8g1.2xlarge"]
V100 = ["ecs.gn6v-c8g1.2xlarge", "ecs.gn6e-c12g1.3xlarge"]
EIGHT_GPUS = ["ecs.gn7i-8x.16xlarge", "ecs.gn7i-8x.32xlarge"]
CCE = {"kind": "cce", "zones": ["cn-north-4a", "cn-north-4b"], "keyPair": "nodes"}
PI2 = ["pi2.2xlarge.4", "pi2.3xlarge.4"]


def pool(types=A10, **fields):
    return {"instanceTypes": types, "maxNodes": 4, **fields}


def reservation(series="GU8TF", **fields):
    return {"gpuModelSeries": series, "hpnZone": "B1", "gpusPerNode": 8, "maxNodes": 1, **fields}


def job(**fields):
    return {"kind": "job", "image": "registry.example.com/train:1", **fields}


def deployment(**fields):
    return {"kind": "deployment", "image": "registry.example.com/serve:1", **fields}


def waiver(rule, target, **fields):
    return {"rule": rule, "target": target, "reason": "agreed", **fields}


def config(cluster=None, pools=None, workloads=None, **sections):
    """A stack's config that has no finding, until a test changes it."""
    cluster = {"zones": ZONES, "publicApi": True, "deletionProtection": False, **(cluster or {})}
    sections = {"cluster": cluster, "pools": {"a10": pool()} if pools is None else pools, **sections}
    if workloads:
        sections["workloads"] = workloads
    regions = (
        {"huaweicloud:region": "cn-north-4"}
        if cluster.get("kind") == "cce"
        else {"alicloud:region": "cn-hangzhou"}
    )
    return {**regions, **{f"gpupools:{key}": value for key, value in sections.items()}}


def environment(values):
    return read_environment(stack_config(values, ["gpupools:secrets"]))


def findings(values):
    return environment(values).findings([])


def verdicts(found):
    return {(finding.rule, finding.severity, finding.target) for finding in found}


def message(values, rule):
    [finding] = [finding for finding in findings(values) if finding.rule == rule]
    return finding.message


def manifest(values, name):
    declared = environment(values)
    assert not declared.invalid, declared.invalid
    [workload] = [workload for workload in declared.workloads if workload.name == name]
    return workload.manifests.workload(workload.placement)


def pod_spec(values, name):
    return manifest(values, name)["spec"]["template"]["spec"]


class Cloud(pulumi.runtime.Mocks):
    """Gives each resource an id made of its name, so that a test can follow links."""

    def __init__(self):
        self.calls = []

    def new_resource(self, args):
        made = {
            "snatTableIds": "table",
            "ipAddress": "192.0.2.1",
            "address": "192.0.2.2",
            "kubeConfigRaw": "{}",
        }
        if "metadata" in args.inputs:
            made["metadata"] = {**args.inputs["metadata"], "uid": "uid-1"}
        return f"{'vsw-' * args.typ.endswith(':Switch')}{args.name.replace('-', '')}", {**args.inputs, **made}

    def call(self, args):
        self.calls.append(args)
        template = {
            "basic": {"region": "r"},
            "parameters": {"custom": {"logLevel": 4}, "flavor2": {"replicas": 2}},
        }
        offers = [{"id": name, "availabilityZones": ["cn-hangzhou-j"]} for name in (*A10, "ecs.g7.xlarge")]
        return {
            "kubeConfig": "credential",
            "kubeConfigRaw": "credential",
            "spec": json.dumps(template),
            "projects": [{"id": "project-1"}],
            "instanceTypes": offers,
            "ids": PI2[:1],
        }


def update(program, values=None, cloud=None):
    return run_program(program, values, mocks=cloud or Cloud(), preview=False)


def deploy(values, cloud=None):
    run = update(GpuEnvironment.from_config, values, cloud)
    assert run.resources, run.findings
    return run


def one(run, kind, name=None):
    [resource] = [r for r in run.of_type(kind) if name in (None, r.name)]
    return resource


class FailedDryRun(Cloud):
    """The provider then answers with the checked inputs: a name, and nothing that the server sets."""

    def new_resource(self, args):
        made, state = super().new_resource(args)
        if "metadata" in args.inputs:
            state["metadata"] = {"name": f"{args.name}-0a1b", **args.inputs["metadata"]}
        return made, state


NO_SPOT = """from gpupools import rule


@rule("no-spot", severity="error")
def no_spot(facts):
    for pool in facts.pools:
        if pool.spot:
            yield pool, "Production pools are never spot."
"""
