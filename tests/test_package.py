"""The package's layers, its public names and types, and its effect on the process that imports it."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pulumi
import pytest

import gpupools
from support import ROOT

TYPED_PROGRAM = """
import pulumi

from gpupools import *

cluster = AckCluster("ml", {"zones": ["a", "b"], "public_api": True, "systemPool": {"nodes": 3}})
AckCluster("ml", ClusterSpec(zones=["a", "b"], network={"vpc_id": cluster.cluster_id}))
CceCluster("ml", {"key_pair": "nodes", "policy": PolicySpec(max_hourly_cost=10)})
pool = GpuNodePool("p", {"cluster": cluster, "gpu": {"models": ["A10"]}, "max_nodes": 4, "spot": True})
GpuNodePool("p", PoolSpec(cluster=cluster, instance_types=["x"], max_nodes=1, taints=["a=b:NoSchedule"]))
job = GpuJob("j", {"pool": pool, "image": pool.cloud_name, "cpu": 1.5, "env": {"A": cluster.kubeconfig}})
GpuJob("j", JobSpec(pool=[pool], nodes=2))
GpuDeployment("d", DeploymentSpec(pool="p", replicas=2))
GpuNamespace("team", {"cluster": cluster, "gpus": {"p": 4}})
GpuStorage("models", {"cluster": cluster, "oss": {"bucket": "b"}})
GpuEnvironment("e", {"cluster": {"zones": "a"}, "pools": {"p": {"maxNodes": 1}}})
shared: SharedClusterArgs = {"export": cluster.export(), "kubeconfig": cluster.kubeconfig}
identifier: pulumi.Output[str] = SharedCluster("s", shared).cluster_id
job.resource.metadata

AckCluster("ml", {"zonez": 3})  # wrong
AckCluster("ml", {"zones": 3})  # wrong
AckCluster("ml", {"network": {"vpc": "v"}})  # wrong
AckCluster("ml", {"kind": "eks"})  # wrong
ClusterSpec(zonez=["a"])  # wrong
GpuJob("j", ClusterSpec())  # wrong
GpuJob("j", {"replicas": 2})  # wrong
GpuDeployment("d", JobSpec())  # wrong
GpuNodePool("p", {"max_nodes": cluster.cluster_id})  # wrong
GpuEnvironment("e", {"pool": {}})  # wrong
number: pulumi.Output[int] = pool.cloud_name  # wrong
job.resourse  # wrong
job.resource.replicaz  # wrong
from gpupools import AckClustr  # wrong
"""
LEAVES_THE_COLLECTOR_ALONE = """
import gc, weakref
class Node: pass
cycle = Node()
cycle.itself, alive = cycle, weakref.ref(cycle)
gc.disable = gc.freeze = None
from gpupools import AckCluster
from gpupools.testing import run_program
assert run_program(lambda: AckCluster("ml", {"zones": ["cn-hangzhou-j"]})).resources
del cycle
gc.collect()
print(gc.isenabled(), gc.get_freeze_count(), alive())
"""


def run(*command):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_the_import_order_holds():
    result = run(Path(sys.executable).with_name("lint-imports"), "--no-cache")
    assert result.returncode == 0 and "6 kept, 0 broken" in result.stdout, result.stdout


@pytest.mark.slow
def test_mypy_refuses_exactly_the_wrong_lines(tmp_path):
    (tmp_path / "program.py").write_text(TYPED_PROGRAM)
    said = run(sys.executable, "-m", "mypy", tmp_path / "program.py").stdout
    refused = {int(line.split(":")[1]) for line in said.splitlines() if ": error: " in line}
    assert refused == {n for n, line in enumerate(TYPED_PROGRAM.splitlines(), 1) if "# wrong" in line}, said


def test_dir_shows_every_public_name_and_every_component_has_its_own_docstring():
    public = [getattr(gpupools, name) for name in dir(gpupools)]
    components = [c for c in public if inspect.isclass(c) and issubclass(c, pulumi.ComponentResource)]
    assert {"AckCluster", "GpuJob", "GpuEnvironment"} <= {component.__name__ for component in components}
    assert [component for component in components if not vars(component)["__doc__"]] == []


@pytest.mark.slow
def test_the_users_own_cycles_are_still_collected():
    assert run(sys.executable, "-c", LEAVES_THE_COLLECTOR_ALONE).stdout == "True 0 None\n"


def test_pulumis_private_parts_are_used_in_one_file():
    private = re.compile(r"from pulumi(_policy)?\.(runtime\.\w+|policy) import")
    package = Path(gpupools.__file__).parent
    users = {path.relative_to(package) for path in package.rglob("*.py") if private.search(path.read_text())}
    # The sandbox is a provider, and speaks the plugin protocol through the SDK's generated code.
    assert {str(path) for path in users if path.parts[0] != "sandbox"} == {"runtime/pulumi_compat.py"}


def test_no_test_imports_another():
    imports = re.compile(r"^(from|import) (\w+\.)*test_", re.MULTILINE)
    assert [path for path in (ROOT / "tests").rglob("*.py") if imports.search(path.read_text())] == []
