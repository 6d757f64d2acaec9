"""A new kind of workload needs one row in the table, and all of its pod templates are judged."""

import pytest

from gpupools import GpuEnvironment
from gpupools.core.specs.workloads import WORKLOAD_SPECS
from gpupools.stack.kinds import KINDS
from support import config, deploy, findings, job, message, one, pool, update, verdicts
from support.group_kind import ROW


@pytest.fixture
def with_groups(monkeypatch):
    monkeypatch.setitem(KINDS, "group", ROW)


def group(**fields):
    workload = {"kind": "group", "image": "registry.example.com/serve:1", **fields}
    return config(pools={"p": pool(maxNodes=2)}, workloads={"g": workload})


def on_workers(**resources):
    pod = {"containers": [{"name": "main", "resources": resources}]}
    return {"spec": {"leaderWorkerTemplate": {"workerTemplate": {"spec": pod}}}}


def test_every_spec_has_its_row():
    assert {kind: row.spec for kind, row in KINDS.items()} == WORKLOAD_SPECS


def test_both_templates_are_placed_on_the_pool(with_groups):
    run = deploy(group(size=2))
    templates = one(run, "LeaderWorkerSet").props["spec"]["leaderWorkerTemplate"]
    assert run.findings == []
    for key in ("leaderTemplate", "workerTemplate"):
        assert (
            "'values': ['p']" in str(templates[key]["spec"]["affinity"])
            and templates[key]["spec"]["tolerations"]
        )


@pytest.mark.parametrize(
    "fields", [{"size": 8}, {"size": 3}, {"overrides": on_workers(limits={"nvidia.com/gpu": 4})}]
)
def test_a_group_that_is_too_large_for_its_pool_is_refused(with_groups, fields):
    run = update(GpuEnvironment.from_config, group(**fields))
    assert verdicts(run.findings) == verdicts(findings(group(**fields))) == {("unschedulable", "error", "g")}
    assert run.resources == []


def test_two_kinds_may_have_one_key(with_groups):
    assert findings(group(replicas=1)) == []
    values = config(workloads={"w": job(replicas=2)})
    assert "applies only to a deployment or a group" in message(values, "invalid-config")
